// The executor's messages to the daemon.
#pragma once

#include <condition_variable>
#include <cstddef>
#include <mutex>
#include <string>
#include <thread>

#include "absl/status/status.h"
#include "hetd/internal/executor.pb.h"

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

  void Send(const internal::FromExecutor& message);
  void Respond(v1::Response response);
  // Has the daemon end the job, and this process with it.
  void GiveUp(const absl::Status& cause);

 private:
  void SendWhatFits();
  void Flush();

  const int socket_;
  std::mutex mutex_;
  std::condition_variable clogged_;
  std::string waiting_;
  size_t sent_ = 0;  // Of `waiting_`.
  bool closing_ = false;
  std::thread flusher_;
};

}  // namespace hetd::executor
