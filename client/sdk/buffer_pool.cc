#include "client/sdk/buffer_pool.h"

#include <algorithm>
#include <tuple>
#include <utility>

#include "absl/container/inlined_vector.h"
#include "proto/wire.h"

namespace hetd::internal {
namespace {

// Small buffers stay for as long as their slots are not needed.
constexpr uint64_t kMaxBytesWithSmall = 8 << 20;

bool IsLarge(const BufferSpec& spec) { return std::cmp_greater(BytesOf(spec), wire::kLargestSlot); }

// The daemon keeps a buffer's shape and name from when it was made.
bool AreAlike(const BufferSpec& a, const BufferSpec& b) {
  const auto fields = [](const BufferSpec& spec) {
    const BufferOptions& options = spec.options;
    return std::tie(spec.type, spec.rows, spec.cols, options.layout, options.stride,
                    options.scratch, options.name);
  };
  return fields(a) == fields(b);
}

}  // namespace

int64_t BytesOf(const BufferSpec& spec) {
  const bool by_rows = spec.options.layout == Layout::kRowMajor;
  const int64_t elements = by_rows ? (spec.rows - 1) * spec.options.stride + spec.cols
                                   : (spec.cols - 1) * spec.options.stride + spec.rows;
  return elements * SizeOf(spec.type);
}

// A small buffer keeps the whole of its segment. Scratch has none.
uint64_t BufferPool::BytesWith(const Entry& entry, bool only_small) const {
  absl::InlinedVector<uint64_t, lane::kPoolSlots + 1> segments;
  uint64_t bytes = 0;
  const auto add = [&](const Entry& one) {
    if (one.spec.options.scratch) {
      bytes += BytesOf(one.spec);
    } else if (std::ranges::count(segments, one.placement.segment()) == 0) {
      segments.push_back(one.placement.segment());
      bytes += one.placement.segment_bytes();
    }
  };
  add(entry);
  for (const Slot& slot : slots_) {
    if (slot.entry && !(only_small && IsLarge(slot.entry->spec))) add(*slot.entry);
  }
  return bytes;
}

bool BufferPool::Put(Entry entry) {
  const uint64_t id = entry.placement.buffer();
  if (id > ~uint64_t{0} - wire::kBufferGeneration) return false;
  const bool is_large = IsLarge(entry.spec);
  // Scratch of i64 may be a handle, whose object must go with it.
  if (entry.spec.options.scratch && (is_large || entry.spec.type == ElementType::kI64))
    return false;
  if (is_large) entry.first = nullptr;

  const std::lock_guard lock(mutex_);
  SweepLocked();
  if (lane_.IsStuck() || BytesWith(entry, /*only_small=*/false) > lane_.page().pool_bytes.load() ||
      (!is_large && BytesWith(entry, /*only_small=*/true) > kMaxBytesWithSmall)) {
    return false;
  }
  Slot& slot = *std::ranges::min_element(slots_, {}, &Slot::age);
  const auto index = static_cast<uint64_t>(&slot - slots_.data());
  // The executor has a timer to start for a large one or scratch, and must release what this
  // replaces.
  const bool is_urgent = is_large || entry.spec.options.scratch || slot.entry.has_value();
  slot = {std::move(entry), ++puts_};
  lane_.page().pool[index].store(id);
  lane_.Tell(lane::kPool, {index, id}, is_urgent);
  return true;
}

std::optional<BufferPool::Entry> BufferPool::Take(const BufferSpec& spec) {
  if (lane_.IsStuck()) return std::nullopt;
  const std::lock_guard lock(mutex_);
  for (uint64_t index = 0; index < slots_.size(); ++index) {
    Slot& slot = slots_[index];
    if (!slot.entry || !AreAlike(slot.entry->spec, spec)) continue;
    uint64_t id = slot.entry->placement.buffer();
    if (!lane_.IsSettled(id, /*writes=*/true)) continue;
    std::optional<Entry> entry = std::exchange(slot, {}).entry;
    if (!lane_.page().pool[index].compare_exchange_strong(id, 0)) continue;
    entry->placement.set_buffer(id + wire::kBufferGeneration);
    lane_.Tell(lane::kReuse, {index, entry->placement.buffer()}, /*is_urgent=*/false);
    return entry;
  }
  return std::nullopt;
}

void BufferPool::Sweep() {
  const std::lock_guard lock(mutex_);
  SweepLocked();
}

void BufferPool::SweepLocked() {
  for (size_t index = 0; index < slots_.size(); ++index) {
    if (slots_[index].entry && lane_.page().pool[index].load() == 0) slots_[index] = {};
  }
}

}  // namespace hetd::internal
