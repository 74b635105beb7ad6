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

#include "client/sdk/sliced_rows.h"

namespace hetd::internal {

struct MatrixSurvey {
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

// It reads the entries once for most matrices, and at most a few dozen times.
template <typename T>
MatrixSurvey Survey(const SlicedRows<T>& a);

// To about six digits.
template <typename T>
bool IsSymmetric(const SlicedRows<T>& a);

}  // namespace hetd::internal
