// Where the blocks of a matrix had best start out, for algorithms that update each many times.
#pragma once

#include <cstdint>
#include <vector>

#include "scheduler/operation/call.h"
#include "scheduler/placement/machine.h"

namespace hetd::scheduler {

// Block-cyclic over the machine's accelerators, with columns dealt by speed. On a grid of devices
// that is near to square, a block that its row or its column needs goes to only a few of them. A
// policy that places one task at a time cannot find such a pattern, but it can keep to one.
class Layout {
 public:
  // For a matrix of so many blocks, of a type.
  Layout(const Machine& machine, ElementType type, int64_t rows, int64_t cols);

  // The call, with Order::home set for the block that it updates.
  Call At(int64_t row, int64_t col, Call call) const;

 private:
  std::vector<int> devices_;  // Each run of `height_` is a column of the grid.
  int height_ = 1;
  std::vector<int> columns_;  // For each of the matrix's.
};

}  // namespace hetd::scheduler
