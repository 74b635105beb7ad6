// What an iterative solver knows of its system: an operator and a preconditioner, each of which is
// anything that emits the tasks of y = A x. Vectors are columns of numbers, so an operator with
// block entries differs only in cutting its rows between whole blocks.
#pragma once

#include <cstdint>
#include <optional>
#include <variant>
#include <vector>

#include "kernels/sparse/tasks.h"
#include "scheduler/operation/task_stream.h"

namespace hetd::sparse {

// A run of rows that stays on one device, with its part of every vector.
struct RowBlock {
  scheduler::Tile RowsOf(const scheduler::Tile& vector) const { return vector.Rows(first, rows); }
  int64_t sum_count() const { return kSums * PartsOf(rows); }
  int64_t end_sum() const { return first_sum + sum_count(); }
  scheduler::Tile SumsOf(const scheduler::Tile& all) const {
    return all.Rows(first_sum, sum_count());
  }

  int64_t first = 0;
  int64_t rows = 0;
  int64_t first_sum = 0;  // In a column of partial sums, which has each block's in turn.
  scheduler::DeviceSet devices = scheduler::kAllDevices;
};

// Appends the next `rows`.
inline void AddBlock(std::vector<RowBlock>& blocks, int64_t rows,
                     scheduler::DeviceSet devices = scheduler::kAllDevices) {
  const RowBlock last = blocks.empty() ? RowBlock() : blocks.back();
  blocks.push_back({last.first + last.rows, rows, blocks.empty() ? 0 : last.end_sum(), devices});
}

// Each of its streams must run to its end before the next is made.
class LinearMap {
 public:
  virtual ~LinearMap() = default;

  // y = A x. The two do not overlap.
  virtual scheduler::TaskStream Apply(scheduler::Tile x, scheduler::Tile y) = 0;
};

// The numbers of an iteration that an accelerator steers. A task that is given them was queued
// before the host knew whether it is needed, and does nothing if the one at `skip_at` is not zero.
struct SteeredBy {
  scheduler::Tile numbers;
  int skip_at;
};

// What a product can do in the same pass over its rows.
struct FusedWork {
  std::optional<scheduler::Tile> scales;  // y is multiplied by these, element by element.
  // Each part's sums are y·against, if that is given, and y·y.
  std::optional<scheduler::Tile> against, partial_sums;
  std::optional<SteeredBy> steered;
};

// The matrix of a system, which need not be stored.
class Operator : public LinearMap {
 public:
  // Where its rows are. The operations on vectors follow it.
  virtual const std::vector<RowBlock>& blocks() const = 0;

  // For the stopping test: r = b − A x, as exactly as it can, and y = |A| |x|.
  virtual scheduler::TaskStream Residual(scheduler::Tile b, scheduler::Tile x,
                                         scheduler::Tile r) = 0;
  virtual scheduler::TaskStream Magnitudes(scheduler::Tile x, scheduler::Tile y) = 0;

  // The rest only saves time. ApplyFused is given no work unless can_fuse().
  virtual bool can_fuse() const { return false; }
  virtual scheduler::TaskStream ApplyFused(scheduler::Tile x, scheduler::Tile y, FusedWork) {
    return Apply(x, y);
  }
  // Called once for each vector that it will be applied to again and again.
  virtual scheduler::TaskStream Reserve(scheduler::Tile) { co_return; }
  // Called now and then between iterations. It may change blocks().
  virtual void Rebalance() {}
};

// M⁻¹. The first two cost no pass of their own, since they are fused with their neighbours.
struct Identity {};
struct DiagonalScaling {
  scheduler::Tile factors;
};
using Preconditioner = std::variant<Identity, DiagonalScaling, LinearMap*>;

inline std::optional<scheduler::Tile> DiagonalOf(const Preconditioner& m) {
  const auto* const scaling = std::get_if<DiagonalScaling>(&m);
  return scaling != nullptr ? std::optional(scaling->factors) : std::nullopt;
}

}  // namespace hetd::sparse
