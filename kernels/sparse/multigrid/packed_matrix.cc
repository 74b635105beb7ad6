#include "kernels/sparse/multigrid/packed_matrix.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

#include "base/rounding.h"
#include "kernels/prepared/handle.h"

namespace hetd::sparse::multigrid {
namespace {

using scheduler::ElementType;

struct Scaled {
  const double* left;
  const BlockRows& a;
  const double* right;
};

// The buffers start as zeros, which is what the padding is. Returns the slice's norm.
template <typename T, typename Offset>
double FillSlice(auto height, auto width, const Scaled& from, int64_t index, int32_t min_column,
                 Offset* offsets, T* values) {
  const auto& [left, a, right] = from;
  const int area = height * width;
  double norm = 0, one[kMaxBlockArea], other[kMaxBlockArea];
  for (int64_t lane = 0, node = index * kSlice; lane < kSlice && node < a.nodes(); ++lane, ++node) {
    const BlockRows::Row row = a.rows[node];
    double sums[kMaxBlockSize];
    std::fill_n(sums, int{height}, 0);
    for (int64_t step = 0; step < row.size; ++step) {
      const int64_t column = a.columns[row.first + step];
      const double* block = &a.values[(row.first + step) * area];
      if (left != nullptr) {
        SetBlockProduct(height, height, width, left + node * height * height, block, one);
        block = one;
      }
      if (right != nullptr) {
        SetBlockProduct(height, width, width, block, right + column * width * width, other);
        block = other;
      }
      offsets[step * kSlice + lane] = static_cast<Offset>(column - min_column);
      for (int r = 0; r < height; ++r) {
        for (int c = 0; c < width; ++c) {
          values[(step * area + c * height + r) * kSlice + lane] =
              static_cast<T>(block[r * width + c]);
          sums[r] += std::abs(block[r * width + c]);
        }
      }
    }
    for (int r = 0; r < height; ++r) norm = std::max(norm, sums[r]);
  }
  return norm;
}

template <typename T>
double FillSliceAs(const Scaled& from, int64_t index, const PackedMatrix& packed) {
  const PackedSlice slice = packed.SliceAt(index);
  return WithSizes(packed.height, packed.width, [&](auto height, auto width) {
    const auto fill = [&](auto* offsets) {
      return FillSlice(height, width, from, index, slice.min_column, offsets,
                       packed.ValuesOf<T>(slice));
    };
    int32_t* const unit = packed.UnitOf(slice);
    return slice.layout == PackedSlice::kNarrow ? fill(reinterpret_cast<uint16_t*>(unit))
                                                : fill(unit);
  });
}

absl::Status AllocateSteps(const scheduler::Team& team, int64_t steps, int64_t units,
                           ElementType type, PackedMatrix& packed) {
  HETD_ASSIGN_OR_RETURN(packed.offsets,
                        prepared::Allocate(team.lease(), "offsets", ElementType::kI32,
                                           Slice::kUnitWords, std::max<int64_t>(units, 1)));
  HETD_ASSIGN_OR_RETURN(packed.values,
                        prepared::Allocate(team.lease(), "values", type,
                                           int64_t{kSlice} * packed.height * packed.width,
                                           std::max<int64_t>(steps, 1)));
  return absl::OkStatus();
}

template <typename T>
void FillDiagonalSlice(const double* blocks, double factor, int32_t index,
                       const PackedMatrix& packed) {
  const int64_t size = packed.height, first = int64_t{index} * kSlice;
  const int64_t count = std::min<int64_t>(kSlice, packed.nodes - first);
  // All slices share one unit of offsets. The last has another, in case it is not whole.
  const bool is_last = first + kSlice >= packed.nodes;
  const bool is_run = size == 1 && !is_last;
  const PackedSlice& slice =
      packed.SliceAt(index) = {index, is_last ? 1 : 0, 1, static_cast<int32_t>(first),
                               is_run ? PackedSlice::kDiagonals : PackedSlice::kNarrow};
  auto* const offsets = reinterpret_cast<uint16_t*>(packed.UnitOf({}));
  if (is_last && size > 1) std::iota(offsets, offsets + kSlice, 0);
  if (is_last) std::iota(offsets + kSlice, offsets + kSlice + count, 0);
  T* to = packed.ValuesOf<T>(slice);
  for (int64_t c = 0; c < size; ++c) {
    for (int64_t r = 0; r < size; ++r, to += kSlice) {
      for (int64_t lane = 0; lane < count; ++lane)
        to[lane] = static_cast<T>(factor * blocks[((first + lane) * size + r) * size + c]);
    }
  }
}

}  // namespace

absl::StatusOr<PackedMatrix> PackedMatrix::Build(
    scheduler::Team& team, PackedMatrix packed, ElementType type, int64_t grain,
    absl::FunctionRef<PackedSlice::Measure(int64_t)> measure,
    absl::FunctionRef<double(int64_t, const PackedMatrix&)> fill) {
  const int64_t count = CeilDiv(packed.nodes, kSlice);
  HETD_ASSIGN_OR_RETURN(packed.slices, prepared::Allocate(team.lease(), "slices", ElementType::kI32,
                                                          PackedSlice::kWords, count));
  const auto measure_each = [&](int64_t first, int64_t end, int64_t& reach) {
    for (int64_t index = first; index < end; ++index) {
      const auto [extent, has_diagonals] = measure(index);
      const auto [steps, min, max] = extent;
      packed.SliceAt(index) = {.steps = steps,
                               .min_column = has_diagonals ? 0 : min,
                               .layout = has_diagonals         ? PackedSlice::kDiagonals
                                         : max - min < 1 << 16 ? PackedSlice::kNarrow
                                                               : PackedSlice::kWide};
      if (steps > 0) reach = std::max({reach, index - min / kSlice, max / kSlice - index});
    }
  };
  HETD_ASSIGN_OR_RETURN(const std::vector<int64_t> reaches,
                        prepared::MapChunks<int64_t>(team, count, grain, measure_each));
  packed.reach = std::ranges::max(reaches);
  int64_t steps = 0, units = 0;
  for (PackedSlice& slice : absl::MakeSpan(&packed.SliceAt(0), count)) {
    slice.first_step = static_cast<int32_t>(steps);
    slice.first_unit = static_cast<int32_t>(units);
    steps += slice.steps;
    units += slice.units();
    if (std::max(steps, units) >= std::numeric_limits<int32_t>::max())
      return absl::ResourceExhaustedError("a level of multigrid has over 2^34 entries");
  }
  HETD_RETURN_IF_ERROR(AllocateSteps(team, steps, units, type, packed));
  const auto fill_each = [&](int64_t first, int64_t end, double& norm) {
    for (int64_t index = first; index < end; ++index) norm = std::max(norm, fill(index, packed));
  };
  HETD_ASSIGN_OR_RETURN(const std::vector<double> norms,
                        prepared::MapChunks<double>(team, count, grain, fill_each));
  packed.norm = std::ranges::max(norms);
  return packed;
}

absl::StatusOr<PackedMatrix> PackedMatrix::Of(scheduler::Team& team, const double* left,
                                              const BlockRows& a, const double* right,
                                              ElementType type) {
  const auto measure = [&](int64_t index) {
    return PackedSlice::Measure{a.ExtentOf(index * kSlice, kSlice)};
  };
  const auto fill = [&](int64_t index, const PackedMatrix& packed) {
    return type == ElementType::kF32 ? FillSliceAs<float>({left, a, right}, index, packed)
                                     : FillSliceAs<double>({left, a, right}, index, packed);
  };
  return Build(team, {.height = a.height, .width = a.width, .nodes = a.nodes()}, type,
               CeilDiv(a.grain(), kSlice), measure, fill);
}

absl::StatusOr<PackedMatrix> PackedMatrix::OfDiagonal(scheduler::Team& team, int block_size,
                                                      absl::Span<const double> blocks,
                                                      double factor, ElementType type) {
  const int64_t area = int64_t{block_size} * block_size;
  PackedMatrix packed = {
      .height = block_size, .width = block_size, .nodes = std::ssize(blocks) / area};
  const int64_t count = CeilDiv(packed.nodes, kSlice);
  HETD_ASSIGN_OR_RETURN(packed.slices, prepared::Allocate(team.lease(), "slices", ElementType::kI32,
                                                          PackedSlice::kWords, count));
  HETD_RETURN_IF_ERROR(AllocateSteps(team, count, 2, type, packed));
  const auto fill =
      type == ElementType::kF32 ? FillDiagonalSlice<float> : FillDiagonalSlice<double>;
  HETD_RETURN_IF_ERROR(prepared::ForEach(
      team, count, prepared::kChunkElements / kSlice / area,
      [&](int64_t index) { fill(blocks.data(), factor, static_cast<int32_t>(index), packed); }));
  return packed;
}

}  // namespace hetd::sparse::multigrid
