// The dense kernels that run as one task, and the calls with which algorithms emit them.
// variants.h says what each computes.
#pragma once

#include <cstdint>
#include <vector>

#include "scheduler/call.h"
#include "scheduler/kernel.h"
#include "scheduler/tile.h"

namespace hetd::dense {

using scheduler::Call;
using scheduler::Tile;

std::vector<const scheduler::Kernel*> TileKernels();

enum class Triangle : uint8_t { kLower, kUpper };
enum class Diagonal : uint8_t { kStored, kUnit };

Call Fill(const Tile& x, double value);
Call Axpy(double alpha, const Tile& x, const Tile& y);
Call Dot(const Tile& x, const Tile& y, const Tile& result);
Call Sum(const Tile& x, const Tile& result);
Call Norm1(const Tile& a, const Tile& result);
Call Gemm(double alpha, const Tile& a, const Tile& b, double beta, const Tile& c);
Call Trsm(Triangle triangle, Diagonal diagonal, const Tile& t, const Tile& b);
Call Getrf(const Tile& a);
Call GetrfPanel(const Tile& a, const Tile& pivots, int64_t first_row);
Call Laswp(const Tile& pivots, const Tile& a, int64_t first_row);
Call LuUpdate(const Tile& panel, const Tile& pivots, const Tile& a, int64_t first_row);
Call Sign(const Tile& x, double scale);
Call Argmax(const Tile& x, const Tile& index);
Call Alternate(const Tile& x, double scale);

inline Call WithPriority(int64_t priority, Call call) {
  call.order.priority = priority;
  return call;
}

}  // namespace hetd::dense
