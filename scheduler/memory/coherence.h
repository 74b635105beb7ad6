// Keeps track of where each element has a valid copy, and moves only what a task lacks.
#pragma once

#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <functional>
#include <list>
#include <memory>
#include <mutex>
#include <optional>
#include <utility>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "scheduler/device/device.h"
#include "scheduler/memory/placed_tile.h"
#include "scheduler/memory/residency.h"
#include "scheduler/memory/tile.h"

namespace hetd::scheduler {

class Trace;

// Thread-safe, given what the graph guarantees: while a task writes an element, no other uses it.
// Transfers may outlive the task that began them, so whoever writes an element waits for those too.
//
// Its lock guards the records alone. No driver is called while that is held: not to copy, pin,
// allocate or free, nor to look at an event.
class Coherence {
 public:
  using Operands = absl::Span<const Operand>;

  // A task's hold on its tiles. Replicas are not evicted while it lasts.
  class Hold {
   public:
    // `trace`, if not null, is told of the transfers that are made for it.
    Hold(Coherence& coherence, Trace* trace) : coherence_(coherence), trace_(trace) {}
    Hold(const Hold&) = delete;
    Hold& operator=(const Hold&) = delete;
    ~Hold();

    // Lets Acquire leave the device's own transfers for the task's queue to wait for.
    void QueueBehindTransfers() { may_queue_ = true; }
    // Those that it has left. The task has failed if one of them does.
    const Transfers& queued_behind() const { return queued_behind_; }
    // When only other holds stand in Acquire's way, it calls this with the means to wait for one to
    // end. Tasks that nobody is waiting for keep theirs for ever.
    using Shortage = std::function<void(absl::FunctionRef<void()> wait)>;
    void OnShortage(Shortage shortage) { on_shortage_ = std::move(shortage); }

    absl::Span<const PlacedTile> tiles() const { return tiles_; }
    int64_t bytes_copied() const { return bytes_copied_; }
    // The two spaces that all those bytes went between, if there are such and Acquire's time was
    // that of the link.
    const std::optional<std::pair<int, int>>& only_link() const { return only_link_; }

   private:
    friend class Coherence;
    Replica* replica(size_t operand) const {
      return replicas_.empty() ? nullptr : replicas_[operand];
    }

    Coherence& coherence_;
    Trace* trace_;
    absl::InlinedVector<PlacedTile, 3> tiles_;
    // One for each operand, null where the device works on the host's pages, and then the ends of
    // `queued_behind_`; or none at all.
    absl::InlinedVector<Replica*, 3> replicas_;
    int64_t bytes_copied_ = 0;
    std::optional<std::pair<int, int>> only_link_;
    bool may_queue_ = false;
    Transfers queued_behind_;
    std::vector<std::shared_ptr<Event>> awaited_events_;  // Theirs, which the queue names.
    Shortage on_shortage_;
  };

  // What stands between a task and its tiles.
  struct Obstacles {
    bool empty() const { return transfers.empty() && !lacks_room; }

    Transfers transfers;
    bool lacks_room = false;  // Until another hold on the device ends.
  };

  // Where some of what a task reads is valid, or on its way to be.
  struct Presence {
    size_t operand;
    int64_t bytes;
    bool on_host;
    DeviceSet devices;
  };
  using Presences = absl::InlinedVector<Presence, 4>;

  // The devices must outlive this, and this every buffer that it has served.
  explicit Coherence(absl::Span<Device* const> devices);

  // Blocks until the operands that are read are current in `space`, and makes it the sole holder of
  // those that are written. `queue` is the caller's own on that device, and null for the host.
  // Tasks that the caller depends on may still be running there, if the queue waits for them.
  //
  // A device in kInPlace mode shares the host's copy of each buffer that it can attach, and gets
  // replicas of the others.
  absl::Status Acquire(Operands operands, int space, Queue* queue, Hold& hold);
  // The same without waiting. Unless the result is empty, call it again when that has passed.
  absl::StatusOr<Obstacles> TryAcquire(Operands operands, int space, Queue* queue, Hold& hold);

  struct Prefetched {
    int64_t bytes;  // On their way.
    bool had_room;
  };
  // Starts bringing what a task will read, as far as that needs no waiting and evicts nothing that
  // is needed sooner. The task must be ready and not have started.
  Prefetched Prefetch(Operands operands, uint64_t serial, int space, Trace* trace);

