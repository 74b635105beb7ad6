// One accelerator's queues, and the tasks in flight on them.
//
// A task goes on a queue behind the events of the tasks in flight that it depends on. The host
// waits for few of those events: each implies the end of all that was ordered before it, so one
// wait completes a whole series.
#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <memory>
#include <mutex>
#include <optional>
#include <shared_mutex>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "base/mapping.h"
#include "scheduler/device/device.h"
#include "scheduler/graph/flight.h"

namespace hetd::scheduler {

// Thread-safe, for as many threads as the device has workers.
class Pipeline {
 public:
  // Names a flight without keeping its event alive. Whoever is given one must Complete it.
  struct Ticket {
    int queue;
    int64_t position;
  };

  // Between two waits. Nothing can overtake or cancel what has been queued, and it holds its tiles.
  static constexpr int64_t kMaxUnawaited = 512;
  static constexpr double kMaxUnawaitedSeconds = 0.1;

  explicit Pipeline(Device& device) : device_(device), lanes_(device.info().workers) {}

  // Makes a queue if there is none, and with it the device's context.
  absl::Status Open();
  // With nothing in flight: lets go of all that it has of the device.
  void Close();

  // A launch is these three calls. Begin lends the flight a queue that waits for its leads. It
  // keeps the queue even if that fails.
  absl::StatusOr<Queue*> Begin(Flight& flight);
  // Marks the end of its work, and updates its status.
  void End(Flight& flight);
  // Calls `publish` before anybody can complete the flight. Returns a ticket if that says that the
  // host needs its end, or if enough has been queued.
  std::optional<Ticket> Add(std::shared_ptr<Flight> flight,
                            absl::FunctionRef<bool(const std::shared_ptr<Flight>&)> publish);

  // Between Begin and End: see Epilogue.
  absl::StatusOr<Memory*> Temporary(Flight& flight, int64_t bytes);
  absl::Status CheckLater(Flight& flight, Memory& memory, int64_t offset, int64_t bytes,
                          Epilogue::Check check);

  bool IsBusy();
  // Whether some flight would not be completed by the tickets that have been given out.
  bool HasUnawaited();
  // For the latest such flight.
  std::optional<Ticket> AwaitLatest();
  // For the oldest flight, to get back the memory that it holds. Until the matching EndShortage,
  // Add gives a ticket for every flight.
  std::optional<Ticket> BeginShortage();
  void EndShortage();

  // Waits for the flight. Then calls `finish` for it and for all that it implies, in the order of
  // their launch, each with its final status and its tiles released. One thread at a time does so.
  void Complete(Ticket ticket, absl::FunctionRef<void(Flight&)> finish);

 private:
  struct Workspace {
    std::weak_ptr<Memory> memory;
    int64_t bytes;
  };
  struct Lane {
    // The borrower's.
    std::unique_ptr<Queue> queue;
    std::vector<Workspace> workspaces;
    // Under the lock.
    bool is_lent = false;
    Positions reach;  // Of its latest flight.
    int64_t launched = 0;
    int64_t awaited = 0;
    int64_t completed = 0;
    uint64_t last_use = 0;
    // Under `completing_`.
    double ended = 0;
  };
  // Host memory for checks, pinned so that a copy into it makes nobody wait.
  struct Page {
    Mapping bytes;
    std::unique_ptr<Memory> pin;
  };

  absl::StatusOr<std::byte*> TakeSlot();
  void Conclude(Flight& flight, bool had_company);
  // With the lock held.
  int ChooseLane(const Flights& leads) const;
  bool IsAwaited(const Flight& flight) const;
  Ticket Await(const Flight& flight);

  Device& device_;
  std::shared_mutex in_use_;  // By those who hold an event that the device must outlive.
  std::mutex completing_;

  std::mutex mutex_;
  std::vector<Lane> lanes_;
  std::deque<std::shared_ptr<Flight>> flights_;  // In the order of their launch.
  uint64_t launches_ = 0;
  int shortages_ = 0;
  struct {
    int64_t flights = 0;
    double seconds = 0;
    int64_t temporary_bytes = 0;
  } unawaited_;
  std::vector<Page> pages_;
  std::vector<std::byte*> free_slots_;
};

}  // namespace hetd::scheduler
