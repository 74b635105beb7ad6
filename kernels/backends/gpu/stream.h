// Streams and events, and how a thread waits for them. Their context must outlive them.
#pragma once

#include <memory>
#include <utility>

#include "absl/status/statusor.h"
#include "kernels/backends/gpu/context.h"
#include "scheduler/device/device.h"

namespace hetd::gpu {

class Event final : public scheduler::Event {
 public:
  static absl::StatusOr<std::unique_ptr<Event>> Create(Context& context);
  Event(const Event&) = delete;
  Event& operator=(const Event&) = delete;
  ~Event() override;

  absl::StatusOr<bool> Poll() override;
  // Polls briefly and then sleeps, where the driver's own wait would take a core from the lease.
  absl::Status Wait() override;

 private:
  friend class Stream;
  Event(Context& context, EventHandle handle) : context_(context), handle_(handle) {}

  Context& context_;
  EventHandle handle_;
};

// For one thread at a time. It never waits for the default stream.
class Stream {
 public:
  // Whenever a group of some kernel ends, the device starts one from the most urgent stream.
  enum class Priority { kUrgent, kBackground };

  static absl::StatusOr<std::unique_ptr<Stream>> Create(Context& context, Priority priority);
  Stream(const Stream&) = delete;
  Stream& operator=(const Stream&) = delete;
  ~Stream();

  StreamHandle handle() const { return handle_; }

  // Moves `event` to the end of what has been queued.
  absl::Status Record(Event& event);
  // Make later work wait, on the device: for the event, or for all that `other` holds now.
  absl::Status Await(const Event& event);
  absl::Status Follow(Stream& other);
  absl::Status Finish();

 private:
  Stream(Context& context, StreamHandle handle, std::unique_ptr<Event> end)
      : context_(context), handle_(handle), end_(std::move(end)) {}

  Context& context_;
  StreamHandle handle_;
  std::unique_ptr<Event> end_;
};

}  // namespace hetd::gpu
