#include "server/executor/watchdog.h"

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "proto/wire.h"

namespace hetd::executor {
namespace {

constexpr std::chrono::seconds kGrace(1);
// The clock's nanoseconds would overflow at three centuries.
constexpr double kLongestTimeout = 1e9;

}  // namespace

void Watchdog::Watch(scheduler::RunId run, double seconds) {
  std::call_once(started_, [this] { std::thread(&Watchdog::Patrol, this).detach(); });
  const std::chrono::duration<double> timeout(std::min(seconds, kLongestTimeout));
  const Clock::time_point time = Clock::now() + duration_cast<Clock::duration>(timeout);
  const std::lock_guard lock(mutex_);
  alarms_[run] = {time, seconds};
  if (time < wakes_at_) sooner_.notify_one();
}

void Watchdog::Forget(scheduler::RunId run) {
  const std::lock_guard lock(mutex_);
  alarms_.erase(run);
}

void Watchdog::Patrol() {
  for (;;) {
    std::vector<std::pair<scheduler::RunId, Alarm>> due;
    std::unique_lock lock(mutex_);
    const Clock::time_point now = Clock::now();
    wakes_at_ = Clock::time_point::max();
    for (auto& [run, alarm] : alarms_) {
      if (alarm.time <= now)
        due.emplace_back(run, std::exchange(alarm, {now + kGrace, alarm.seconds, true}));
      wakes_at_ = std::min(wakes_at_, alarm.time);
    }
    if (due.empty()) sooner_.wait_until(lock, wakes_at_);
    lock.unlock();
    for (const auto& [run, alarm] : due) Sound(run, alarm);
  }
}

void Watchdog::Sound(scheduler::RunId run, const Alarm& alarm) {
  const std::string running = user_code_.Of(run);
  const std::string timeout = absl::StrCat("timeout of ", alarm.seconds, " s");
  if (!alarm.has_cancelled) {
    const std::string where = running.empty() ? "" : " while running " + wire::Quoted(running);
    runtime_.Cancel(run, absl::CancelledError(absl::StrCat("the run passed its ", timeout, where)));
  } else if (!running.empty()) {
    outbox_.GiveUp(absl::AbortedError(
        absl::StrCat(wire::Quoted(running), " is still running past its run's ", timeout)));
  }
}

}  // namespace hetd::executor
