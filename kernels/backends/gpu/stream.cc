#include "kernels/backends/gpu/stream.h"

#include <chrono>
#include <thread>

#include "absl/memory/memory.h"
#include "base/status_macros.h"

namespace hetd::gpu {
namespace {

// A few times the cost of being woken by the device's interrupt.
constexpr std::chrono::microseconds kPollTime(200);

}  // namespace

absl::StatusOr<std::unique_ptr<Event>> Event::Create(Context& context) {
  HETD_RETURN_IF_ERROR(context.Enter());
  EventHandle handle = nullptr;
  HETD_RETURN_IF_ERROR(context.Check(
      context.driver().create_event(&handle, kEventBlocking | kEventUntimed), "making an event"));
  return absl::WrapUnique(new Event(context, handle));
}

Event::~Event() {
  context_.Enter().IgnoreError();
  context_.driver().destroy_event(handle_);
}

absl::StatusOr<bool> Event::Poll() {
  HETD_RETURN_IF_ERROR(context_.Enter());
  const Code code = context_.driver().query_event(handle_);
  if (code != kSuccess && code != kNotReady) return context_.Lose(code);
  return code == kSuccess;
}

absl::Status Event::Wait() {
  using Clock = std::chrono::steady_clock;
  const Clock::time_point deadline = Clock::now() + kPollTime;
  do {
    HETD_ASSIGN_OR_RETURN(const bool reached, Poll());
    if (reached) return absl::OkStatus();
    std::this_thread::yield();
  } while (Clock::now() < deadline);
  const Code code = context_.driver().wait_for_event(handle_);
  return code == kSuccess ? absl::OkStatus() : context_.Lose(code);
}

absl::StatusOr<std::unique_ptr<Stream>> Stream::Create(Context& context, Priority priority) {
  HETD_ASSIGN_OR_RETURN(std::unique_ptr<Event> end, Event::Create(context));
  const Driver& driver = context.driver();
  int background = 0;
  int urgent = 0;
  HETD_RETURN_IF_ERROR(
      context.Check(driver.priority_range(&background, &urgent), "asking for priorities"));
  StreamHandle handle = nullptr;
  const Code code = driver.create_stream(&handle, kStreamNonBlocking,
                                         priority == Priority::kUrgent ? urgent : background);
  HETD_RETURN_IF_ERROR(context.Check(code, "making a stream"));
  return absl::WrapUnique(new Stream(context, handle, std::move(end)));
}

Stream::~Stream() {
  context_.Enter().IgnoreError();
  context_.driver().destroy_stream(handle_);
}

absl::Status Stream::Record(Event& event) {
  HETD_RETURN_IF_ERROR(context_.Enter());
  return context_.Check(context_.driver().record_event(event.handle_, handle_),
                        "recording an event");
}

absl::Status Stream::Await(const Event& event) {
  HETD_RETURN_IF_ERROR(context_.Enter());
  return context_.Check(context_.driver().await_event(handle_, event.handle_, 0),
                        "ordering two streams");
}

// A stream waits for the event as it is now, so that may be recorded again at once.
absl::Status Stream::Follow(Stream& other) {
  HETD_RETURN_IF_ERROR(other.Record(*other.end_));
  return Await(*other.end_);
}

absl::Status Stream::Finish() {
  HETD_RETURN_IF_ERROR(Record(*end_));
  return end_->Wait();
}

}  // namespace hetd::gpu
