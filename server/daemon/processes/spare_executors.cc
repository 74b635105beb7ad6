#include "server/daemon/processes/spare_executors.h"

#include <algorithm>
#include <utility>

namespace hetd::daemon {
namespace {

constexpr std::chrono::milliseconds kDelay(100);
constexpr std::chrono::minutes kLifetime(10);

}  // namespace

SpareExecutors::SpareExecutors(int most, std::function<Started(uid_t)> start)
    : most_(most), start_(std::move(start)), thread_(&SpareExecutors::Run, this) {}

SpareExecutors::~SpareExecutors() {
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
  }
  changed_.notify_all();
  thread_.join();
}

SpareExecutors::Started SpareExecutors::Take(uid_t user) {
  std::unique_ptr<ExecutorProcess> spare;
  if (std::unique_lock lock(mutex_); places_.contains(user) || places_.size() < most_) {
    // One that is on its way will be ready before a new one would.
    changed_.wait(lock, [&] { return !places_[user].is_starting; });
    spare = std::exchange(places_[user], {.due = Clock::now() + kDelay}).spare;
    changed_.notify_all();
  }
  if (spare != nullptr && spare->IsFit()) return spare;
  return start_(user);
}

void SpareExecutors::Hasten(uid_t user) {
  const std::lock_guard lock(mutex_);
  const auto place = places_.find(user);
  if (place == places_.end() || place->second.spare != nullptr) return;
  place->second.due = Clock::now();
  changed_.notify_all();
}

void SpareExecutors::Run() {
  std::unique_lock lock(mutex_);
  while (!stopping_) {
    const auto next =
        std::ranges::min_element(places_, {}, [](const auto& entry) { return entry.second.due; });
    if (next == places_.end()) {
      changed_.wait(lock);
    } else if (const Clock::time_point due = next->second.due; due > Clock::now()) {
      changed_.wait_until(lock, due);
    } else if (next->second.spare != nullptr) {
      places_.erase(next);
    } else {
      next->second.is_starting = true;
      lock.unlock();
      Started started = start_(next->first);
      lock.lock();
      // The user's next job meets any failure again, and reports it.
      if (started.ok()) {
        next->second = {*std::move(started), Clock::now() + kLifetime};
      } else {
        places_.erase(next);
      }
      changed_.notify_all();
    }
  }
}

}  // namespace hetd::daemon
