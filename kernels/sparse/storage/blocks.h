// Small dense blocks, stored by rows. A size is an int, or a Fixed where the compiler should unroll
// the loops over it.
#pragma once

#include <algorithm>
#include <type_traits>

namespace hetd::sparse {

inline constexpr int kMaxBlockSize = 12;
inline constexpr int kMaxBlockArea = kMaxBlockSize * kMaxBlockSize;

template <int kSize>
using Fixed = std::integral_constant<int, kSize>;

template <typename... Sizes>
inline constexpr bool kAreAllOne = (std::is_same_v<Sizes, Fixed<1>> && ...);

template <int kRows, int kCols>
Fixed<kRows * kCols> AreaOf(Fixed<kRows>, Fixed<kCols>) {
  return {};
}
inline int AreaOf(int rows, int cols) { return rows * cols; }

// Returns body(rows, cols), with sizes that are Fixed for scalars and for elastic bodies.
auto WithSizes(int rows, int cols, const auto& body) {
  if (rows == 1 && cols == 1) return body(Fixed<1>(), Fixed<1>());
  if (rows == 2 && cols == 2) return body(Fixed<2>(), Fixed<2>());
  if (rows == 2 && cols == 3) return body(Fixed<2>(), Fixed<3>());
  if (rows == 3 && cols == 3) return body(Fixed<3>(), Fixed<3>());
  if (rows == 3 && cols == 6) return body(Fixed<3>(), Fixed<6>());
  if (rows == 6 && cols == 3) return body(Fixed<6>(), Fixed<3>());
  if (rows == 6 && cols == 6) return body(Fixed<6>(), Fixed<6>());
  return body(rows, cols);
}

// c += a b, where a is m x k and b is k x n.
[[gnu::always_inline]] inline void AddBlockProduct(auto m, auto k, auto n,
                                                   const double* __restrict a,
                                                   const double* __restrict b,
                                                   double* __restrict c) {
  for (int i = 0; i < m; ++i) {
    for (int l = 0; l < k; ++l) {
      for (int j = 0; j < n; ++j) c[i * n + j] += a[i * k + l] * b[l * n + j];
    }
  }
}

// c = a b
[[gnu::always_inline]] inline void SetBlockProduct(auto m, auto k, auto n,
                                                   const double* __restrict a,
                                                   const double* __restrict b,
                                                   double* __restrict c) {
  for (int i = 0; i < m; ++i) {
    for (int j = 0; j < n; ++j) c[i * n + j] = a[i * k] * b[j];
    for (int l = 1; l < k; ++l) {
      for (int j = 0; j < n; ++j) c[i * n + j] += a[i * k + l] * b[l * n + j];
    }
  }
}

}  // namespace hetd::sparse
