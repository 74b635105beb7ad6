// The second stage of a reduction: from a band to two diagonals, in the cache.
#pragma once

#include <cstdint>

#include "absl/status/statusor.h"
#include "kernels/dense/primitives/block.h"
#include "kernels/dense/spectra/merge_tree.h"
#include "kernels/dense/spectra/sweeps.h"

namespace hetd::dense {

// The band is the diagonal of the square `a`, and the `band` diagonals below it.
struct BandProblem {
  Block a;
  int64_t band;  // A multiple of cpu::kBandMultiple.
  // If so, a = Q T Qᴴ with the Q of `left`. Otherwise a is triangular, and a = Q L Pᴴ with a lower
  // bidiagonal L and the P of `right`. Then its first element must be real.
  bool is_hermitian;
  // Where the reflectors go, or null.
  const Sweeps* left = nullptr;
  const Sweeps* right = nullptr;
};

// Returns T or L, which is real. The team has no effect on the result.
absl::StatusOr<Diagonals> ChaseBulges(const BandProblem& problem, scheduler::Team& team);

}  // namespace hetd::dense
