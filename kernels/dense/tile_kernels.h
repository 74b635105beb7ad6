// The dense kernels that run as one task, and the calls with which algorithms emit them.
// variants.h says what each computes.
#pragma once

#include <complex>
#include <cstdint>
#include <optional>
#include <vector>

#include "kernels/dense/primitives/operations.h"
#include "scheduler/memory/tile.h"
#include "scheduler/operation/call.h"
#include "scheduler/operation/kernel.h"

namespace hetd::dense {

using scheduler::Call;
using scheduler::Tile;
using Complex = std::complex<double>;

std::vector<const scheduler::Kernel*> TileKernels();

enum class Triangle : uint8_t { kLower, kUpper };
enum class Diagonal : uint8_t { kStored, kUnit };
// What a factorisation does at a bad pivot.
enum class OnBadPivot : uint8_t { kFail, kGoOn };

Call Fill(const Tile& x, Complex value);
Call Copy(const Tile& x, const Tile& y);
Call Axpy(Complex alpha, const Tile& x, const Tile& y);
Call Scale(Complex alpha, const Tile& x);
Call Swap(const Tile& x, const Tile& y);
Call Rotate(const Tile& x, const Tile& y, Complex c, Complex s);
Call Dot(const Tile& x, const Tile& y, const Tile& result);
Call Sum(const Tile& x, const Tile& result);
// norm1 for kSumOfModuli, and otherwise asum, amax or norm2.
Call Size(Measure measure, const Tile& x, const Tile& size);
Call Argmax(const Tile& x, const Tile& index, int64_t first = 0);
Call Sign(const Tile& x, double scale);
Call Alternate(const Tile& x, double scale);

Call Gemm(Complex alpha, const Tile& a, const Tile& b, Complex beta, const Tile& c,
          int64_t first_packed_row = 0);
Call Gemmt(Triangle triangle, bool hermitian, Complex alpha, const Tile& a, const Tile& b,
           Complex beta, const Tile& c, int64_t first_packed_row = 0);
Call Trsm(Triangle triangle, Diagonal diagonal, const Tile& t, const Tile& b);
Call Trmm(Triangle triangle, Diagonal diagonal, const Tile& t, const Tile& b);
Call Pack(const Tile& a, const Tile& packed);

Call Getrf(const Tile& a);
Call GetrfPanel(const Tile& a, const Tile& pivots, int64_t first_row, OnBadPivot on_bad_pivot);
Call Laswp(const Tile& pivots, const Tile& a, int64_t first_row, bool reverse = false);
Call LuUpdate(const Tile& panel, const Tile& pivots, const Tile& a, int64_t first_row);
Call Potrf(const Tile& a, OnBadPivot on_bad_pivot);
Call Geqrf(const Tile& a, const Tile& tau, const Tile& s);
Call Larft(const Tile& v, const Tile& tau, const Tile& s);
Call Larfb(const Tile& v, const Tile& tau, const Tile& s, const Tile& a, bool adjoint);
Call LarfbTop(const Tile& v, const Tile& tau, const Tile& s, const Tile& a, const Tile& sums);

// The call with the packed copy of its product's left operand, if there is one.
inline Call WithPacked(const std::optional<Tile>& packed, Call call) {
  if (packed) call.operands.push_back({*packed, scheduler::Access::kRead});
  return call;
}

inline Call WithPriority(int64_t priority, Call call) {
  call.order.priority = priority;
  return call;
}

inline scheduler::Kernel::ScalarParameter Optional(const char* name) {
  return {name, true, scheduler::Scalar::Integer(0)};
}

}  // namespace hetd::dense