  Presences Locate(Operands operands);
  // Whether all that is read has arrived in the space.
  bool IsReady(Operands operands, int space);
  static bool IsReplicated(const Operand& operand);
  // What Acquire gives on the host for a tile that is not replicated.
  static PlacedTile PlaceOnHost(const Tile& tile);

  // Tells eviction of a task to come, and that it has ended. Serials must not fall.
  void Expect(Operands operands, uint64_t serial);
  void Forget(Operands operands, uint64_t serial);

  // The most that replicas may take on the device.
  int64_t capacity(int device) const { return spaces_[device].capacity.load(); }
  // It takes the place of any earlier limit. Replicas beyond it go when room is next needed.
  void LimitCapacity(int device, int64_t bytes);
  // Evicts what no task holds until replicas take at most `bytes`, and waits for the write-backs.
  void Shed(int device, int64_t bytes);
  // With no task unfinished: lets go of all that it has of the accelerators, for `buffers`, which
  // must be all that it has served. False if a tile could not be brought back.
  bool Vacate(absl::Span<Buffer* const> buffers);

  struct MemoryUse {
    int64_t bytes;
    int64_t refusals;  // By the driver, so far.
  };
  MemoryUse UseOf(int device);

 private:
  friend struct Residency;

  struct Space {
    Device* device = nullptr;
    DeviceSet reaches = 0;  // Itself and its peers.
    // Apart from the tasks' queues, so that copies wait for no kernel.
    SharedQueue uploads;
    SharedQueue downloads;
    std::list<Replica*> by_age;  // Least recently used first.
    std::atomic<int64_t> capacity = 0;
    int64_t bytes = 0;
    int pins = 0;
    int64_t refusals = 0;
    uint64_t releases = 0;  // Of holds, so far.
    // One thread at a time makes and evicts replicas. It lets go of the lock to call the driver.
    bool is_changing = false;
  };

  // One attempt to get a task its tiles.
  struct Request {
    Operands operands;
    int space;
    Queue* queue;
    Hold& hold;
    std::optional<uint64_t> prefetch_for;  // The task's serial.
    Obstacles obstacles;
    bool was_refused = false;  // By the driver: others have the memory.
    uint64_t releases = 0;     // The space's, when it lacked room.
    Transfers planned;         // To start once the lock has been let go.
    Transfers queued;          // For the task's queue to wait for.
    std::unique_lock<std::mutex> lock;
  };

  Residency& ResidencyOf(Buffer& buffer);
  // The buffer's host pages as a kernel in `space` takes them, or null unless it works in place.
  // The first call for a buffer and a device is slow, and must not hold the lock.
  Memory* InPlace(Buffer& buffer, int space) const;

  // Moving data: coherence.cc. These four take the lock or do without it.
  absl::Status Attempt(Request& request);
  void WaitForRoom(const Request& request);
  // Looks whether the transfers of these tiles have arrived.
  void Refresh(Operands operands);
  void StartPlanned(Request& request);
  // The rest need it.
  absl::Status Plan(Request& request, bool needs_replicas);
  void Fetch(Request& request);
  static void WaitFor(const std::shared_ptr<Transfer>& transfer, Request& request);
  void Approach(Buffer& buffer, const Rect& part, Copies& copies, Replica* target,
                Request& request) const;
  const Copy& NearestCopy(const Copies& copies, const Replica* target) const;
  bool Reaches(const Replica& to, const Replica& from) const {
    return Has(spaces_[to.device].reaches, from.device);
  }
  // Adds the new copy, and returns its arrival.
  static std::shared_ptr<Transfer> PlanTransfer(Buffer& buffer, const Rect& part, Copies& copies,
                                                Replica* from, Replica* to, Request& request);

  // Finding room: replicas.cc. Each may give up, and add to the obstacles. All but Unpin may let go
  // of the request's lock for a while.
  absl::Status PinAll(Request& request);
  absl::Status MakeRoomAndPin(Request& request);
  absl::Status Pin(const Tile& tile, Request& request);
  void Unpin(Hold& hold);
  absl::StatusOr<std::unique_ptr<Memory>> Allocate(int64_t bytes, Request& request);
  void Evict(Replica& replica, Request& request);
  absl::Status Change(Request& request, absl::FunctionRef<absl::Status()> change);

  std::mutex mutex_;
  std::condition_variable released_;  // A hold, or a turn to change a space.
  std::vector<Space> spaces_;
};

}  // namespace hetd::scheduler
