// Scoped access to a buffer's bytes.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <utility>

#include "absl/types/span.h"

namespace hetd {
namespace internal {

// An open view of any type. Dropping the last copy of `hold` closes it.
struct OpenView {
  std::shared_ptr<void> hold;
  std::byte* data = nullptr;
  int64_t rows = 0;
  int64_t cols = 0;
  int64_t row_stride = 0;
  int64_t col_stride = 0;
  int64_t bytes_copied = 0;
};

}  // namespace internal

// A tile's elements in the shared pages themselves; T is const for a read view. While it lives,
// submissions and views that conflict with it are refused. It keeps its pages mapped, even if the
// buffer or the job goes first.
template <typename T>
class View {
 public:
  View(View&&) noexcept = default;
  View& operator=(View&&) noexcept = default;

  int64_t rows() const { return open_.rows; }
  int64_t cols() const { return open_.cols; }
  // In elements. One of the two is 1.
  int64_t row_stride() const { return open_.row_stride; }
  int64_t col_stride() const { return open_.col_stride; }
  T* data() const { return reinterpret_cast<T*>(open_.data); }

  T& operator()(int64_t row, int64_t col = 0) const {
    return data()[row * row_stride() + col * col_stride()];
  }

  // All the elements in storage order, or an empty span if there are gaps between them.
  absl::Span<T> flat() const {
    const int64_t extent = (rows() - 1) * row_stride() + (cols() - 1) * col_stride() + 1;
    return extent == rows() * cols() ? absl::Span<T>(data(), extent) : absl::Span<T>();
  }

  // What had to be fetched from devices to open it.
  int64_t bytes_copied() const { return open_.bytes_copied; }

  // Ends the view before its scope does.
  void Close() { open_ = {}; }

 private:
  friend class Buffer;
  explicit View(internal::OpenView open) : open_(std::move(open)) {}

  internal::OpenView open_;
};

}  // namespace hetd
