// Keeps track of where each element has a valid copy, and moves only what a task lacks.
#pragma once

#include <condition_variable>
#include <cstdint>
#include <list>
#include <memory>
#include <mutex>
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
    Coherence& coherence_;
    absl::InlinedVector<PlacedTile, 3> tiles_;
    absl::InlinedVector<Replica*, 3> replicas_;  // One for each operand; none on the host.
    int64_t bytes_copied_ = 0;
  };

  // The devices must outlive this, and this every buffer that it has served.
  explicit Coherence(absl::Span<Device* const> devices);

  // Blocks until the operands that are read are current in `space`, and makes it the sole holder of
  // those that are written. `queue` is the caller's own on that device, and null for the host.
  absl::Status Acquire(absl::Span<const Operand> operands, int space, Queue* queue, Hold& hold);

  // The space that a task had best run in: the one with the current value of what it updates.
  int HomeOf(absl::Span<const Operand> operands);

 private:
  friend struct Residency;
  using Events = absl::InlinedVector<std::shared_ptr<Event>, 4>;

  struct Space {
    Device* device;
    std::unique_ptr<Queue> downloads;
    std::list<Replica*> by_age;  // Least recently used first.
    int64_t bytes = 0;
    int pins = 0;
  };

  Residency& ResidencyOf(Buffer& buffer);

  // Finding room: replicas.cc.
  absl::Status PinAll(absl::Span<const Operand> operands, int space, Hold& hold,
                      std::unique_lock<std::mutex>& lock);
  absl::Status Pin(const Tile& tile, int space, Hold& hold);
  void Unpin(Hold& hold);
  absl::StatusOr<std::unique_ptr<Memory>> Allocate(int space, int64_t bytes, Hold& hold);
  absl::Status Evict(Replica& replica, Hold& hold);
  void Unlist(const Replica& replica);

  // Moving data: coherence.cc.
  absl::Status Approach(const Buffer& buffer, const Rect& part, Copies& copies, Replica* target,
                        Queue* queue, Hold& hold, Events& pending);
  absl::StatusOr<std::shared_ptr<Event>> Transfer(const Buffer& buffer, const Rect& part,
                                                  Replica* from, Replica* to, Queue* queue,
                                                  Hold& hold);

  std::mutex mutex_;
  std::condition_variable unpinned_;
  std::vector<Space> spaces_;
};

}  // namespace hetd::scheduler
