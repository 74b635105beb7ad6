// The loops that tasks have offered to their device's other workers.
#pragma once

#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <mutex>
#include <vector>

#include "absl/functional/function_ref.h"
#include "scheduler/team.h"

namespace hetd::scheduler {

struct SharedLoop {
  bool HasWork() const { return next.load() < chunks && !stop.load(); }
  // Claims and runs chunks, for as long as there are any and `may_go_on` holds.
  void Work(absl::FunctionRef<bool()> may_go_on);

  const int device;
  const int workers;  // Of the device.
  const int64_t chunks;
  const Team::Body body;
  const std::atomic<bool>& stop;

  std::atomic<int> helpers = 0;
  alignas(64) std::atomic<int64_t> next = 0;
};

// Thread-safe.
class SharedLoops {
 public:
  void Offer(SharedLoop& loop);
  // Returns when no helper uses the loop any more.
  void Withdraw(SharedLoop& loop);

  // A loop of this device that has work, or null. It stays alive until Leave.
  SharedLoop* Join(int device);
  void Leave(SharedLoop& loop);
  bool HasWorkFor(int device);

 private:
  std::atomic<int> offered_ = 0;  // Spares idle workers the lock.
  std::mutex mutex_;
  std::condition_variable left_;
  std::vector<SharedLoop*> loops_;
};

}  // namespace hetd::scheduler
