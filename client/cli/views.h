// The SDK's views, as the readers and writers of files want them.
#pragma once

#include <cstdint>

#include "client/formats/strided_matrix.h"
#include "hetd/tile.h"
#include "hetd/view.h"

namespace hetd::cli {

// Valid while the view is open.
template <typename T>
formats::StridedMatrix<T> AsMatrix(const View<T>& view) {
  return {view.data(), view.rows(), view.cols(), view.row_stride(), view.col_stride()};
}

template <typename T>
formats::StridedMatrix<const T> AsConstMatrix(const View<T>& view) {
  return {view.data(), view.rows(), view.cols(), view.row_stride(), view.col_stride()};
}

// Calls `function` with a zero of the C++ type that `type` stands for.
template <typename Function>
auto WithElementType(ElementType type, const Function& function) {
  if (type == ElementType::kF32) return function(float{});
  if (type == ElementType::kI32) return function(int32_t{});
  if (type == ElementType::kI64) return function(int64_t{});
  return function(double{});
}

}  // namespace hetd::cli
