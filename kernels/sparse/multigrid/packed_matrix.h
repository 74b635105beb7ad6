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

  // What decides a slice's size and layout.
  struct Measure {
    BlockRows::Extent extent;
    bool has_diagonals = false;
  };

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
  // Packs L A. The diagonal `left` goes on to the end of the last slice.
  static absl::StatusOr<PackedMatrix> Of(scheduler::Team& team, const double* left,
                                         const SlicedRows<double>& a, scheduler::ElementType type);
  // `factor` times a block diagonal matrix.
  static absl::StatusOr<PackedMatrix> OfDiagonal(scheduler::Team& team, int block_size,
                                                 absl::Span<const double> blocks, double factor,
                                                 scheduler::ElementType type);

  scheduler::ElementType type() const { return values->type(); }
  PackedSlice& SliceAt(int64_t index) const { return DataOf<PackedSlice>(*slices)[index]; }
  int32_t* UnitOf(const PackedSlice& slice) const {
    return DataOf<int32_t>(*offsets) + int64_t{slice.first_unit} * Slice::kUnitWords;
  }
  template <typename T>
  T* ValuesOf(const PackedSlice& slice) const {
    return DataOf<T>(*values) + int64_t{slice.first_step} * kSlice * height * width;
  }

  int height = 1, width = 1;  // Of a block.
  int64_t nodes = 0;
  double norm = 0;    // The largest sum of a row's magnitudes.
  int64_t reach = 0;  // If it is square: how many slices away from its own a row may have columns.
  std::shared_ptr<scheduler::Buffer> slices = nullptr, offsets = nullptr, values = nullptr;

 private:
  template <typename T>
  static T* DataOf(const scheduler::Buffer& buffer) {
    return reinterpret_cast<T*>(buffer.At(buffer.bounds()));
  }

  // Completes `packed`, which has its sizes. The functions take a slice's index, and `fill` returns
  // its norm.
  static absl::StatusOr<PackedMatrix> Build(
      scheduler::Team& team, PackedMatrix packed, scheduler::ElementType type, int64_t grain,
      absl::FunctionRef<PackedSlice::Measure(int64_t)> measure,
      absl::FunctionRef<double(int64_t, const PackedMatrix&)> fill);
};

}  // namespace hetd::sparse::multigrid
