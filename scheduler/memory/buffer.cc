#include "scheduler/memory/buffer.h"

#include <cstdlib>
#include <new>
#include <utility>

#include "scheduler/memory/residency.h"

namespace hetd::scheduler {

std::shared_ptr<Buffer> Buffer::Over(std::string name, Shape shape,
                                     std::shared_ptr<std::byte> storage, Kind kind) {
  return std::make_shared<Buffer>(std::move(name), shape, std::move(storage), kind);
}

std::shared_ptr<Buffer> Buffer::Scratch(std::string name, ElementType type, int64_t rows,
                                        int64_t cols) {
  // calloc leaves large blocks untouched, so scratch that lives on a device costs the host nothing.
  void* zeros = std::calloc(rows * cols, SizeOf(type));
  if (zeros == nullptr) throw std::bad_alloc();
  return Over(std::move(name), {type, rows, cols, rows},
              std::shared_ptr<std::byte>(static_cast<std::byte*>(zeros), std::free),
              Kind::kScratch);
}

Buffer::Buffer(std::string name, Shape shape, std::shared_ptr<std::byte> storage, Kind kind)
    : name_(std::move(name)),
      shape_(shape),
      storage_(std::move(storage)),
      kind_(kind),
      attachments_(storage_.get(),
                   ((shape.cols - 1) * shape.stride + shape.rows) * SizeOf(shape.type),
                   kind == Kind::kReadOnly) {}

Buffer::~Buffer() = default;

}  // namespace hetd::scheduler
