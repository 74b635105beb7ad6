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

// The size from which hetd keeps up with a current OpenBLAS on the same cores, even in a first
// call, which opens the job and touches new memory. Both are near the peak in a product, so nothing
// repays its copies, and complex factorisations are nearly all products.
double OnEqualNode(const Call& call) {
  using enum Routine;
  const bool is_complex = IsComplex(call.type), has_vectors = call.operation.job != 'N';
  switch (call.operation.routine) {
    case kGemm:
    case kSyrk:
    case kHerk:
    case kTrsm:
    case kTrmm:
      return kNever;
    case kGetrf:
    case kGesv:
    case kPotrf:
    case kPosv:
    case kGeqrf:
    case kGels:
      return is_complex ? kNever : 4500;
    case kGetrs:
    case kPotrs:
      return is_complex ? kNever : 3000;
    case kInvert:
      return is_complex ? 2500 : 2000;
    // With these two, a first call below 6000 loses what the next few gain.
    case kSolve:
      return is_complex ? kNever : 2000;
    case kAutoSolve:
      return is_complex ? 2000 : 1500;
    case kHeevd:
      return is_complex ? 1500 : call.type == ElementType::kF32 ? 3000 : 2200;
    case kGesdd:
      return has_vectors ? 1800 : kLeastDefaultSize;
  }
  return kNever;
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
