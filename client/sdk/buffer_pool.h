// The buffers that a job with a lane has freed, and can have again with no word to the daemon.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>

#include "client/sdk/lane_transport.h"
#include "hetd/buffer.h"
#include "hetd/v1/hetd.pb.h"

namespace hetd::internal {

// Thread-safe. The executor may release any of them at any time, and then empties its slot.
class BufferPool {
 public:
  struct Entry {
    BufferSpec spec;  // With its stride set.
    v1::Placement placement;
    // A large buffer is not kept mapped, since its pages would then outlive their release.
    std::shared_ptr<std::byte> first;
  };

  explicit BufferPool(LaneTransport& lane) : lane_(lane) {}

  // A sixteenth of the memory that the job may have.
  int64_t max_bytes() const { return static_cast<int64_t>(lane_.page().pool_bytes.load()); }

  // Frees the buffer, unless it returns false: for lack of room, or for scratch that is large.
  bool Put(Entry entry);
  // One with that spec that no run uses any more, under a new id. Unless it is scratch, it still
  // has its old contents.
  std::optional<Entry> Take(const BufferSpec& spec);
  // Lets go of those that the executor has released.
  void Sweep();

 private:
  struct Slot {
    std::optional<Entry> entry;
    uint64_t age = 0;  // When it was filled.
  };

  void SweepLocked();
  uint64_t BytesWith(const Entry& entry, bool only_small) const;

  LaneTransport& lane_;
  std::mutex mutex_;
  std::array<Slot, lane::kPoolSlots> slots_;
  uint64_t puts_ = 0;
};

// From its first element to its last.
int64_t BytesOf(const BufferSpec& spec);

}  // namespace hetd::internal
