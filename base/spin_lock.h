// A one-byte lock for sections of a few dozen instructions.
#pragma once

#include <atomic>
#include <thread>

namespace hetd {

// Meets Lockable.
class SpinLock {
 public:
  void lock() {
    while (locked_.exchange(true, std::memory_order_acquire)) {
      // The holder may have been descheduled, since other processes share the cores.
      for (int spins = 0; locked_.load(std::memory_order_relaxed); ++spins) {
        if (spins > kSpinsBeforeYielding) std::this_thread::yield();
      }
    }
  }
  bool try_lock() { return !locked_.exchange(true, std::memory_order_acquire); }
  void unlock() { locked_.store(false, std::memory_order_release); }

 private:
  static constexpr int kSpinsBeforeYielding = 1000;
  std::atomic<bool> locked_ = false;
};

}  // namespace hetd
