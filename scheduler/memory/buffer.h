// A typed two-dimensional array, as the scheduler sees it: always stored by columns. A row-major
// array is the buffer of its transpose, reached through transposed tiles.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <utility>

#include "scheduler/device/element_type.h"
#include "scheduler/memory/attachments.h"
#include "scheduler/memory/rect.h"

namespace hetd::scheduler {

class Prepared;
struct Hazards;
struct Residency;

// Held by shared_ptr. Unfinished tasks keep their buffers alive, so dropping the last reference to
// a buffer in use defers its release. A buffer belongs to one runtime, and must not outlive it.
class Buffer : public std::enable_shared_from_this<Buffer> {
 public:
  struct Shape {
    ElementType type;
    int64_t rows;
    int64_t cols;
    int64_t stride;  // Elements between columns.
  };

  enum class Kind : uint8_t {
    kShared,
    kScratch,   // Only tasks can reach it.
    kReadOnly,  // Its pages may not be written, so no device works on them in place.
  };

  // A buffer over `storage`, which is released with it. `name` appears in messages and pictures.
  static std::shared_ptr<Buffer> Over(std::string name, Shape shape,
                                      std::shared_ptr<std::byte> storage,
                                      Kind kind = Kind::kShared);
  // A compact buffer of zeros in private memory. Throws std::bad_alloc like any container.
  static std::shared_ptr<Buffer> Scratch(std::string name, ElementType type, int64_t rows,
                                         int64_t cols);

  Buffer(std::string name, Shape shape, std::shared_ptr<std::byte> storage, Kind kind);
  Buffer(const Buffer&) = delete;
  Buffer& operator=(const Buffer&) = delete;
  ~Buffer();

  const std::string& name() const { return name_; }
  Kind kind() const { return kind_; }
  ElementType type() const { return shape_.type; }
  int64_t stride() const { return shape_.stride; }
  Rect bounds() const { return {0, 0, shape_.rows, shape_.cols}; }

  // The host address of the rectangle's first element.
  std::byte* At(const Rect& rect) const {
    return storage_.get() + (rect.row + rect.col * shape_.stride) * SizeOf(shape_.type);
  }
  // From that element to the end of the rectangle's last.
  Attachments::Range BytesOf(const Rect& rect) const {
    return {At(rect), static_cast<size_t>(((rect.cols - 1) * shape_.stride + rect.rows) *
                                          SizeOf(shape_.type))};
  }
  Attachments& attachments() { return attachments_; }

  // The object that it carries as a handle, or null. It is set once, by a task that writes it.
  std::shared_ptr<Prepared> prepared() const { return is_prepared_ ? prepared_ : nullptr; }
  void set_prepared(std::shared_ptr<Prepared> object) {
    prepared_ = std::move(object);
    is_prepared_ = true;
  }

 private:
  friend class Coherence;
  friend class Graph;

  std::string name_;
  Shape shape_;
  std::shared_ptr<std::byte> storage_;
  Kind kind_;
  Attachments attachments_;  // After `storage_`, so that devices let go of the pages first.

  // The graph's record of this buffer, made when a task first names it. A shared_ptr, since that
  // can destroy a type that this layer does not know.
  std::shared_ptr<Hazards> hazards_;
  // Where its valid copies are. Null until a device needs one, which spares host tasks a lock.
  std::unique_ptr<Residency> residency_;
  std::atomic<bool> has_residency_ = false;

  std::shared_ptr<Prepared> prepared_;
  std::atomic<bool> is_prepared_ = false;
};

}  // namespace hetd::scheduler
