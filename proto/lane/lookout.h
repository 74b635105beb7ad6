// Who notices a client's requests. While one of the executor's workers has nothing else to do, it
// takes the post of lookout and polls the ring, and the client need wake nobody. While the post is
// vacant, the client wakes the executor's standby thread.
#pragma once

#include <cstdint>

#include "base/bell.h"

namespace hetd::lane {

// The client publishes a request and then reads the post. A lookout leaves the post and then looks
// for requests. So one of the two rings the standby. All steps are sequentially consistent.
//
// Zeros are a valid one. `System` is Futex, or a model of it.
template <typename System>
class BasicLookout {
 public:
  // Any other value is a worker's badge.
  static constexpr uint32_t kVacant = 0;
  // Nobody polls, but a worker is about to.
  static constexpr uint32_t kPromised = ~uint32_t{0};

  uint32_t holder() const { return post_.load(); }

  // The client's, after it has published a request. It may wake a sleeping worker in place of the
  // standby.
  void Announce(BasicBell<System>* worker = nullptr) {
    if (holder() != kVacant) return;
    if (worker == nullptr || worker->Ring() != BasicBell<System>::kAsleep) standby_.Ring();
  }

  // A worker's. Take returns whether it has the post.
  bool Take(uint32_t badge) {
    uint32_t before = holder();
    return before == badge || ((before == kVacant || before == kPromised) &&
                               post_.compare_exchange_strong(before, badge));
  }
  void Leave(uint32_t badge, auto has_request) {
    if (holder() != badge || !post_.compare_exchange_strong(badge, kVacant)) return;
    PassOn(has_request);
  }
  // Before it turns to anything else, since it may have been woken for a request.
  void PassOn(auto has_request) {
    if (has_request()) Announce();
  }

  // For a reader who leaves a request to the workers, and a lookout who will be back soon. The
  // standby must keep a timer until the post has changed hands.
  void Promise(uint32_t holder = kVacant) { post_.compare_exchange_strong(holder, kPromised); }

  // For a client that cannot wait for a promise to be kept.
  void Insist() {
    Leave(kPromised, [] { return true; });
  }

  // The standby's. It dismisses a holder who has been away for too long, and then looks for
  // requests itself. `is_called` tells of whatever else the standby is rung for.
  void Dismiss() { post_.store(kVacant); }
  void Sleep(auto has_request, auto is_called, double seconds) {
    standby_.Sleep([&] { return is_called() || (holder() == kVacant && has_request()); }, seconds);
  }
  void CallStandby() { standby_.Ring(); }

 private:
  typename System::Word post_{};
  BasicBell<System> standby_;
};

// Whether the standby keeps time. It must while the post is held, and must not while the job is
// idle. A thread notes its activity and then looks whether the clock has stopped. The standby stops
// it and then looks for activity. It lies in the executor's own memory.
template <typename System>
class BasicStandbyClock {
 public:
  explicit BasicStandbyClock(BasicLookout<System>& lookout) : lookout_(lookout) {}

  // From any thread: after it has taken or promised the post, and for each request.
  void NoteActivity() {
    if (is_active_.load() != 0) return;
    is_active_.store(1);
    if (is_running_.load() == 0) lookout_.CallStandby();
  }

  // The rest is the standby's.
  bool IsCalled() const { return is_running_.load() == 0 && is_active_.load() != 0; }
  bool StartIfCalled() {
    if (!IsCalled()) return false;
    is_running_.store(1);
    is_active_.store(0);
    return true;
  }
  // At a tick: whether there has been any since the last.
  bool TakeActivity() { return is_active_.exchange(0) != 0; }
  void Stop() {
    is_running_.store(0);
    lookout_.Dismiss();
  }

 private:
  BasicLookout<System>& lookout_;
  typename System::Word is_active_{};
  typename System::Word is_running_{};
};

using Lookout = BasicLookout<Futex>;
using StandbyClock = BasicStandbyClock<Futex>;

}  // namespace hetd::lane
