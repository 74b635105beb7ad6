#include "scheduler/shared_loops.h"

#include <algorithm>
#include <chrono>

namespace hetd::scheduler {
namespace {

using Clock = std::chrono::steady_clock;

// Claims grow until one lasts this long: then claiming costs nothing and memory is read in long
// runs, yet a lease or a cancellation takes effect promptly.
constexpr std::chrono::microseconds kClaimTime(200);

// The last claims are small, so helpers are mostly about to finish.
constexpr std::chrono::microseconds kSpinForHelpers(50);

}  // namespace

void SharedLoop::Work(absl::FunctionRef<bool()> may_go_on) {
  Clock::time_point before = Clock::now();
  for (int64_t wanted = 1; !stop.load() && may_go_on();) {
    // Claims shrink towards the end, so that the workers finish together.
    const int64_t left = chunks - next.load(std::memory_order_relaxed);
    const int64_t count = std::clamp<int64_t>(left / (2 * workers), 1, wanted);
    const int64_t first = next.fetch_add(count);
    if (first >= chunks) return;
    body(first, std::min(first + count, chunks));

    const Clock::time_point now = Clock::now();
    wanted = now - before < kClaimTime ? 2 * count : std::max<int64_t>(count / 2, 1);
    before = now;
  }
}

void SharedLoops::Offer(SharedLoop& loop) {
  const std::lock_guard lock(mutex_);
  loops_.push_back(&loop);
  offered_.fetch_add(1);
}

void SharedLoops::Withdraw(SharedLoop& loop) {
  std::unique_lock lock(mutex_);
  std::erase(loops_, &loop);
  offered_.fetch_sub(1);
  lock.unlock();
  for (const auto limit = Clock::now() + kSpinForHelpers; Clock::now() < limit;) {
    if (loop.helpers.load() == 0) return;
  }
  lock.lock();
  left_.wait(lock, [&] { return loop.helpers.load() == 0; });
}

SharedLoop* SharedLoops::Join(int device) {
  if (offered_.load() == 0) return nullptr;
  const std::lock_guard lock(mutex_);
  for (SharedLoop* loop : loops_) {
    if (loop->device != device || !loop->HasWork()) continue;
    loop->helpers.fetch_add(1);
    return loop;
  }
  return nullptr;
}

bool SharedLoops::HasWorkFor(int device) {
  SharedLoop* loop = Join(device);
  if (loop != nullptr) Leave(*loop);
  return loop != nullptr;
}

void SharedLoops::Leave(SharedLoop& loop) {
  const std::lock_guard lock(mutex_);
  if (loop.helpers.fetch_sub(1) == 1) left_.notify_all();
}

}  // namespace hetd::scheduler
