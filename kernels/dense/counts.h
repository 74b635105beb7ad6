// What the dense tile kernels do beside their arithmetic, for the cost model. Each function is a
// Kernel::refine.
#pragma once

#include "scheduler/operation/call.h"
#include "scheduler/operation/work.h"

namespace hetd::dense::counts {

using scheduler::Call;
using scheduler::Work;

// A core's second-level cache and its part of the third, on today's server processors.
inline constexpr double kCacheBytes = 4 << 20;

void Product(const Call& call, Work& work);  // gemm and gemmt
void Triangle(const Call& call, Work& work);
void Pack(const Call& call, Work& work);
void Lu(const Call& call, Work& work);
void Laswp(const Call& call, Work& work);
void LuUpdate(const Call& call, Work& work);
void Cholesky(const Call& call, Work& work);
void Qr(const Call& call, Work& work);
void Reflection(const Call& call, Work& work);
void TopReflection(const Call& call, Work& work);

}  // namespace hetd::dense::counts
