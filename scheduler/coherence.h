// Keeps track of where each element has a valid copy, and moves only what a task lacks.
#pragma once

#include <condition_variable>
#include <cstdint>
#include <list>
#include <memory>
#include <mutex>
#include <utility>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "scheduler/device.h"
#include "scheduler/launch.h"
#include "scheduler/residency.h"
#include "scheduler/tile.h"

namespace hetd::scheduler {

// Thread-safe, given what the graph guarantees: while a task writes an element, no other uses it.
class Coherence {
 public:
  // The memory space that the client and every host device share. Others go by their device.
  static constexpr int kHost = -1;

  // A task's hold on its tiles. Replicas are not evicted while it lasts.
  class Hold {
   public:
    explicit Hold(Coherence& coherence) : coherence_(coherence) {}
    Hold(const Hold&) = delete;
    Hold& operator=(const Hold&) = delete;
    ~Hold();

    absl::Span<const PlacedTile> tiles() const { return tiles_; }
    int64_t bytes_copied() const { return bytes_copied_; }

   private:
    friend class Coherence;
    Replica* replica(size_t operand) const {
      return replicas_.empty() ? nullptr : replicas_[operand];
    }

    Coherence& coherence_;
    absl::InlinedVector<PlacedTile, 3> tiles_;
    // One for each operand, null where the device works on the host's pages; or none at all.
    absl::InlinedVector<Replica*, 3> replicas_;
    int64_t bytes_copied_ = 0;
  };

  // The devices must outlive this, and this every buffer that it has served.
  explicit Coherence(absl::Span<Device* const> devices);

  // Blocks until the operands that are read are current in `space`, and makes it the sole holder of
  // those that are written. `queue` is the caller's own on that device, and null for the host.
  //
  // A device in kInPlace mode shares the host's copy of each buffer that it can attach, and gets
  // replicas of the others.
  absl::Status Acquire(absl::Span<const Operand> operands, int space, Queue* queue, Hold& hold);

  // The space that a task had best run in: the one with the current value of what it updates. What
  // was written in place is the host's, and whichever device shares that may take the task.
  int HomeOf(absl::Span<const Operand> operands);

 private:
  friend struct Residency;

  // What a round of Acquire has to see to with the lock released.
  struct Pending {
    absl::InlinedVector<std::shared_ptr<Event>, 4> transfers;
    absl::InlinedVector<std::pair<Buffer*, Device*>, 1> attachments;
  };

  struct Space {
    Device* device;
    std::unique_ptr<Queue> downloads;
    std::list<Replica*> by_age;  // Least recently used first.
    int64_t bytes = 0;
    int pins = 0;
  };

  static bool IsReplicated(const Operand& operand);
  Residency& ResidencyOf(Buffer& buffer);
  // The buffer's host pages as a kernel in `space` takes them, or null unless it works in place.
  // The first call for a buffer and a device is slow, and must not hold the lock.
  Memory* InPlace(Buffer& buffer, int space) const;

  // Finding room: replicas.cc.
  absl::Status PinAll(absl::Span<const Operand> operands, int space, Hold& hold,
                      std::unique_lock<std::mutex>& lock);
  absl::Status Pin(const Tile& tile, int space, Hold& hold);
  void Unpin(Hold& hold);
  absl::StatusOr<std::unique_ptr<Memory>> Allocate(int space, int64_t bytes, Hold& hold);
  absl::Status Evict(Replica& replica, Hold& hold);
  void Unlist(const Replica& replica);

  // Moving data: coherence.cc.
  absl::Status Fetch(absl::Span<const Operand> operands, Queue* queue, Hold& hold,
                     std::unique_lock<std::mutex>& lock);
  absl::Status Approach(Buffer& buffer, const Rect& part, Copies& copies, Replica* target,
                        Queue* queue, Hold& hold, Pending& pending);
  absl::StatusOr<std::shared_ptr<Event>> Transfer(const Buffer& buffer, const Rect& part,
                                                  Replica* from, Replica* to, Queue* queue,
                                                  Hold& hold);

  std::mutex mutex_;
  std::condition_variable unpinned_;
  std::vector<Space> spaces_;
};

}  // namespace hetd::scheduler
