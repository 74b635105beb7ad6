// Floating-point operations of dense calls, to leading order, from the shapes of their tiles.
#pragma once

#include "scheduler/call.h"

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
  const double n = Cols(call, 0);
  return (Rows(call, 0) - n / 3) * n * n;
}

inline double LuUpdate(const scheduler::Call& call) {
  return (2 * Rows(call, 0) - Cols(call, 0)) * Cols(call, 0) * Cols(call, 2);
}

}  // namespace hetd::dense::flops
