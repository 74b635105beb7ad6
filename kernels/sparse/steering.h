// The numbers that steer an iteration. The executor computes them between tasks, or a task does on
// the accelerator that has the whole matrix, so that many iterations can be queued there at once.
// Both give the same bits.
#pragma once

#include <array>
#include <cstdint>
#include <string>

#include "kernels/sparse/tasks.h"
#include "scheduler/operation/call.h"

namespace hetd::sparse {

// The state, in f64, begins with the Numbers of tasks.h. Then come the recurrences' scalars, the
// results so far, and the constants of a cycle. Norms are relative to the cycle's first.
#define HETD_FIELDS(X) \
  X(kRho)              \
  X(kAlpha)            \
  X(kOmega)            \
  X(kIterations)       \
  X(kResidualNorm) X(kBreakdown) X(kScale) X(kFirstNorm) X(kMinNorm) X(kMaxIterations)
#define HETD_BREAKDOWNS(X) X(kNoBreakdown) X(kIndefinite) X(kBadDiagonal) X(kNoStep)

#define HETD_NAME(name) name,
enum Field : uint8_t { kLastNumber = kNumbers - 1, HETD_FIELDS(HETD_NAME) kFields };
enum Breakdown : uint8_t { HETD_BREAKDOWNS(HETD_NAME) kBreakdowns };
#undef HETD_NAME

using State = std::array<double, kFields>;
using Sums = std::array<double, kSums>;

// Of a column of partial sums, in order.
Sums AddUp(scheduler::ElementType type, const std::byte* partial, int64_t count);

// Takes the state from the latest sums to the update `next`.
void Advance(Update next, const Sums& sums, State& state);

// The same as a task, which also sets `numbers`. Its device must have f64.
scheduler::Call SteeringTask(Update next, const scheduler::Tile& partial_sums,
                             const scheduler::Tile& state, const scheduler::Tile& numbers);

std::string SteeringSource(scheduler::ElementType type);

}  // namespace hetd::sparse
