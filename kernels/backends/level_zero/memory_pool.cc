#include "kernels/backends/level_zero/memory_pool.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "base/byte_count.h"
#include "base/status_macros.h"

namespace hetd::level_zero {
namespace {

constexpr int64_t kPage = 64 << 10;  // Of a discrete device: no allocation takes less.
constexpr size_t kAlignment = 256;
// What lies idle here, other jobs cannot have.
constexpr int64_t kIdleFraction = 16;
constexpr size_t kMostIdleBlocks = 256;

}  // namespace

class MemoryPool::Allocation final : public scheduler::Memory {
 public:
  Allocation(MemoryPool& pool, Block block) : pool_(pool), block_(block) {}
  ~Allocation() override { pool_.Keep(block_); }

  void* native() const override { return block_.address; }

 private:
  MemoryPool& pool_;
  Block block_;
};

absl::StatusOr<std::unique_ptr<scheduler::Memory>> MemoryPool::Allocate(int64_t bytes) {
  const std::lock_guard lock(mutex_);
  // The driver would overcommit, and page to the host at each launch.
  const int64_t free = (capacity_ - used_bytes_) / kPage * kPage;
  if (std::max<int64_t>(bytes, 1) > free) {
    return absl::ResourceExhaustedError(
        absl::StrCat("cannot allocate ", ByteCount(static_cast<double>(bytes)), ": the device has ",
                     ByteCount(static_cast<double>(free)), " free"));
  }
  bytes = std::max(kPage, (bytes + kPage - 1) / kPage * kPage);

  absl::StatusOr<Block> block;
  if (const auto idle = std::ranges::find(idle_, bytes, &Block::bytes); idle != idle_.end()) {
    block = *idle;
    idle_.erase(idle);
    idle_bytes_ -= bytes;
  } else {
    Shrink(free - bytes);
    block = NewBlock(bytes);
    if (absl::IsResourceExhausted(block.status()) && !idle_.empty()) {
      Shrink(0);
      block = NewBlock(bytes);
    }
    HETD_RETURN_IF_ERROR(block.status());
  }
  used_bytes_ += bytes;
  return std::make_unique<Allocation>(*this, *block);
}

void MemoryPool::Keep(Block block) {
  const std::lock_guard lock(mutex_);
  used_bytes_ -= block.bytes;
  idle_bytes_ += block.bytes;
  const int64_t most_idle = capacity_ / kIdleFraction;
  // One that is too large to keep goes first, and spares the others.
  idle_.insert(block.bytes > most_idle ? idle_.end() : idle_.begin(), block);
  Shrink(most_idle);
}

absl::StatusOr<MemoryPool::Block> MemoryPool::NewBlock(int64_t bytes) {
  const Api& api = driver_.api();
  HETD_ASSIGN_OR_RETURN(context_, driver_.Context());
  const ze_device_mem_alloc_desc_t description = {
      .stype = ZE_STRUCTURE_TYPE_DEVICE_MEM_ALLOC_DESC,
      .pNext = driver_.HasExtension(ZE_RELAXED_ALLOCATION_LIMITS_EXP_NAME) ? &kAnySize : nullptr};
  void* address = nullptr;
  HETD_RETURN_IF_ERROR(HETD_ZE_CALL(api, zeMemAllocDevice, context_, &description, bytes,
                                    kAlignment, device_, &address));
  // Otherwise the pages are found at the first use, when it is too late to evict.
  const absl::Status resident =
      HETD_ZE_CALL(api, zeContextMakeMemoryResident, context_, device_, address, bytes);
  if (resident.ok()) return Block{address, bytes};
  api.zeMemFree(context_, address);
  return resident;
}

void MemoryPool::Shrink(int64_t most_idle) {
  for (; idle_bytes_ > most_idle || idle_.size() > kMostIdleBlocks; idle_.pop_back()) {
    driver_.api().zeMemFree(context_, idle_.back().address);
    idle_bytes_ -= idle_.back().bytes;
  }
}

}  // namespace hetd::level_zero
