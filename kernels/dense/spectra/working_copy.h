// The copy of a matrix that a reduction works on, and the way back from its values.
#pragma once

#include <cstdint>
#include <vector>

#include "kernels/dense/spectra/merge_tree.h"
#include "kernels/dense/workspace.h"

namespace hetd::dense {

// Stored by columns, and padded with zeros to whole panels. Reflectors leave those zeros as they
// are.
class WorkingCopy {
 public:
  // With `squares` above 0, only the lower triangle of `source` is read, and the copy has both
  // halves of the squares of that edge on its diagonal.
  WorkingCopy(const Tile& source, int64_t band, int64_t squares, Workspace& room);

  // Fails `room` for NaN or infinity. A matrix near underflow or overflow is scaled by a power of
  // two.
  TaskStream Load(Workspace* room);
  const Tile& padded() const { return padded_; }

  // Sets `values` to those of the tree's columns, for the matrix as it was given.
  void StoreValues(const MergeTree& tree, const std::vector<int64_t>& columns,
                   const Tile& values) const;

 private:
  template <typename T>
  absl::Status LoadAs(scheduler::Team& team);

  const Tile source_;
  const int64_t squares_;
  const Tile padded_;
  int exponent_ = 0;  // The copy is the source over 2 to this power.
};

// Below this, relative to a norm, a MergeTree may neglect a number.
double RoundoffOf(ElementType type);

}  // namespace hetd::dense
