#include "client/blas/thresholds.h"

#include <algorithm>
#include <cmath>

#include "client/blas/settings.h"

namespace hetd::blas {
namespace {

constexpr double kNever = INFINITY;

// The size from which a call wins on a node that has an accelerator, or twice the library's cores.
constexpr double kOnStrongerNode = 1500;

// A library's time falls with its threads, and that of the copies does not.
constexpr double kForEachThread = 40;

// The harmonic mean of the extents, which is in proportion to the arithmetic for each element
// copied.
double SizeOf(const Call& call) {
  return 3 / (1 / static_cast<double>(call.m) + 1 / static_cast<double>(call.n) +
              1 / static_cast<double>(call.k));
}

// The size from which hetd keeps up with a current OpenBLAS on the same cores, even if the call has
// to open the job.
double OnEqualNode(const Call& call) {
  using enum Routine;
  switch (call.operation.routine) {
    case kAutoSolve:
    case kInvert:
    case kHeevd:
    case kGesdd:
      return 1500;
    default:
      return kNever;
  }
}

}  // namespace

std::optional<int> PowerNeeded(const Call& call, int threads) {
  const double size = SizeOf(call) + 0.5;
  if (const std::optional<int64_t> least = MinSize())
    return size >= static_cast<double>(*least) ? std::optional(0) : std::nullopt;
  if (size < kForEachThread * threads) return std::nullopt;
  // The library may count both threads of each core.
  if (size >= OnEqualNode(call)) return threads / 2;
  return size >= kOnStrongerNode ? std::optional(2 * threads) : std::nullopt;
}

}  // namespace hetd::blas
