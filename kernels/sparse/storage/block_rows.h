// A sparse matrix of small dense blocks, row by row, in f64: the form in which matrices are
// multiplied with each other. A row or a column of blocks is a *node*.
#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <mutex>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "base/large_vector.h"
#include "kernels/prepared/parallel.h"
#include "kernels/sparse/storage/blocks.h"
#include "kernels/sparse/storage/slices.h"

namespace hetd::sparse {

// Rows lie in the arrays in any order, and so do a row's entries. Entries in one place add up.
struct BlockRows {
  struct Row {
    int64_t end() const { return first + size; }

    int64_t first : 36;
    int64_t size : 28;
  };
  static constexpr int64_t kMaxEntries = (int64_t{1} << 35) - 1, kMaxRowSize = (1 << 27) - 1;
  // The arrays go on for so many more entries, which may be read but mean nothing.
  static constexpr int kSlack = 4;
  // The longest of some rows, and the range of their columns.
  struct Extent {
    int32_t steps, min_column, max_column;
  };

  // With room for `capacity` blocks, which takes memory only as it is filled.
  static BlockRows WithRoom(int height, int width, int64_t rows, int64_t cols, int64_t capacity);

  int64_t nodes() const { return std::ssize(rows); }
  // So many rows are about 100 µs of work, if each of their numbers takes a few operations.
  int64_t grain() const;
  // Of up to `count` rows.
  Extent ExtentOf(int64_t first, int64_t count) const;

  // Calls visit(column, value) on each number in a row of single unknowns that is not zero.
  void ForEachIn(int64_t row, const auto& visit) const {
    for (int64_t at = rows[row / height].first; at < rows[row / height].end(); ++at) {
      for (int c = 0; c < width; ++c) {
        const double value = values[(at * height + row % height) * width + c];
        if (value != 0) visit(int64_t{columns[at]} * width + c, value);
      }
    }
  }

  int height = 1, width = 1;  // Of a block.
  int64_t cols = 0;
  int64_t entries = 0;
  LargeVector<Row> rows;
  LargeVector<int32_t> columns;
  LargeVector<double> values;
};

// With square blocks of `block_size`, which divides the order.
template <typename T>
absl::StatusOr<BlockRows> ToBlockRows(scheduler::Team& team, const SlicedRows<T>& a,
                                      int block_size);

// Each row's columns ascend.
absl::StatusOr<BlockRows> Transposed(scheduler::Team& team, const BlockRows& a);

// Collects a few rows in the cache, before their size is known.
class RowWriter {
 public:
  explicit RowWriter(BlockRows& matrix) : matrix_(matrix) {}

  // Makes room for so many more entries.
  void Reserve(int64_t more) {
    if (size_ + more <= std::ssize(columns_)) return;
    columns_.resize(2 * (size_ + more));
    values_.resize(columns_.size() * matrix_.height * matrix_.width);
  }
  // Returns the new entry's block, for the caller to set.
  double* Append(int32_t column, auto area) {
    columns_[size_] = column;
    return &values_[area * size_++];
  }
  // For single numbers, with no branch: it leaves out one whose column is negative.
  void AppendIfAny(int32_t column, double value) {
    columns_[size_] = column;
    values_[size_] = value;
    size_ += column >= 0;
  }
  void EndRow(int64_t row) {
    has_overflowed_ = has_overflowed_ || size_ - row_start_ > BlockRows::kMaxRowSize;
    matrix_.rows[row] = {row_start_, size_ - row_start_};
    row_start_ = size_;
  }

  // Moves the rows from `first` to `end` to the next free place in the matrix, if they fit.
  bool Flush(int64_t first, int64_t end, std::atomic<int64_t>& used);

 private:
  BlockRows& matrix_;
  std::vector<int32_t> columns_;
  std::vector<double> values_;
  int64_t size_ = 0, row_start_ = 0;
  bool has_overflowed_ = false;
};

// Fills `matrix` in parallel. Each thread has a workspace from make(), and calls
// write(first, end, workspace, RowWriter&) to append and end each of `grain` rows. It is
// ResourceExhausted if there is no room for them all.
absl::Status WriteChunks(scheduler::Team& team, int64_t grain, BlockRows& matrix, const auto& make,
                         const auto& write) {
  struct Worker {
    decltype(make()) workspace;
    RowWriter writer;
  };
  std::mutex mutex;
  std::vector<std::unique_ptr<Worker>> idle;
  std::atomic<int64_t> used = 0;
  std::atomic<bool> fits = true;
  const auto write_chunk = [&](int64_t first, int64_t end) {
    if (!fits) return;
    std::unique_ptr<Worker> worker;
    if (const std::lock_guard lock(mutex); !idle.empty()) {
      worker = std::move(idle.back());
      idle.pop_back();
    }
    if (worker == nullptr) worker.reset(new Worker{make(), RowWriter(matrix)});
    write(first, end, worker->workspace, worker->writer);
    if (!worker->writer.Flush(first, end, used)) fits = false;
    const std::lock_guard lock(mutex);
    idle.push_back(std::move(worker));
  };
  HETD_RETURN_IF_ERROR(prepared::ForEachChunk(team, matrix.nodes(), grain, write_chunk));
  matrix.entries = used;
  return fits ? absl::OkStatus() : absl::ResourceExhaustedError("a sparse matrix has filled in");
}

// The same, with write(row, workspace, RowWriter&) to append one row's entries.
absl::Status WriteRows(scheduler::Team& team, int64_t grain, BlockRows& matrix, const auto& make,
                       const auto& write) {
  const auto write_each = [&](int64_t first, int64_t end, auto& workspace, RowWriter& writer) {
    for (int64_t row = first; row < end; ++row) {
      write(row, workspace, writer);
      writer.EndRow(row);
    }
  };
  return WriteChunks(team, grain, matrix, make, write_each);
}

}  // namespace hetd::sparse
