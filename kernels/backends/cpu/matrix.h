// A typed window on host memory, for CPU kernels.
#pragma once

#include <cstdint>

#include "scheduler/operation/launch.h"

namespace hetd::cpu {

template <typename T>
struct Matrix {
  T* data;
  int64_t rows;
  int64_t cols;
  int64_t stride;
  bool transposed;  // Stored by rows.

  static Matrix Of(const scheduler::PlacedTile& tile) {
    return {reinterpret_cast<T*>(tile.host), tile.rows, tile.cols, tile.stride, tile.transposed};
  }

  int64_t row_stride() const { return transposed ? stride : 1; }
  int64_t col_stride() const { return transposed ? 1 : stride; }
  T& operator()(int64_t row, int64_t col) const {
    return data[row * row_stride() + col * col_stride()];
  }

  Matrix Transposed() const { return {data, cols, rows, stride, !transposed}; }
  Matrix Block(int64_t row, int64_t col, int64_t row_count, int64_t col_count) const {
    return {&(*this)(row, col), row_count, col_count, stride, transposed};
  }
  Matrix Rows(int64_t first, int64_t count) const { return Block(first, 0, count, cols); }
  Matrix Cols(int64_t first, int64_t count) const { return Block(0, first, rows, count); }
};

}  // namespace hetd::cpu
