#include "server/executor/buffer_pool.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "base/status_macros.h"
#include "proto/wire.h"
#include "scheduler/memory/coherence.h"

namespace hetd::executor {
namespace {

// Other jobs may be waiting for this memory, so the pool takes a small part of it, and briefly.
constexpr int64_t kPartOfMemory = 16;

bool IsScratch(const ClientBuffer& buffer) {
  return buffer.buffer->kind() == scheduler::Buffer::Kind::kScratch;
}

}  // namespace

void BufferPool::Limit(int64_t max_memory) {
  page_.pool_bytes.store(std::max<int64_t>(max_memory, 0) / kPartOfMemory);
}

absl::Status BufferPool::Put(const lane::PoolEntry& entry, double now) {
  if (entry.slot >= slots_.size()) return absl::DataLossError("the pool has no such slot");
  HETD_ASSIGN_OR_RETURN(ClientBuffer buffer, table_.Take(entry.buffer));
  const scheduler::Tile whole = scheduler::Tile::Of(*buffer.buffer);
  const bool is_small = buffer.buffer->BytesOf(whole.rect).size() <= wire::kLargestSlot;
  const bool stays = is_small && !IsScratch(buffer);
  const bool is_plain = buffer.settlement->IsPlain() &&
                        !scheduler::Coherence::IsReplicated({whole, scheduler::Access::kRead});
  const std::lock_guard lock(mutex_);
  if (!is_small) demand_.has_pool = 1;
  slots_[entry.slot] = {entry.buffer, std::move(buffer),
                        stays ? Futex::kForever : now + link::kSecondsInPool, !is_small};
  if (!is_plain) Release(entry.slot);
  return absl::OkStatus();
}

absl::Status BufferPool::Reuse(const lane::PoolEntry& entry) {
  const std::lock_guard lock(mutex_);
  if (entry.slot >= slots_.size() || !slots_[entry.slot] ||
      entry.buffer != slots_[entry.slot]->id + wire::kBufferGeneration) {
    return absl::DataLossError("it has reused a buffer that was not in the pool");
  }
  if (IsScratch(slots_[entry.slot]->buffer)) {
    const scheduler::Buffer& buffer = *slots_[entry.slot]->buffer.buffer;
    std::memset(buffer.At(buffer.bounds()), 0, buffer.BytesOf(buffer.bounds()).size());
  }
  table_.Restore(entry.buffer, std::move(slots_[entry.slot]->buffer));
  slots_[entry.slot].reset();
  return absl::OkStatus();
}

// If the client has been quicker, its word on that slot is on its way.
void BufferPool::Release(size_t slot) {
  uint64_t id = slots_[slot]->id;
  if (page_.pool[slot].compare_exchange_strong(id, 0)) slots_[slot].reset();
}

double BufferPool::ReleaseOld(double now) {
  const std::lock_guard lock(mutex_);
  double next = Futex::kForever;
  bool has_large = false;
  for (size_t slot = 0; slot < slots_.size(); ++slot) {
    if (!slots_[slot]) continue;
    if (slots_[slot]->due > now) {
      next = std::min(next, slots_[slot]->due);
      has_large |= slots_[slot]->is_large;
    } else {
      Release(slot);
    }
  }
  if (!has_large) demand_.has_pool = 0;
  return next;
}

void BufferPool::ReleaseAll() { ReleaseOld(Futex::kForever); }

}  // namespace hetd::executor
