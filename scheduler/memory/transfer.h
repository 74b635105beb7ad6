// One copy of a rectangle of a buffer between two replicas, or a replica and the host. Coherence
// decides on it under its lock, and starts it after letting go. Meanwhile others may wait for it.
#pragma once

#include <atomic>
#include <condition_variable>
#include <memory>
#include <mutex>

#include "absl/container/inlined_vector.h"
#include "absl/status/statusor.h"
#include "scheduler/device/device.h"
#include "scheduler/memory/buffer.h"

namespace hetd::scheduler {

struct Replica;

// A queue on which any thread may start copies. It is made at the first.
struct SharedQueue {
  std::mutex mutex;
  std::unique_ptr<Queue> queue;
};

// Thread-safe. The buffer and both ends must live until it has been seen to end.
class Transfer final : public Event {
 public:
  // Where it runs: on `own`, which is the caller's queue on `device`, or else on `shared`.
  struct Route {
    Device& device;
    Queue* own;
    SharedQueue& shared;
    Device* peer = nullptr;  // That it comes from, if that is another device.
  };

  // A null end is the host.
  Transfer(Buffer& buffer, const Rect& part, Replica* from, Replica* to)
      : buffer_(buffer), part_(part), from_(from), to_(to) {}

  // Only until it has ended.
  Replica* from() const { return from_; }
  Replica* to() const { return to_; }
  int64_t bytes() const { return part_.size() * SizeOf(buffer_.type()); }

  // Before Start, by whoever made it: takes in these elements too, if they continue its columns.
  bool Extend(const Buffer& buffer, const Rect& part, const Replica* from, const Replica* to) {
    if (&buffer != &buffer_ || from != from_ || to != to_ || part.col != part_.col ||
        part.cols != part_.cols || part.row != part_.end_row()) {
      return false;
    }
    part_.rows += part.rows;
    return true;
  }
  // Once, by whoever made it. A failure ends it. Returns whether it had to pin pages.
  bool Start(const Route& route);

  // What Poll and Wait have seen. These two call no driver, and one that has ended holds no event.
  bool has_ended() const { return state_.load() != State::kUnderWay; }
  bool has_failed() const { return state_.load() == State::kFailed; }

  absl::StatusOr<bool> Poll() override;
  absl::Status Wait() override;
  // The device's own event, once it has been started. Null if it has arrived.
  absl::StatusOr<std::shared_ptr<Event>> event();

 private:
  enum class State : uint8_t { kUnderWay, kArrived, kFailed };

  absl::Status Enqueue(const Route& route, Queue& queue, const Rect& part) const;
  Rect FirstPiece(const Rect& rest) const;
  absl::Status End(absl::Status status);

  Buffer& buffer_;
  Rect part_;
  Replica* const from_;
  Replica* const to_;

  std::atomic<State> state_ = State::kUnderWay;
  std::mutex mutex_;
  std::condition_variable started_;
  std::shared_ptr<Event> event_;
  absl::Status status_;
};

using Transfers = absl::InlinedVector<std::shared_ptr<Transfer>, 4>;

// The latest first: a queue runs in order, so the others have then ended too.
absl::Status WaitForAll(const Transfers& transfers);

}  // namespace hetd::scheduler
