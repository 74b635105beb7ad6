#include "scheduler/attachments.h"

#include <algorithm>

namespace hetd::scheduler {
namespace {

// Pinning takes all the pages, so a look at one corner of a huge buffer should not set it off.
constexpr int64_t kMostPinnedPerByteMoved = 64;

}  // namespace

Memory* Attachments::To(Device& device) {
  Entry& entry = EntryFor(device);
  std::call_once(entry.once, [&] {
    // Whatever the cause of a refusal, copies from unpinned pages still work.
    entry.memory = device.Attach(data_, bytes_).value_or(nullptr);
    entry.settled.store(true);
  });
  return entry.memory.get();
}

bool Attachments::ShouldPrecede(const Device& device, int64_t bytes) {
  if (bytes_ < kLeastTraffic) return false;
  Entry& entry = EntryFor(device);
  return !entry.settled.load() &&
         (entry.traffic += bytes) >= std::max(kLeastTraffic, bytes_ / kMostPinnedPerByteMoved);
}

Attachments::Entry& Attachments::EntryFor(const Device& device) {
  const std::lock_guard lock(mutex_);
  const auto found = std::ranges::find(entries_, &device, &Entry::device);
  return found != entries_.end() ? *found : entries_.emplace_front(device);
}

}  // namespace hetd::scheduler
