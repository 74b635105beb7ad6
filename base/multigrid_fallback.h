// Why a sparse solver does without multigrid. The executor reports the number, and both it and the
// SDK put that into words.
#pragma once

#include <cstdint>

namespace hetd {

// The numbers are part of the protocol.
enum class MultigridFallback : uint8_t {
  kNone,
  kSmall,
  kDominantDiagonal,
  kZeroDiagonal,
  kIndefinite,
  kNoCoarsening,
  kNoMemory,
  kNoConvergence,
};

constexpr const char* Describe(MultigridFallback fallback) {
  switch (fallback) {
    case MultigridFallback::kNone:
      break;
    case MultigridFallback::kSmall:
      return "the matrix is too small for multigrid to pay";
    case MultigridFallback::kDominantDiagonal:
      return "the diagonal dominates, so multigrid would not pay";
    case MultigridFallback::kZeroDiagonal:
      return "the diagonal has a zero";
    case MultigridFallback::kIndefinite:
      return "the matrix is indefinite, which does not suit multigrid";
    case MultigridFallback::kNoCoarsening:
      return "multigrid finds no smaller system that stands for the matrix";
    case MultigridFallback::kNoMemory:
      return "the job's memory cannot hold a multigrid hierarchy";
    case MultigridFallback::kNoConvergence:
      return "the iteration did not converge with multigrid";
  }
  return "";
}

}  // namespace hetd
