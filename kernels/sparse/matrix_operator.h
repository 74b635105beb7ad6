// A packed matrix as an operator for one run: its rows spread over the run's devices.
#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "kernels/sparse/matrix.h"
#include "kernels/sparse/operator.h"
#include "scheduler/operation/work.h"
#include "scheduler/placement/machine.h"

namespace hetd::sparse {

class MatrixOperator final : public Operator {
 public:
  using Tile = scheduler::Tile;

  MatrixOperator(std::shared_ptr<const Matrix> matrix, const scheduler::Machine& machine);

  const std::vector<RowBlock>& blocks() const override { return blocks_; }

  scheduler::TaskStream Apply(Tile x, Tile y) override { return Multiply(kPlain, x, y, {}); }
  // It sums in twice the precision.
  scheduler::TaskStream Residual(Tile b, Tile x, Tile r) override {
    return Multiply(kRemainder, x, r, {.against = b});
  }
  scheduler::TaskStream Magnitudes(Tile x, Tile y) override {
    return Multiply(kMagnitudes, x, y, {});
  }

  bool can_fuse() const override { return true; }
  scheduler::TaskStream ApplyFused(Tile x, Tile y, FusedWork work) override {
    return Multiply(kPlain, x, y, work);
  }
  // Makes room on each device for all of `x` that it will read, so that its own part and its
  // neighbours' halos lie together, and only those move.
  scheduler::TaskStream Reserve(Tile x) override;
  // Places the rows anew, by what the cost model has learned.
  void Rebalance() override;

 private:
  struct Range {
    int64_t size() const { return end - first; }

    int64_t first;
    int64_t end;
  };
  // A run of slices, with the parts of the other tiles that belong to it and the columns it reads.
  struct Extent {
    void Append(const Extent& next);

    Range slices, steps, units, cols;
  };

  void CutIntoPieces();
  double HaloBytes() const;
  scheduler::TaskStream Multiply(ProductKind kind, Tile x, Tile y, FusedWork work);

  const std::shared_ptr<const Matrix> matrix_;
  const scheduler::Machine machine_;
  const scheduler::Work product_;
  std::vector<int> devices_;
  int64_t piece_bytes_ = 0;
  std::vector<Extent> pieces_;  // Of about equal work. A block is a run of them.
  std::vector<int> places_;     // Of the pieces.
  std::vector<RowBlock> blocks_;
  std::vector<Extent> extents_;  // Of the blocks.
};

}  // namespace hetd::sparse
