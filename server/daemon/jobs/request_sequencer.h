// Puts one job's requests in sequence, whichever connections they come by, carries each out once,
// and gets each answer to whoever is waiting for it.
#pragma once

#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <deque>
#include <memory>
#include <mutex>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/inlined_vector.h"
#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "hetd/v1/hetd.pb.h"

namespace hetd::daemon {

// A call or a stream. It may block, and is called with no lock held.
class Recipient {
 public:
  virtual ~Recipient() = default;
  virtual void Deliver(const v1::Response& response) = 0;
  // Only subscribers are told this: a response that answers no request.
  virtual void Notify(const v1::Response& /*notice*/) {}
  virtual void JobEnded(const absl::Status& cause) = 0;
  // Only for the thread that has entered a request with it.
  virtual bool HasGone() { return false; }
  // From any thread, without blocking: makes a call that is blocked return.
  virtual void AbortWrite() {}
};

struct SequencerLimits {
  std::chrono::milliseconds wait_for_turn{10'000};
  size_t answers_kept = 1024;
  size_t bytes_kept = 64 << 20;
  size_t output_kept = 1 << 20;
};

// Thread-safe. It holds recipients weakly: an answer to one that has gone waits for a repeat.
class RequestSequencer {
 public:
  explicit RequestSequencer(const SequencerLimits& limits = {}) : limits_(limits) {}

  // Waits for the request's turn and calls `execute`, unless the number has been seen before.
  // Either way `recipient` gets the answer, or JobEnded, unless this returns an error.
  absl::Status Enter(uint64_t sequence, const std::shared_ptr<Recipient>& recipient,
                     absl::FunctionRef<void()> execute);

  // An answer to no open request is dropped.
  void Answer(v1::Response response);

  // `recipient` is to hear of the job's end even with no request open.
  void Subscribe(const std::shared_ptr<Recipient>& recipient);

  // Goes to the subscribers. If there is none, it goes with the next answer.
  void Print(v1::Output output);

  // Gives the subscribers a response to a request that did not come this way.
  void Relay(const v1::Response& response);

  // The requests that have no answer yet, and the bytes of the answers and output that it keeps.
  int64_t open_requests();
  int64_t bytes_kept();

  // Calls AbortWrite on the subscribers.
  void AbortWrites();

  // Ends every open request, and refuses all later ones, with `cause`.
  void Close(const absl::Status& cause);

 private:
  using Recipients = absl::InlinedVector<std::weak_ptr<Recipient>, 1>;
  struct Kept {
    std::shared_ptr<const v1::Response> response;
    size_t bytes;
  };

  absl::Status Repeat(uint64_t sequence, const std::shared_ptr<Recipient>& recipient,
                      std::unique_lock<std::mutex>& lock);

  const SequencerLimits limits_;
  std::mutex mutex_;
  std::condition_variable turn_;
  uint64_t entered_ = 0;
  uint64_t executed_ = 0;  // One behind `entered_` during `execute`.
  absl::Status closed_;
  absl::flat_hash_map<uint64_t, Recipients> open_;
  Recipients subscribers_;
  std::deque<Kept> kept_;  // Oldest first.
  size_t kept_bytes_ = 0;
  google::protobuf::RepeatedPtrField<v1::Output> unheard_;
  size_t unheard_bytes_ = 0;
};

}  // namespace hetd::daemon
