// Starts threads on behalf of threads that are pinned. A new thread inherits its maker's core, and
// would wait there behind a worker that computes before it could move to its own.
#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>
#include <thread>

namespace hetd::scheduler {

// Thread-safe.
class ThreadStarter {
 public:
  // New threads begin with the affinity of the thread that calls this.
  ThreadStarter() : starter_(&ThreadStarter::Serve, this) {}
  ThreadStarter(const ThreadStarter&) = delete;
  ThreadStarter& operator=(const ThreadStarter&) = delete;
  ~ThreadStarter() { Join(); }

  // Returns at once. While the system refuses a thread, it is tried again and again.
  void Start(std::function<void()> body);
  // Waits for the threads that have started, and starts no more. One thread at a time calls it.
  void Join();

 private:
  void Serve();

  std::mutex mutex_;
  std::condition_variable asked_;
  std::deque<std::function<void()>> requests_;
  bool is_joining_ = false;
  std::thread starter_;
};

}  // namespace hetd::scheduler
