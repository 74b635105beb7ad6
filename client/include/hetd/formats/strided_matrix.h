// A dense matrix in memory that somebody else owns, in any layout.
#pragma once

#include <complex>
#include <cstdint>
#include <variant>

namespace hetd::formats {

// Strides count elements. Column-major storage has `row_stride` 1 and `col_stride` >= `rows`.
template <typename T>
struct StridedMatrix {
  T* data = nullptr;
  int64_t rows = 0;
  int64_t cols = 0;
  int64_t row_stride = 0;
  int64_t col_stride = 0;

  T& operator()(int64_t row, int64_t col) const {
    return data[row * row_stride + col * col_stride];
  }
  bool empty() const { return rows == 0 || cols == 0; }
  StridedMatrix Transposed() const { return {data, cols, rows, col_stride, row_stride}; }
};

template <typename T>
StridedMatrix<T> ColumnMajor(T* data, int64_t rows, int64_t cols) {
  return {data, rows, cols, 1, rows};
}

template <typename T>
StridedMatrix<T> RowMajor(T* data, int64_t rows, int64_t cols) {
  return {data, rows, cols, cols, 1};
}

// What a reader fills.
using MatrixDestination =
    std::variant<StridedMatrix<float>, StridedMatrix<double>, StridedMatrix<int32_t>,
                 StridedMatrix<int64_t>, StridedMatrix<std::complex<float>>,
                 StridedMatrix<std::complex<double>>>;

// What a writer reads. Note the const elements.
using MatrixSource = std::variant<StridedMatrix<const float>, StridedMatrix<const double>,
                                  StridedMatrix<const int32_t>, StridedMatrix<const int64_t>,
                                  StridedMatrix<const std::complex<float>>,
                                  StridedMatrix<const std::complex<double>>>;

}  // namespace hetd::formats
