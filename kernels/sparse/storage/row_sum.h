// Sums one sparse row of single numbers at a time, where bookkeeping is all the work.
//
// The sums lie at their columns, and a column counts as new while its sum is zero. That is only
// noted with each term, and the new ones are picked out afterwards: a branch on it would be
// mispredicted, and a store whose address depended on it would hold up the next term's load.
#pragma once

#include <bit>
#include <cstdint>
#include <utility>
#include <vector>

#include "absl/types/span.h"
#include "kernels/sparse/storage/accumulator.h"

namespace hetd::sparse {

class RowSum {
 public:
  explicit RowSum(int64_t cols) : sums_(LazyZeros<double>(cols)) {}

  // Adds `count` terms. term(k) returns the column and the value of each.
  [[gnu::always_inline]] void Add(int64_t count, const auto& term) {
    if (size_ + count > std::ssize(columns_)) [[unlikely]] {
      Grow(size_ + count);
    }
    double* __restrict const sums = sums_.get();
    int32_t* __restrict const columns = columns_.data() + size_;
    Flag* __restrict const are_new = are_new_.data() + size_;
    size_ += count;
#pragma GCC unroll 4
    for (int64_t k = 0; k < count; ++k) {
      const auto [column, value] = term(k);
      const double before = sums[column];
      columns[k] = static_cast<int32_t>(column);
      are_new[k].value = std::bit_cast<uint64_t>(before) == 0;
      sums[column] = before + value;
    }
  }

  // Returns the row's columns, for Take, and starts another. A column may come twice.
  absl::Span<const int32_t> Finish() {
    int32_t* __restrict const distinct = distinct_.data();
    size_t count = 0;
    const int64_t size = std::exchange(size_, 0);
#pragma GCC unroll 4
    for (int64_t k = 0; k < size; ++k) {
      distinct[count] = columns_[k];
      count += are_new_[k].value;
    }
    return {distinct, count};
  }
  // The sum at one of those, or zero if it has been taken. All must be.
  double Take(int32_t column) {
    __builtin_prefetch(&sums_[column] + kAhead);
    return std::exchange(sums_[column], 0);
  }

 private:
  static constexpr int kAhead = 16;  // The next row's columns mostly follow these.
  struct Flag {
    bool value;
  };

  void Grow(int64_t size) {
    columns_.resize(2 * size);
    distinct_.resize(2 * size);
    are_new_.resize(2 * size);
  }

  decltype(LazyZeros<double>(0)) sums_;
  std::vector<int32_t> columns_, distinct_;
  std::vector<Flag> are_new_;
  int64_t size_ = 0;
};

}  // namespace hetd::sparse
