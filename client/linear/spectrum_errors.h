// How well computed vectors fit their matrix, by plain loops that read each matrix a few times.
#pragma once

#include <optional>

#include "absl/types/span.h"
#include "hetd/formats/strided_matrix.h"
#include "hetd/linear/spectrum.h"

namespace hetd::linear {

// T is float or double, or their complex. A's elements must be finite, and may be of any magnitude.
// A vector that is not finite makes the errors NaN or infinite.
template <typename T>
struct SpectrumCheck {
  using Matrix = formats::StridedMatrix<const T>;

  // Reads a's lower triangle only.
  static SpectrumErrors OfEigenvectors(const Matrix& a, absl::Span<const double> values,
                                       const Matrix& vectors);
  // Needs at least one of u and vh.
  static SpectrumErrors OfSingularVectors(const Matrix& a, absl::Span<const double> values,
                                          const std::optional<Matrix>& u,
                                          const std::optional<Matrix>& vh);
};

}  // namespace hetd::linear
