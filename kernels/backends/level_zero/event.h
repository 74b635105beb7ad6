// Events that the host can see, and the pools that Level Zero makes them in.
#pragma once

#include <cstdint>
#include <memory>
#include <mutex>
#include <vector>

#include "kernels/backends/level_zero/driver.h"
#include "scheduler/device/device.h"

namespace hetd::level_zero {

class Event;

// Thread-safe. It grows as needed, and must outlive its events.
class EventPool {
 public:
  EventPool(Driver& driver, ze_device_handle_t device) : driver_(driver), device_(device) {}

  // Not signalled. It must be kept for as long as a command list may signal or await it.
  absl::StatusOr<std::shared_ptr<Event>> Take();

 private:
  friend class Event;
  absl::Status AddEvent();  // Requires mutex_.
  void Return(ze_event_handle_t event);

  Driver& driver_;
  ze_device_handle_t device_;

  std::mutex mutex_;
  std::vector<Owned<ze_event_pool_handle_t>> pools_;
  std::vector<Owned<ze_event_handle_t>> events_;
  std::vector<ze_event_handle_t> idle_;
};

class Event final : public scheduler::Event {
 public:
  Event(EventPool& pool, ze_event_handle_t handle) : pool_(pool), handle_(handle) {}
  ~Event() override { pool_.Return(handle_); }

  absl::StatusOr<bool> Poll() override;
  // Polls briefly, and then sleeps between polls. The driver's own wait spins, which would take a
  // core from the lease, and Level Zero has none that sleeps.
  absl::Status Wait() override;
  ze_event_handle_t handle() const { return handle_; }

 private:
  EventPool& pool_;
  ze_event_handle_t handle_;
};

}  // namespace hetd::level_zero
