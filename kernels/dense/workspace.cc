#include "kernels/dense/workspace.h"

#include <new>
#include <utility>

#include "base/padding.h"
#include "base/status_macros.h"
#include "kernels/dense/cpu/arena.h"
#include "kernels/prepared/handle.h"

namespace hetd::dense {
namespace {

using scheduler::Buffer;

constexpr int64_t kLarge = 1 << 20;  // In bytes.

int64_t StrideFor(ElementType type, int64_t rows, int64_t cols) {
  constexpr int64_t kShortBytes = 256;
  return cols > 1 && rows * SizeOf(type) > kShortBytes ? PaddedStride(rows, SizeOf(type)) : rows;
}

absl::StatusOr<std::shared_ptr<Buffer>> AllocateUncleared(const scheduler::Lease* lease,
                                                          std::string name,
                                                          const Buffer::Shape& shape) {
  const int64_t bytes = shape.stride * shape.cols * SizeOf(shape.type);
  struct Pages {
    std::shared_ptr<void> charge;
    std::shared_ptr<std::byte> data;
  };
  const auto pages = std::make_shared<Pages>();
  if (lease != nullptr && bytes >= kLarge) {
    HETD_ASSIGN_OR_RETURN(pages->charge, lease->ChargeMemory(bytes));
  }
  constexpr std::align_val_t kLine{64};
  pages->data = bytes >= kLarge ? cpu::AllocateHuge(bytes)
                                : std::shared_ptr<std::byte>(
                                      static_cast<std::byte*>(::operator new(bytes, kLine)),
                                      [](std::byte* data) { ::operator delete(data, kLine); });
  return Buffer::Over(std::move(name), shape, {pages, pages->data.get()}, Buffer::Kind::kScratch);
}

}  // namespace

Tile Workspace::Hold(absl::StatusOr<std::shared_ptr<Buffer>> buffer, ElementType type, int64_t rows,
                     int64_t cols) {
  Update(buffer.status());
  buffers_.push_back(buffer.ok() ? *std::move(buffer) : Buffer::Scratch("refused", type, 1, 1));
  return {buffers_.back().get(), {0, 0, rows, cols}};
}

// The job's allowance must also hold packed panels, and the freed blocks that AllocateHuge keeps.
// So a workspace that would only just fit is refused, which is better than having the job ended.
void Workspace::ReserveMargin(ElementType type, int64_t rows, int64_t cols) {
  constexpr int64_t kMargin = 32 << 20;
  const scheduler::Lease* const lease = machine().lease;
  if (margin_ || !ok() || lease == nullptr || rows * cols * SizeOf(type) < kLarge) return;
  absl::StatusOr<std::shared_ptr<void>> charge = lease->ChargeMemory(kMargin);
  Update(charge.status());
  if (charge.ok()) margin_ = *std::move(charge);
}

Tile Workspace::New(std::string name, ElementType type, int64_t rows, int64_t cols) {
  ReserveMargin(type, rows, cols);
  if (!ok()) return Hold(status(), type, rows, cols);
  return Hold(
      prepared::Allocate(machine().lease, std::move(name), type, StrideFor(type, rows, cols), cols),
      type, rows, cols);
}

Tile Workspace::NewUncleared(std::string name, ElementType type, int64_t rows, int64_t cols) {
  ReserveMargin(type, rows, cols);
  if (!ok()) return Hold(status(), type, rows, cols);
  const int64_t stride = StrideFor(type, rows, cols);
  return Hold(AllocateUncleared(machine().lease, std::move(name), {type, stride, cols, stride}),
              type, rows, cols);
}

void Workspace::Release(const Tile& tile) {
  std::erase_if(buffers_, [&](const auto& buffer) { return buffer.get() == tile.buffer; });
}

}  // namespace hetd::dense
