// Whether a matrix is symmetric or Hermitian, as far as rounding lets one tell.
#pragma once

#include <cstdint>
#include <optional>

#include "hetd/formats/strided_matrix.h"

namespace hetd::linear {

// An element of the lower triangle, from 0, that is not the conjugate of its image.
struct Asymmetry {
  int64_t row = 0;
  int64_t col = 0;
  // The difference is too large for the rounding of this row and column, but not for that of the
  // matrix's largest element. So it moves no eigenvalue by more than a decomposition's own error.
  bool is_negligible = false;
};

// One that is not negligible, if there is any. Unlike TiledFindAsymmetry, which serves Cholesky, it
// does not measure by the diagonal, which an indefinite matrix may lack. The elements are finite,
// and were computed with the machine epsilon `epsilon`. T is float or double, or their complex.
template <typename T>
std::optional<Asymmetry> FindAsymmetry(const formats::StridedMatrix<const T>& a, double epsilon);

}  // namespace hetd::linear
