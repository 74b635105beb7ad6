#include "server/executor/lane_outbox.h"

#include <sched.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <utility>

#include "base/clock.h"
#include "proto/wire.h"

namespace hetd::executor {
namespace {

// Few answers are larger, and this bounds the memory of those that are held.
constexpr size_t kLargestInRing = 2048;
// How long the worker on the client's CPU is given to wake it.
constexpr double kPatienceSeconds = 10e-6;

bool HasFailed(const v1::Response& response) {
  return response.error().code() != 0 || response.run().has_failure();
}

}  // namespace

void LaneOutbox::NoteRelayed(const v1::Response& response) {
  if (response.run().done()) has_failed_last_.store(HasFailed(response));
}

// The daemon counts a read before it makes it, so what has left the pipes has changed the count.
bool LaneOutbox::HasPrinted() {
  bool has_printed = false;
  for (const int pipe : {STDOUT_FILENO, STDERR_FILENO}) {
    int waiting = 0;
    has_printed |= ioctl(pipe, FIONREAD, &waiting) == 0 && waiting > 0;
  }
  return has_printed || output_reads_seen_ != lease_.output_reads.load();
}

bool LaneOutbox::MustRelay(bool is_end_of_run) {
  return (is_end_of_run && has_failed_last_.load()) || (may_print_.load() && HasPrinted());
}

bool LaneOutbox::Post(v1::Response response, lane::AnswerKind kind) {
  const bool is_end_of_run = response.run().done();
  std::unique_lock lock(mutex_);
  const size_t bytes = response.ByteSizeLong();
  const bool relays = bytes > kLargestInRing || HasFailed(response) || MustRelay(is_end_of_run);
  if (relays) {
    output_reads_seen_ = lease_.output_reads.load();
    NoteRelayed(response);
    daemon_.relay(std::move(response));
    Write(lane::kRelayed, {});
  } else {
    scratch_.resize(bytes);
    response.SerializeWithCachedSizesToArray(reinterpret_cast<uint8_t*>(scratch_.data()));
    Write(kind, scratch_);
  }
  lock.unlock();
  WakeClient(is_end_of_run);
  return !relays;
}

bool LaneOutbox::Post(const lane::BriefReport& report) {
  {
    const std::lock_guard lock(mutex_);
    if (MustRelay(/*is_end_of_run=*/true)) return false;
    Write(lane::kBrief, lane::BytesOf(report));
  }
  WakeClient(/*is_end_of_run=*/true);
  return true;
}

void LaneOutbox::PostRoom() {
  {
    const std::lock_guard lock(mutex_);
    Write(lane::kRoom, {});
  }
  RingClient();
}

// An entry always leaves room for kMore behind it.
bool LaneOutbox::TryWrite(lane::AnswerKind kind, std::string_view payload) {
  if (writer_.HasRoom(lane::Ring::EntryBytes(payload.size()) + lane::Ring::EntryBytes(0))) {
    writer_.Write(kind, {payload});
    return true;
  }
  // Before kMore can be read, or its announcement could come too soon.
  resumes_at_.store(writer_.position() + lane::Ring::EntryBytes(0));
  if (writer_.HasRoom(lane::Ring::EntryBytes(0))) writer_.Write(lane::kMore);
  return false;
}

void LaneOutbox::Write(lane::AnswerKind kind, std::string_view payload) {
  if (held_.empty() && TryWrite(kind, payload)) return;
  if (std::ssize(held_) < 2 * wire::kMaxPendingRequests) {
    held_.push_back({kind, std::string(payload)});
  } else {
    daemon_.give_up(absl::DataLossError("its client does not read the answers in its lane"));
  }
}

bool LaneOutbox::CanFlush() const {
  const uint64_t position = resumes_at_.load();
  return position != 0 && page_.answers.released.load() == position;
}

void LaneOutbox::Flush() {
  {
    const std::lock_guard lock(mutex_);
    if (!CanFlush()) return;
    resumes_at_.store(0);
    while (!held_.empty() && TryWrite(held_.front().kind, held_.front().payload)) held_.pop_front();
  }
  RingClient();
}

// A client that has lent its core is best woken from there. That takes no interrupt, and Linux has
// no reason to move it.
void LaneOutbox::WakeClient(bool is_end_of_run) {
  if (page_.client.is_awake()) return;
  const uint32_t cpu = page_.client_cpu.load(std::memory_order_relaxed);
  const int worker = page_.WorkerOn(cpu);
  if (is_end_of_run && worker >= 0 && page_.workers[worker].is_awake() &&
      std::cmp_not_equal(sched_getcpu(), cpu)) {
    is_waking_due_.store(true);
    const double limit = SteadySeconds() + kPatienceSeconds;
    while (is_waking_due_.load() && SteadySeconds() < limit) PauseInSpin();
    if (!is_waking_due_.exchange(false)) return;
  }
  RingClient();
}

bool LaneOutbox::TakeOverWaking() {
  if (!is_waking_due_.load() || !is_waking_due_.exchange(false)) return false;
  RingClient();
  return true;
}

void LaneOutbox::RingClient() {
  if (page_.client.is_awake()) return;
  page_.is_waking.store(1, std::memory_order_relaxed);
  if (page_.client.Ring() == Bell::kElsewhere)
    daemon_.relay(wire::Answer(lane::kFirstSequence, absl::OkStatus()));
}

}  // namespace hetd::executor
