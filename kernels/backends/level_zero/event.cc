#include "kernels/backends/level_zero/event.h"

#include <algorithm>
#include <chrono>
#include <thread>

#include "base/status_macros.h"

namespace hetd::level_zero {
namespace {

constexpr uint32_t kEventsPerPool = 64;

using Clock = std::chrono::steady_clock;

// A few times the cost of a sleep.
constexpr std::chrono::microseconds kPollTime(200);
// After that a sleep is a fraction of the wait so far, which bounds how late the end is seen.
constexpr int kSleepDivisor = 16;
constexpr Clock::duration kShortestSleep = std::chrono::microseconds(20);
constexpr Clock::duration kLongestSleep = std::chrono::milliseconds(1);
// An event of a device that has hung just stays unsignalled, so the device is asked now and then.
constexpr std::chrono::milliseconds kHealthPeriod(100);

}  // namespace

absl::StatusOr<std::shared_ptr<Event>> EventPool::Take() {
  const std::lock_guard lock(mutex_);
  if (idle_.empty()) HETD_RETURN_IF_ERROR(AddEvent());
  auto event = std::make_shared<Event>(*this, idle_.back());
  idle_.pop_back();
  return event;
}

absl::Status EventPool::AddEvent() {
  const Api& api = driver_.api();
  if (events_.size() == pools_.size() * kEventsPerPool) {
    HETD_ASSIGN_OR_RETURN(ze_context_handle_t context, driver_.Context());
    const ze_event_pool_desc_t description = {.stype = ZE_STRUCTURE_TYPE_EVENT_POOL_DESC,
                                              .flags = ZE_EVENT_POOL_FLAG_HOST_VISIBLE,
                                              .count = kEventsPerPool};
    ze_event_pool_handle_t pool = nullptr;
    HETD_RETURN_IF_ERROR(
        HETD_ZE_CALL(api, zeEventPoolCreate, context, &description, 1, &device_, &pool));
    pools_.emplace_back(pool, api.zeEventPoolDestroy);
  }
  // The host's scope includes the device's other engines.
  const ze_event_desc_t description = {
      .stype = ZE_STRUCTURE_TYPE_EVENT_DESC,
      .index = static_cast<uint32_t>(events_.size() % kEventsPerPool),
      .signal = ZE_EVENT_SCOPE_FLAG_HOST,
      .wait = ZE_EVENT_SCOPE_FLAG_HOST};
  ze_event_handle_t event = nullptr;
  HETD_RETURN_IF_ERROR(HETD_ZE_CALL(api, zeEventCreate, pools_.back().get(), &description, &event));
  events_.emplace_back(event, api.zeEventDestroy);
  idle_.push_back(event);
  return absl::OkStatus();
}

void EventPool::Return(ze_event_handle_t event) {
  if (driver_.api().zeEventHostReset(event) != ZE_RESULT_SUCCESS) return;
  const std::lock_guard lock(mutex_);
  idle_.push_back(event);
}

absl::StatusOr<bool> Event::Poll() {
  const ze_result_t code = pool_.driver_.api().zeEventQueryStatus(handle_);
  if (code == ZE_RESULT_NOT_READY) return false;
  HETD_RETURN_IF_ERROR(ToStatus(code, "queued work"));
  return true;
}

absl::Status Event::Wait() {
  const Clock::time_point start = Clock::now();
  Clock::time_point last_healthy = start;
  for (;;) {
    HETD_ASSIGN_OR_RETURN(const bool reached, Poll());
    if (reached) return absl::OkStatus();
    const Clock::time_point now = Clock::now();
    if (now - last_healthy >= kHealthPeriod) {
      // Any other failure says only that the driver is too old to tell.
      const ze_result_t code = pool_.driver_.api().zeDeviceGetStatus(pool_.device_);
      if (code == ZE_RESULT_ERROR_DEVICE_LOST) return ToStatus(code, "queued work");
      last_healthy = now;
    }
    if (now - start < kPollTime) {
      std::this_thread::yield();
    } else {
      std::this_thread::sleep_for(
          std::clamp((now - start) / kSleepDivisor, kShortestSleep, kLongestSleep));
    }
  }
}

}  // namespace hetd::level_zero
