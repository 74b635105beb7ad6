// Cutting matrices into tiles, and how large to make them.
#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include "scheduler/memory/tile.h"
#include "scheduler/operation/task_stream.h"
#include "scheduler/placement/machine.h"
#include "scheduler/placement/plan.h"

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

// Chooses the edge and the devices for factoring a. `edge` is 0 to leave that open.
using Planner = scheduler::Plan (*)(const scheduler::Tile& a, int64_t edge,
                                    const scheduler::Machine& machine);

// `wanted`, or if that is 0 the edge that a's factorisation would choose. The tiles of what goes
// with that factorisation then lie within the same replicas.
int64_t EdgeLike(Planner planner, const scheduler::Tile& a, int64_t wanted,
                 scheduler::Machine machine);

// Announces the plan's edge as "plan.tile", and runs the stream on the plan's devices.
scheduler::TaskStream Follow(scheduler::Plan plan, scheduler::Machine machine,
                             scheduler::TaskStream stream);

// How many of b's columns one task takes, where they are independent and every task reads a large
// operand of the same size, whatever its share.
int64_t SlabColumns(const scheduler::Tile& b, const scheduler::Machine& machine);

// How many of a vector's `size` elements one task takes. It does not depend on the number of cores,
// so neither does the order of a sum.
int64_t ChunkElements(int64_t size, const scheduler::Machine& machine);

}  // namespace hetd::dense
