// Sums one sparse row of blocks at a time: Gustavson's accumulator. Whether a column is new is hard
// to predict, so nothing branches on it.
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <memory>
#include <new>
#include <vector>

#include "kernels/sparse/storage/block_rows.h"

namespace hetd::sparse {

// Zeros that take memory only where they are touched. A core reaches few of the columns, unless
// the unknowns are numbered at random.
template <typename T>
auto LazyZeros(int64_t count) {
  constexpr auto kFree = [](T* data) { std::free(data); };
  std::unique_ptr<T[], decltype(kFree)> zeros(static_cast<T*>(std::calloc(count + 1, sizeof(T))));
  if (zeros == nullptr) throw std::bad_alloc();
  return zeros;
}

template <typename Height, typename Width>
class Accumulator {
 public:
  Accumulator(Height height, Width width, int64_t cols)
      : height_(height), width_(width), slots_(LazyZeros<int32_t>(cols)) {}

  // At least the number of columns in the row so far.
  int64_t size() const { return size_; }
  // Makes room for so many more calls to At.
  void Reserve(int64_t more) {
    if (size_ + more < std::ssize(columns_)) return;
    columns_.resize(2 * (size_ + more + 1));
    sums_.resize(columns_.size() * height_ * width_);
  }
  // The block to add to.
  double* At(int32_t column) {
    const bool is_new = slots_[column] == 0;
    columns_[size_] = column;
    size_ += is_new;
    slots_[column] = is_new ? static_cast<int32_t>(size_) : slots_[column];
    return &sums_[(slots_[column] - int64_t{1}) * height_ * width_];
  }
  // Calls visit(column, block) on each entry, and leaves an empty row.
  void Drain(const auto& visit) {
    for (int64_t i = 0; i < size_; ++i) {
      double* const block = &sums_[i * height_ * width_];
      visit(columns_[i], block);
      std::fill_n(block, height_ * width_, 0);
      slots_[columns_[i]] = 0;
    }
    size_ = 0;
  }

 private:
  Height height_;
  Width width_;
  decltype(LazyZeros<int32_t>(0)) slots_;  // Of each column, counted from 1.
  std::vector<int32_t> columns_;
  std::vector<double> sums_;
  int64_t size_ = 0;
};

}  // namespace hetd::sparse
