#include "kernels/sparse/storage/block_rows.h"

#include <algorithm>
#include <limits>

#include "absl/strings/str_cat.h"
#include "base/rounding.h"
#include "kernels/sparse/storage/accumulator.h"

namespace hetd::sparse {
namespace {

using prepared::ForEach;
using prepared::ForEachChunk;
using scheduler::Team;

// A band of a matrix's rows, with a number for each column that they reach.
struct Band {
  int64_t first_row = 0, end_row = 0;
  int64_t first_column = 0;
  std::vector<int32_t> counts;
};

// Calls visit(columns) on those of some rows. Rows that follow each other in the arrays come as
// one, since the end of a short loop is a mispredicted branch.
void ForEachRun(const BlockRows& a, int64_t first_row, int64_t end_row, const auto& visit) {
  for (int64_t i = first_row; i < end_row;) {
    const int64_t first = a.rows[i].first;
    int64_t end = first;
    for (; i < end_row && a.rows[i].first == end; ++i) end += a.rows[i].size;
    visit(absl::MakeConstSpan(a.columns.data() + first, end - first));
  }
}

void CountColumns(const BlockRows& a, Band& band) {
  const auto [steps, min, max] = a.ExtentOf(band.first_row, band.end_row - band.first_row);
  if (steps == 0) return;
  band.first_column = min;
  band.counts.resize(max - min + 1);
  ForEachRun(a, band.first_row, band.end_row, [&](absl::Span<const int32_t> columns) {
    for (const int32_t column : columns) ++band.counts[column - band.first_column];
  });
}

// Sets the sizes of some rows of the transpose, and turns each band's count into the place in such
// a row where its entries begin.
void StackBands(std::vector<Band>& bands, int64_t first, int64_t end, BlockRows& transpose) {
  std::fill(&transpose.rows[first], transpose.rows.data() + end, BlockRows::Row{0, 0});
  for (Band& band : bands) {
    const int64_t stop = std::min(end, band.first_column + std::ssize(band.counts));
    for (int64_t j = std::max(first, band.first_column); j < stop; ++j) {
      const auto before = static_cast<int32_t>(transpose.rows[j].size);
      transpose.rows[j].size = before + std::exchange(band.counts[j - band.first_column], before);
    }
  }
}

void Scatter(auto height, auto width, const BlockRows& a, Band& band, BlockRows& transpose) {
  constexpr int64_t kAhead = 16;
  for (int64_t i = band.first_row; i < band.end_row; ++i) {
    for (int64_t at = a.rows[i].first, end = a.rows[i].end(); at < end; ++at) {
      const int32_t j = a.columns[at];
      const int64_t to = transpose.rows[j].first + band.counts[j - band.first_column]++;
      __builtin_prefetch(transpose.values.data() + (to + kAhead) * height * width, /*write=*/1);
      __builtin_prefetch(transpose.columns.data() + to + kAhead, /*write=*/1);
      transpose.columns[to] = static_cast<int32_t>(i);
      for (int r = 0; r < height; ++r) {
        for (int c = 0; c < width; ++c)
          transpose.values[(to * width + c) * height + r] = a.values[(at * height + r) * width + c];
      }
    }
  }
}

}  // namespace

BlockRows BlockRows::WithRoom(int height, int width, int64_t rows, int64_t cols, int64_t capacity) {
  BlockRows matrix{.height = height, .width = width, .cols = cols};
  matrix.rows.resize(rows);
  matrix.columns.resize(std::min(capacity, kMaxEntries) + kSlack);
  matrix.values.resize(matrix.columns.size() * height * width);
  return matrix;
}

int64_t BlockRows::grain() const {
  const int64_t numbers_in_row = entries * height * width / std::max<int64_t>(nodes(), 1) + 1;
  return std::max<int64_t>(prepared::kChunkElements / 2 / numbers_in_row, 1);
}

BlockRows::Extent BlockRows::ExtentOf(int64_t first, int64_t count) const {
  int32_t steps = 0, min = std::numeric_limits<int32_t>::max(), max = 0;
  const int64_t end = std::min(first + count, nodes());
  for (int64_t i = first; i < end; ++i) steps = std::max(steps, static_cast<int32_t>(rows[i].size));
  ForEachRun(*this, first, end, [&](absl::Span<const int32_t> run) {
    for (const int32_t column : run) {
      min = std::min(min, column);
      max = std::max(max, column);
    }
  });
  return {steps, std::min(min, max), max};
}

bool RowWriter::Flush(int64_t first, int64_t end, std::atomic<int64_t>& used) {
  const int64_t size = std::exchange(size_, 0), place = used.fetch_add(size);
  const int area = matrix_.height * matrix_.width;
  row_start_ = 0;
  if (has_overflowed_ || place + size + BlockRows::kSlack > std::ssize(matrix_.columns))
    return false;
  std::copy_n(columns_.data(), size, matrix_.columns.data() + place);
  std::copy_n(values_.data(), size * area, matrix_.values.data() + place * area);
  for (int64_t row = first; row < end; ++row) matrix_.rows[row].first += place;
  return true;
}

template <typename T>
absl::StatusOr<BlockRows> ToBlockRows(Team& team, const SlicedRows<T>& a, int block_size) {
  const int64_t nodes = a.rows / block_size;
  const int64_t stored = a.stored();
  // Blocks that would be mostly zeros are not worth having.
  const int64_t capacity = 2 * stored / block_size + 1000;
  BlockRows matrix = BlockRows::WithRoom(block_size, block_size, nodes, nodes, capacity);
  const int64_t grain = std::max<int64_t>(prepared::kChunkElements / 2 * nodes / stored, 1);
  const auto convert = [&]<typename Size>(Size size, auto) {
    const auto write = [&](int64_t node, Accumulator<Size, Size>& sum, RowWriter& writer) {
      for (int r = 0; r < size; ++r) {
        sum.Reserve(a.slices[(node * size + r) / kSlice].steps);
        a.ForEachIn(node * size + r, [&](int64_t column, double value) {
          const auto at = static_cast<uint32_t>(column);
          sum.At(static_cast<int32_t>(at / size))[r * size + at % size] += value;
        });
      }
      writer.Reserve(sum.size());
      sum.Drain([&](int32_t column, const double* block) {
        std::copy_n(block, size * size, writer.Append(column, size * size));
      });
    };
    return WriteRows(team, grain, matrix, [&] { return Accumulator(size, size, nodes); }, write);
  };
  const absl::Status status = WithSizes(block_size, block_size, convert);
  if (absl::IsResourceExhausted(status)) {
    return absl::ResourceExhaustedError(
        absl::StrCat("the block size ", block_size,
                     " does not fit the matrix, since its blocks would be nearly all zeros"));
  }
  HETD_RETURN_IF_ERROR(status);
  return matrix;
}

template absl::StatusOr<BlockRows> ToBlockRows(Team&, const SlicedRows<float>&, int);
template absl::StatusOr<BlockRows> ToBlockRows(Team&, const SlicedRows<double>&, int);

// A counting sort. Bands keep their order, so their number has no effect on the result.
absl::StatusOr<BlockRows> Transposed(Team& team, const BlockRows& a) {
  // In the worst case each band has a count for every column.
  constexpr int64_t kMaxBands = 64;
  std::vector<Band> bands(
      std::min({CeilDiv(a.nodes(), a.grain()), int64_t{2} * team.size(), kMaxBands}));
  const int64_t count = std::ssize(bands);
  HETD_RETURN_IF_ERROR(ForEach(team, count, 1, [&](int64_t k) {
    bands[k] = {.first_row = a.nodes() * k / count, .end_row = a.nodes() * (k + 1) / count};
    CountColumns(a, bands[k]);
  }));
  BlockRows transpose = BlockRows::WithRoom(a.width, a.height, a.cols, a.nodes(), a.entries);
  HETD_RETURN_IF_ERROR(
      ForEachChunk(team, a.cols, prepared::kChunkElements / 8,
                   [&](int64_t first, int64_t end) { StackBands(bands, first, end, transpose); }));
  for (BlockRows::Row& row : transpose.rows) {
    row.first = transpose.entries;
    transpose.entries += std::max<int64_t>(row.size, 0);
  }
  if (transpose.entries != a.entries)
    return absl::ResourceExhaustedError("a sparse matrix has a column that is too long");
  HETD_RETURN_IF_ERROR(WithSizes(a.height, a.width, [&](auto height, auto width) {
    return ForEach(team, count, 1,
                   [&](int64_t k) { Scatter(height, width, a, bands[k], transpose); });
  }));
  return transpose;
}

}  // namespace hetd::sparse
