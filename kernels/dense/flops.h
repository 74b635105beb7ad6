// Multiplications and additions of dense calls, to leading order, from the shapes of their tiles.
#pragma once

#include <algorithm>

#include "scheduler/operation/call.h"

namespace hetd::dense::flops {

inline double Rows(const scheduler::Call& call, size_t tile) {
  return static_cast<double>(call.tile(tile).rows());
}
inline double Cols(const scheduler::Call& call, size_t tile) {
  return static_cast<double>(call.tile(tile).cols());
}

// So many for each element of the first tile.
template <int kEach>
double PerElement(const scheduler::Call& call) {
  return kEach * Rows(call, 0) * Cols(call, 0);
}

// So many for each element of the first tile and column of the last.
template <int kEach>
double PerElementAndColumn(const scheduler::Call& call) {
  return PerElement<kEach>(call) * Cols(call, call.operands.size() - 1);
}

inline double Lu(const scheduler::Call& call) {
  const double n = std::min(Rows(call, 0), Cols(call, 0));
  return (std::max(Rows(call, 0), Cols(call, 0)) - n / 3) * n * n;
}

inline double Cholesky(const scheduler::Call& call) {
  const double n = Cols(call, 0);
  return (Rows(call, 0) - 2 * n / 3) * n * n;
}

inline double Qr(const scheduler::Call& call) { return 2 * Lu(call); }

inline double Gemm(const scheduler::Call& call) { return PerElement<2>(call) * Cols(call, 2); }

// For a trapezoid of tile 2, over the columns of tile 0.
inline double Gemmt(const scheduler::Call& call) {
  const double n = std::min(Rows(call, 2), Cols(call, 2));
  return (2 * std::max(Rows(call, 2), Cols(call, 2)) - n) * n * Cols(call, 0);
}

// For the reflectors of tile 0, applied to tile `kTarget`.
template <int kTarget>
double Reflection(const scheduler::Call& call) {
  return PerElement<4>(call) * Cols(call, kTarget);
}

inline double LuUpdate(const scheduler::Call& call) {
  return (2 * Rows(call, 0) - Cols(call, 0)) * Cols(call, 0) * Cols(call, 2);
}

}  // namespace hetd::dense::flops
