// What a sparse matrix's entries show of how far a small residual can be trusted.
//
// Think of the matrix as a network of conductances. A row whose diagonal dominates is tied to the
// ground by the excess. Any other is held by the path to the ground whose weakest link is
// strongest. An error in a group of rows shows in the residual only through the link that holds
// them.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "absl/status/statusor.h"
#include "kernels/sparse/storage/slices.h"
#include "scheduler/operation/team.h"

namespace hetd::sparse {

struct Survey {
  bool is_singular() const { return !floating_part.empty(); }

  // The greatest ratio of a row's scale to the link that holds it.
  std::optional<double> contrast;
  // A floating part is a connected one whose rows all sum to zero. If there is any, this has for
  // each row one row of its floating part, or −1.
  std::vector<int32_t> floating_part;
  bool conserves = false;  // The columns of the floating parts sum to zero too.
  // Up to this, relative to that of their magnitudes, a sum of a row's entries counts as zero.
  double noise = 0;
};

// Of a square matrix. For most that takes one pass over the entries, which the team shares. Rows
// that it leaves weakly held take up to a few dozen more on one core. The result does not depend on
// the team, and the only failure is a cancellation.
template <typename T>
absl::StatusOr<Survey> TakeSurvey(const SlicedRows<T>& a, scheduler::Team& team);

// To about six digits. It takes one pass over the entries.
template <typename T>
absl::StatusOr<bool> IsSymmetric(const SlicedRows<T>& a, scheduler::Team& team);

}  // namespace hetd::sparse
