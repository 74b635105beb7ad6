// A sparse row times a sparse matrix of single numbers, where bookkeeping is all the work. Loops
// over rows of a few entries would end in a mispredicted branch each, so the terms are first listed
// in whole batches, and then summed in one long loop.
#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <cstring>
#include <utility>
#include <vector>

#include "absl/types/span.h"
#include "kernels/sparse/storage/accumulator.h"

namespace hetd::sparse {

class RowCombiner {
 public:
  struct Row {
    absl::Span<const int32_t> columns;
    const double* values;
  };

  explicit RowCombiner(int64_t cols)
      : spare_(static_cast<int32_t>(cols)), sums_(LazyZeros<double>(cols + 1)) {}

  // The sum of the rows of `matrix`, each times its element of `factors`. It
  // lasts until the next call, and may have zeros.
  Row Combine(const BlockRows& matrix, Row factors) { return Sum(List(matrix, factors)); }

 private:
  static constexpr int kBatch = BlockRows::kSlack;
  // The next combination mostly takes the rows that follow these.
  static constexpr int kRowsAhead = 16, kEntriesAhead = 32;

  // Returns the number of terms.
  int64_t List(const BlockRows& matrix, Row factors) {
    const size_t count = factors.columns.size();
    if (rows_.size() < count) rows_.resize(2 * count);
    int64_t total = 0;
    for (size_t k = 0; k < count; ++k) {
      const BlockRows::Row* const row = &matrix.rows[factors.columns[k]];
      __builtin_prefetch(row + kRowsAhead);
      total += (rows_[k] = *row).size;
    }
    if (total + kBatch > std::ssize(columns_)) {
      columns_.resize(2 * (total + kBatch));
      terms_.resize(columns_.size());
    }
    int32_t* columns = columns_.data();
    double* terms = terms_.data();
    const int32_t* const all_columns = matrix.columns.data();
    const double* const all_values = matrix.values.data();
    for (size_t k = 0; k < count; ++k) {
      const int64_t first = rows_[k].first, size = rows_[k].size;
      const double factor = factors.values[k];
      __builtin_prefetch(all_columns + first + kEntriesAhead);
      int64_t done = 0;
      do {  // Short rows take one turn, whatever their length.
        __builtin_prefetch(all_values + first + done + kEntriesAhead);
        std::memcpy(columns + done, all_columns + first + done, kBatch * sizeof(int32_t));
        ScaleBatch(factor, all_values + first + done, terms + done);
      } while ((done += kBatch) < size);
      columns += size;
      terms += size;
    }
    return total;
  }

  static void ScaleBatch(double factor, const double* __restrict from, double* __restrict to) {
    for (int k = 0; k < kBatch; ++k) to[k] = factor * from[k];
  }

  Row Sum(int64_t size) {
    int32_t* const columns = columns_.data();
    double *const terms = terms_.data(), *const sums = sums_.get();
    std::fill_n(columns + size, kBatch, spare_);
    std::fill_n(terms + size, kBatch, 0);
    // A column counts as new while its sum is zero. If so it is listed twice, and the second is 0.
    sums[spare_] = 1;
    int64_t count = 0;
    for (int64_t first = 0; first < size; first += kBatch) {
      int32_t batch[kBatch];
      uint64_t before[kBatch];
      for (int k = 0; k < kBatch; ++k) batch[k] = columns[first + k];
      for (int k = 0; k < kBatch; ++k) {
        before[k] = std::bit_cast<uint64_t>(sums[batch[k]]);
        sums[batch[k]] += terms[first + k];
      }
      for (int k = 0; k < kBatch; ++k) {
        columns[count] = batch[k];
        count += before[k] == 0;
      }
    }
    std::fill_n(columns + count, kBatch, spare_);
    for (int64_t first = 0; first < count; first += kBatch) {
      int32_t batch[kBatch];
      for (int k = 0; k < kBatch; ++k) batch[k] = columns[first + k];
      for (int k = 0; k < kBatch; ++k) {
        terms[first + k] = std::exchange(sums[batch[k]], 0);
        __builtin_prefetch(sums + batch[k] + kRowsAhead);
      }
    }
    return {absl::MakeSpan(columns, count), terms};
  }

  int32_t spare_;  // A column for the rest of a batch.
  decltype(LazyZeros<double>(0)) sums_;
  std::vector<int32_t> columns_;
  std::vector<double> terms_;
  std::vector<BlockRows::Row> rows_;
};

}  // namespace hetd::sparse
