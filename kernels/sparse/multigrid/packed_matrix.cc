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

template <typename T>
T* DataOf(const scheduler::Buffer& buffer) {
  return reinterpret_cast<T*>(buffer.At(buffer.bounds()));
}

// The node with the longest row in a whole slice.
int64_t LongestIn(const BlockRows& a, int64_t first) {
  const auto* const longest = std::ranges::max_element(&a.rows[first], &a.rows[first] + kSlice, {},
                                                       [](BlockRows::Row row) { return row.size; });
  return longest - a.rows.data();
}

// Calls place(lane, step, at) on each entry of a whole slice, where the steps are the diagonals of
// its longest row. It stops and returns false at an entry that is on none of the remaining ones.
bool WalkDiagonals(const BlockRows& a, int64_t first, const auto& place) {
  const int64_t longest = LongestIn(a, first), steps = a.rows[longest].size;
  const int32_t* const model = &a.columns[a.rows[longest].first];
  for (int lane = 0; lane < kSlice; ++lane) {
    const int64_t shift = first + lane - longest;
    int64_t step = 0;
    for (int64_t at = a.rows[first + lane].first, end = a.rows[first + lane].end(); at < end;
         ++at) {
      while (step < steps && model[step] + shift != a.columns[at]) ++step;
      if (step == steps) return false;
      place(lane, step++, at);
    }
  }
  return true;
}

PackedSlice MeasureSlice(const BlockRows& a, int64_t index) {
  const int64_t first = index * kSlice, end = std::min(first + kSlice, a.nodes());
  if (a.height * a.width == 1 && a.nodes() == a.cols && end - first == kSlice) {
    const int64_t longest = LongestIn(a, first), lane = longest - first;
    const auto model = absl::MakeSpan(&a.columns[a.rows[longest].first], a.rows[longest].size);
    const auto fits = [&](int64_t column) {
      return column >= lane && column - lane + kSlice <= a.cols;
    };
    if (std::ranges::all_of(model, fits) && WalkDiagonals(a, first, [](int, int64_t, int64_t) {}))
      return {.steps = static_cast<int32_t>(model.size()), .layout = PackedSlice::kDiagonals};
  }
  int32_t steps = 0, min = std::numeric_limits<int32_t>::max(), max = 0;
  for (int64_t node = first; node < end; ++node) {
    const BlockRows::Row row = a.rows[node];
    steps = std::max(steps, static_cast<int32_t>(row.size));
    for (int64_t at = row.first; at < row.end(); ++at) {
      min = std::min(min, a.columns[at]);
      max = std::max(max, a.columns[at]);
    }
  }
  return {.steps = steps,
          .min_column = std::min(min, max),
          .layout = max - min < 1 << 16 ? PackedSlice::kNarrow : PackedSlice::kWide};
}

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
double FillDiagonals(const Scaled& from, int64_t index, int32_t* columns, T* values) {
  const BlockRows& a = from.a;
  const int64_t first = index * kSlice, longest = LongestIn(a, first);
  for (int64_t step = 0; step < a.rows[longest].size; ++step)
    columns[step] =
        static_cast<int32_t>(a.columns[a.rows[longest].first + step] - (longest - first));
  double sums[kSlice] = {};
  WalkDiagonals(a, first, [&](int lane, int64_t step, int64_t at) {
    const double value = (from.left != nullptr ? from.left[first + lane] : 1) * a.values[at] *
                         (from.right != nullptr ? from.right[a.columns[at]] : 1);
    values[step * kSlice + lane] = static_cast<T>(value);
    sums[lane] += std::abs(value);
  });
  return std::ranges::max(sums);
}

template <typename T>
double FillSlices(const Scaled& from, int64_t first, int64_t end, const PackedMatrix& packed) {
  return WithSizes(packed.height, packed.width, [&](auto height, auto width) {
    double norm = 0;
    for (int64_t index = first; index < end; ++index) {
      const PackedSlice slice = DataOf<PackedSlice>(*packed.slices)[index];
      int32_t* const unit =
          DataOf<int32_t>(*packed.offsets) + int64_t{slice.first_unit} * Slice::kUnitWords;
      T* const values =
          DataOf<T>(*packed.values) + int64_t{slice.first_step} * kSlice * height * width;
      const auto fill = [&](auto* offsets) {
        return FillSlice(height, width, from, index, slice.min_column, offsets, values);
      };
      norm = std::max(
          norm, slice.layout == PackedSlice::kDiagonals ? FillDiagonals(from, index, unit, values)
                : slice.layout == PackedSlice::kNarrow  ? fill(reinterpret_cast<uint16_t*>(unit))
                                                        : fill(unit));
    }
    return norm;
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
  DataOf<PackedSlice>(*packed.slices)[index] = {
      index, is_last ? 1 : 0, 1, static_cast<int32_t>(first),
      is_run ? PackedSlice::kDiagonals : PackedSlice::kNarrow};
  auto* const offsets = DataOf<uint16_t>(*packed.offsets);
  if (is_last && size > 1) std::iota(offsets, offsets + kSlice, 0);
  if (is_last) std::iota(offsets + kSlice, offsets + kSlice + count, 0);
  T* to = DataOf<T>(*packed.values) + first * size * size;
  for (int64_t c = 0; c < size; ++c) {
    for (int64_t r = 0; r < size; ++r, to += kSlice) {
      for (int64_t lane = 0; lane < count; ++lane)
        to[lane] = static_cast<T>(factor * blocks[((first + lane) * size + r) * size + c]);
    }
  }
}

}  // namespace

absl::StatusOr<PackedMatrix> PackedMatrix::Of(scheduler::Team& team, const double* left,
                                              const BlockRows& a, const double* right,
                                              ElementType type) {
  const int64_t count = CeilDiv(a.nodes(), kSlice), grain = CeilDiv(a.grain(), kSlice);
  PackedMatrix packed = {.height = a.height, .width = a.width, .nodes = a.nodes()};
  HETD_ASSIGN_OR_RETURN(packed.slices, prepared::Allocate(team.lease(), "slices", ElementType::kI32,
                                                          PackedSlice::kWords, count));
  auto* const slices = DataOf<PackedSlice>(*packed.slices);
  HETD_RETURN_IF_ERROR(
      prepared::ForEach(team, count, grain, [&](int64_t i) { slices[i] = MeasureSlice(a, i); }));
  int64_t steps = 0, units = 0;
  for (PackedSlice& slice : absl::MakeSpan(slices, count)) {
    slice.first_step = static_cast<int32_t>(steps);
    slice.first_unit = static_cast<int32_t>(units);
    steps += slice.steps;
    units += slice.units();
    if (std::max(steps, units) >= std::numeric_limits<int32_t>::max())
      return absl::ResourceExhaustedError("a level of multigrid has over 2^34 entries");
  }
  HETD_RETURN_IF_ERROR(AllocateSteps(team, steps, units, type, packed));
  const auto fill = [&](int64_t first, int64_t end, double& norm) {
    norm = (type == ElementType::kF32 ? FillSlices<float> : FillSlices<double>)({left, a, right},
                                                                                first, end, packed);
  };
  HETD_ASSIGN_OR_RETURN(const std::vector<double> norms,
                        prepared::MapChunks<double>(team, count, grain, fill));
  packed.norm = std::ranges::max(norms);
  return packed;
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
