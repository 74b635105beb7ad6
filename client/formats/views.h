// The SDK's views, as the readers and writers of files want them.
#pragma once

#include <complex>
#include <cstdint>

#include "hetd/formats/strided_matrix.h"
#include "hetd/tile.h"
#include "hetd/view.h"

namespace hetd::formats {

// Valid while the view is open.
template <typename T>
formats::StridedMatrix<T> AsMatrix(const View<T>& view) {
  return {view.data(), view.rows(), view.cols(), view.row_stride(), view.col_stride()};
}

template <typename T>
formats::StridedMatrix<const T> AsConstMatrix(const View<T>& view) {
  return {view.data(), view.rows(), view.cols(), view.row_stride(), view.col_stride()};
}

// Each calls `function` with a zero of the C++ type that `type` stands for. The first is for no
// integer.
template <typename Function>
auto WithNumberType(ElementType type, const Function& function) {
  if (type == ElementType::kF32) return function(float{});
  if (type == ElementType::kComplexF32) return function(std::complex<float>{});
  if (type == ElementType::kComplexF64) return function(std::complex<double>{});
  return function(double{});
}
template <typename Function>
auto WithElementType(ElementType type, const Function& function) {
  if (type == ElementType::kI32) return function(int32_t{});
  if (type == ElementType::kI64) return function(int64_t{});
  return WithNumberType(type, function);
}

}  // namespace hetd::formats
