// A matrix of a finished hierarchy, in the form that devices multiply by. It is that of slices.h,
// with nodes for rows and columns. A step holds a block for each of the slice's nodes: the first
// element of each, then the element below that, and so on by columns.
#pragma once

#include <cstdint>
#include <memory>

#include "absl/status/statusor.h"
#include "base/rounding.h"
#include "kernels/sparse/storage/block_rows.h"
#include "scheduler/memory/buffer.h"

namespace hetd::sparse::multigrid {

// A column of the table of slices.
struct PackedSlice {
  static constexpr int kWords = 5;
  // How a step gives its columns. They are offsets from `min_column`, of 16 or 32 bits. In the
  // rows of a stencil they are consecutive, and the last layout then has only the first, in 32.
  enum Layout : int32_t { kNarrow, kWide, kDiagonals };  // NOLINT(performance-enum-size)

  int64_t units() const {
    return layout == kDiagonals ? CeilDiv(steps, Slice::kUnitWords)
                                : int64_t{steps} * (layout == kWide ? 2 : 1);
  }

  int32_t first_step;
  int32_t first_unit;
  int32_t steps;
  int32_t min_column;
  Layout layout;
};

struct PackedMatrix {
  // Packs L A R, where L and R are block diagonal. Either may be null, for the identity.
  static absl::StatusOr<PackedMatrix> Of(scheduler::Team& team, const double* left,
                                         const BlockRows& a, const double* right,
                                         scheduler::ElementType type);
  // `factor` times a block diagonal matrix.
  static absl::StatusOr<PackedMatrix> OfDiagonal(scheduler::Team& team, int block_size,
                                                 absl::Span<const double> blocks, double factor,
                                                 scheduler::ElementType type);

  scheduler::ElementType type() const { return values->type(); }
  int64_t steps() const { return values->bounds().cols; }

  int height = 1, width = 1;  // Of a block.
  int64_t nodes = 0;
  double norm = 0;  // The largest sum of a row's magnitudes.
  std::shared_ptr<scheduler::Buffer> slices, offsets, values;
};

}  // namespace hetd::sparse::multigrid
