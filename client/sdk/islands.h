// A change of unknowns that takes the contrast out of a system.
//
// An island is a group of nodes that are tied far more strongly to each other than to anything
// else, such as copper in an insulator. Its level is set by the weak ties, which the diagonal's
// rounding loses. So one of its nodes keeps its value as its unknown, and the others take their
// difference from that one. The strong ties then drop out of that node's equation exactly. Islands
// may nest.
#pragma once

#include <cstdint>
#include <vector>

#include "absl/types/span.h"
#include "hetd/fem.h"

namespace hetd::internal {

class Islands {
 public:
  // `sums` are the rows' exact sums. The pattern of `system` is symmetric.
  Islands(const AssembledSystem& system, absl::Span<const double> sums);

  bool empty() const { return is_empty_; }

  // The same system in the new unknowns. It is symmetric if the old one was.
  AssembledSystem Transform(const AssembledSystem& system, absl::Span<const double> sums) const;
  // From the new unknowns to the old.
  std::vector<double> Restore(absl::Span<const double> differences) const;

 private:
  std::vector<int32_t> bases_;  // The node that each is measured from, or −1.
  bool is_empty_ = true;
};

}  // namespace hetd::internal
