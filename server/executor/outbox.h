// The executor's messages to the daemon.
#pragma once

#include <condition_variable>
#include <cstddef>
#include <mutex>
#include <string>
#include <thread>

#include "absl/status/status.h"
#include "hetd/internal/executor.pb.h"
#include "server/executor/lane_outbox.h"

namespace hetd::executor {

// Thread-safe. A message goes out on the caller's thread if the socket has room. If not, it waits
// here: a client that is slow to read must not hold up the workers.
class Outbox {
 public:
  explicit Outbox(int socket);
  Outbox(const Outbox&) = delete;
  Outbox& operator=(const Outbox&) = delete;
  // Waits for what is left to go, or for the daemon to hang up.
  ~Outbox();

  // Before the first request. `lane` must outlive its last use.
  void AttachLane(LaneOutbox& lane) { lane_ = &lane; }
  LaneOutbox* lane() const { return lane_; }

  void Send(const internal::FromExecutor& message);
  // By the way that its request came.
  void Respond(v1::Response response);
  // Through the daemon, whichever way that was.
  void Relay(v1::Response response);
  // Has the daemon end the job, and this process with it.
  void GiveUp(const absl::Status& cause);

 private:
  void SendWhatFits();
  void Flush();

  const int socket_;
  LaneOutbox* lane_ = nullptr;
  std::mutex mutex_;
  std::condition_variable clogged_;
  std::string waiting_;
  size_t sent_ = 0;  // Of `waiting_`.
  bool closing_ = false;
  std::thread flusher_;
};

}  // namespace hetd::executor
