// Cutting matrices into tiles, and how large to make them.
#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include "scheduler/memory/tile.h"
#include "scheduler/operation/kernel.h"
#include "scheduler/placement/machine.h"

namespace hetd::dense {

// A matrix in blocks of one size, smaller at the far edges.
class Grid {
 public:
  Grid(const scheduler::Tile& whole, int64_t height, int64_t width)
      : whole_(whole), height_(height), width_(width) {}
  Grid(const scheduler::Tile& whole, int64_t edge) : Grid(whole, edge, edge) {}

  // Counted in blocks.
  int64_t rows() const { return (whole_.rows() - 1) / height_ + 1; }
  int64_t cols() const { return (whole_.cols() - 1) / width_ + 1; }

  scheduler::Tile operator()(int64_t i, int64_t j) const {
    return whole_.Block(i * height_, j * width_, std::min(height_, whole_.rows() - i * height_),
                        std::min(width_, whole_.cols() - j * width_));
  }

 private:
  scheduler::Tile whole_;
  int64_t height_;
  int64_t width_;
};

// The edges worth weighing for a matrix of order n, or just `wanted` if that is not 0.
std::vector<int64_t> EdgesFor(int64_t n, int64_t wanted);

// How many of a vector's `size` elements one task takes. It does not depend on the number of cores,
// so neither does the order of a sum.
int64_t ChunkElements(int64_t size, const scheduler::Machine& machine);

}  // namespace hetd::dense
