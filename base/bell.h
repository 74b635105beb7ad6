// Lets one thread sleep until others have work for it. While it is awake, telling it of work costs
// a load and no system call.
#pragma once

#include <cstdint>

#include "base/futex.h"

namespace hetd {

// The sleeper says that it sleeps and then looks for work once more. A producer publishes its work
// and then rings. If all four steps are sequentially consistent, one of the two sees the other.
//
// It may lie in shared memory, and zeros are a valid one. `System` is Futex, or a model of it.
template <typename System>
class BasicBell {
 public:
  // How the owner is waiting. For kElsewhere, whoever rings must wake it by other means.
  enum Wait : uint32_t { kAwake = 0, kAsleep = 1, kElsewhere = 2 };

  // Returns when it is rung, at the timeout, at once if `has_work()`, or for no reason.
  void Sleep(auto has_work, double seconds = Futex::kForever) {
    state_.store(kAsleep);
    if (!has_work()) System::Wait(state_, kAsleep, seconds);
    state_.store(kAwake);
  }

  // The same, for an owner who blocks in `wait()`.
  void WaitElsewhere(auto has_work, auto wait) {
    state_.store(kElsewhere);
    if (!has_work()) wait();
    state_.store(kAwake);
  }

  // Returns how the owner was waiting. Of those who ring at once, only one is told that it was.
  Wait Ring() {
    if (state_.load() == kAwake) return kAwake;
    const uint32_t before = state_.exchange(kAwake);
    if (before == kAsleep) System::Wake(state_);
    return before == kAsleep || before == kElsewhere ? static_cast<Wait>(before) : kAwake;
  }

  bool is_awake() const { return state_.load() == kAwake; }

 private:
  typename System::Word state_{};
};

using Bell = BasicBell<Futex>;

}  // namespace hetd
