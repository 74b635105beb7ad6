// LU's building blocks on one core. They recurse, so that nearly all of their flops are GEMM's.
#pragma once

#include <cstdint>
#include <optional>

#include "absl/types/span.h"
#include "kernels/backends/cpu/blas.h"
#include "kernels/backends/cpu/matrix.h"

namespace hetd::dense {

// A pivot that is zero or not finite.
struct Breakdown {
  int64_t col;
  bool is_zero;
};

// T is float or double. Exchanges count from 0: row j changes places with row exchanges[j].
template <typename T>
class CpuFactor {
 public:
  using Matrix = cpu::Matrix<T>;

  explicit CpuFactor(const cpu::Blas& blas) : blas_(blas) {}

  // P a = L U, for a column-major a with at least as many rows as columns.
  std::optional<Breakdown> Pivoted(Matrix a, absl::Span<int32_t> exchanges) const;
  // a = L U, for a square a.
  std::optional<Breakdown> Unpivoted(Matrix a) const;

  // One step of LU on the columns a, given a factored panel of the same height and its exchanges.
  void Update(Matrix panel, absl::Span<const int32_t> exchanges, Matrix a) const;

  // b = t⁻¹ b
  void Solve(bool upper, bool unit, Matrix t, Matrix b) const;

  static void Exchange(absl::Span<const int32_t> exchanges, bool reverse, Matrix a);

 private:
  const cpu::Blas& blas_;
};

}  // namespace hetd::dense
