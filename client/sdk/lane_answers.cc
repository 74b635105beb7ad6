// Waiting for the lane's answers, and reading them.
#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "base/clock.h"
#include "base/status_macros.h"
#include "client/sdk/lane_transport.h"
#include "proto/wire.h"

namespace hetd::internal {
namespace {

// Longer than most runs that a spinning worker takes up, and about what it costs to be woken.
constexpr double kSpinSeconds = 30e-6;
constexpr int kPausesPerClockReading = 32;
// After this long it waits on the stream, which also brings the job's output and the news of the
// daemon's death. Being woken from there takes a few thousandths of that time.
constexpr absl::Duration kLongestOnLane = absl::Milliseconds(50);

// While answers stream in and so many are still to come, it is not woken for each.
constexpr size_t kManyPending = 16;
constexpr absl::Duration kNap = absl::Microseconds(150);

absl::Status MalformedAnswer() { return absl::DataLossError("an answer is malformed"); }

}  // namespace

bool LaneTransport::Await(Reply& reply, absl::Time deadline) {
  if (!lane::IsSequence(reply.sequence)) return stream_->Await(reply, deadline);
  if (reply.announced_at != 0 && SteadySeconds() < reply.announced_at + kSpinSeconds &&
      deadline > absl::Now()) {
    waits_at_once_.store(true);
  }
  Lock lock(mutex_);
  if (!Drive(lock, deadline, &reply, [&] { return reply.is_answered(); })) return false;
  if (!reply.is_answered()) reply.answer = end_;
  return true;
}

// Returns whether `done` holds or the job has ended.
bool LaneTransport::Drive(Lock& lock, absl::Time deadline, const Reply* awaited,
                          absl::FunctionRef<bool()> done) {
  bool spins = awaited == nullptr || !awaited->wants_core;
  bool had_lookout = awaited != nullptr && awaited->had_lookout;
  for (bool is_late = false;;) {
    const size_t pending_before = pending_.size();
    if (!is_driven_) TakeAnswers();
    if (!end_.ok() || done()) return true;
    if (is_late) return false;
    if (is_driven_) {
      ++followers_;
      const auto limit = absl::ToChronoTime(std::max(deadline, absl::UnixEpoch()));
      is_late = progress_.wait_until(lock, limit) == std::cv_status::timeout;
      --followers_;
      continue;
    }

    is_driven_ = true;
    const bool is_for_stream = awaits_relay_ || page_.has_ended.load() != 0 || stream_->HasEnded();
    const bool is_streaming =
        pending_.size() > kManyPending && (awaited == nullptr || pending_.size() < pending_before);
    lock.unlock();
    spins = spins && (HasLookoutAwayFrom(NoteCpu()) || had_lookout);
    had_lookout = false;
    const bool insists = awaited != nullptr && awaited->is_urgent;
    // A sender that spun for each free place would take every line of the lane from the reader.
    const bool is_held_up = is_streaming && awaited == nullptr;
    absl::Status end;
    if (is_for_stream || !SleepOnLane(deadline, {spins && !is_held_up, insists, is_streaming})) {
      // Nobody else uses `relayed_` while this thread drives.
      const auto await_stream = [&] { end = stream_->AwaitRelayed(deadline, relayed_); };
      if (is_for_stream || absl::Now() >= deadline) {
        await_stream();
      } else {
        page_.client.WaitElsewhere([this] { return answers_.HasEntry(); }, await_stream);
      }
    }
    NoteCpu();
    is_late = deadline != absl::InfiniteFuture() && absl::Now() >= deadline;
    lock.lock();
    is_driven_ = false;
    if (followers_ > 0) progress_.notify_all();
    if (end.ok()) continue;
    // What was answered before the end still counts.
    for (TakeAnswers(); awaits_relay_ && end_.ok(); TakeAnswers()) relayed_.emplace_back();
    end_.Update(end);
  }
}

bool LaneTransport::SpinForAnswer() const {
  for (double limit = 0;;) {
    for (int pause = 0; pause < kPausesPerClockReading; ++pause) {
      if (answers_.HasEntry()) return true;
      PauseInSpin();
    }
    const double now = SteadySeconds();
    if (limit == 0) limit = now + kSpinSeconds;
    if (now >= limit) return false;
  }
}

void LaneTransport::LendCore() const {
  if (const int worker = page_.WorkerOn(NoteCpu()); worker >= 0) page_.workers[worker].Ring();
}

// Returns whether there is anything new.
bool LaneTransport::SleepOnLane(absl::Time deadline, Manner manner) const {
  if (deadline != absl::InfiniteFuture() && absl::Now() >= deadline) return false;
  if (manner.spins && SpinForAnswer()) return true;
  if (manner.insists) page_.lookout.Insist();
  if (manner.naps) {
    page_.is_napping.store(1, std::memory_order_relaxed);
    LendCore();
    absl::SleepFor(kNap);
    page_.is_napping.store(0, std::memory_order_relaxed);
    if (answers_.HasEntry()) return true;
  }
  const auto has_news = [this] {
    return answers_.HasEntry() || page_.has_ended.load() != 0 || stream_->HasEnded();
  };
  // The worker is rung once this thread counts as asleep, or it would give the core straight back.
  const auto has_news_or_lend_core = [&] {
    if (has_news()) return true;
    LendCore();
    return false;
  };
  const double limit =
      SteadySeconds() + absl::ToDoubleSeconds(std::min(deadline - absl::Now(), kLongestOnLane));
  while (SteadySeconds() < limit) {
    page_.client.Sleep(has_news_or_lend_core, limit - SteadySeconds());
    NoteCpu();
    // A worker gives the core back just before the answer is there.
    if (has_news() || (SteadySeconds() < limit && SpinForAnswer())) return true;
  }
  return false;
}

// The executor runs the job's own code, which may have written anything here.
void LaneTransport::TakeAnswers() {
  if (!end_.ok() || !answers_.HasEntry()) return;
  bool has_more = false;
  do {
    const absl::StatusOr<lane::RingReader::Entry> entry = answers_.Peek();
    const absl::Status status = entry.ok() ? TakeAnswer(*entry) : entry.status();
    if (!status.ok()) {
      end_ = absl::AbortedError(absl::StrCat("the job's lane is damaged: ", status.message()));
      stream_->Close(end_);
      return;
    }
    if (awaits_relay_) break;
    has_more |= entry->kind == lane::kMore;
    answers_.Advance();
  } while (answers_.HasEntry());
  answers_.Release();
  if (has_more) page_.lookout.Announce();
}

absl::Status LaneTransport::TakeAnswer(const lane::RingReader::Entry& entry) {
  switch (entry.kind) {
    case lane::kBrief: {
      lane::BriefReport report{};
      return lane::Unpack(entry.payload, report) ? Deliver(report) : MalformedAnswer();
    }
    case lane::kResponse:
    case lane::kPattern: {
      v1::Response response;
      if (!response.ParseFromArray(entry.payload.data(), static_cast<int>(entry.payload.size())))
        return MalformedAnswer();
      if (on_response_) on_response_(response);
      Deliver(std::move(response), entry.kind == lane::kPattern);
      return absl::OkStatus();
    }
    case lane::kRelayed:
      awaits_relay_ = relayed_.empty();
      if (awaits_relay_) return absl::OkStatus();
      Deliver(std::move(relayed_.front()), /*is_pattern=*/false);
      relayed_.pop_front();
      return absl::OkStatus();
    case lane::kRoom:
    case lane::kMore:
      return absl::OkStatus();
    default:
      return MalformedAnswer();
  }
}

LaneTransport::Pending LaneTransport::TakePending(uint64_t sequence) {
  const auto entry = pending_.find(sequence);
  if (entry == pending_.end()) return {};
  Pending pending = std::move(entry->second);
  pending_.erase(entry);
  if (pending.run_bytes > 0) --unfinished_runs_;
  unfinished_bytes_ -= pending.run_bytes;
  return pending;
}

void LaneTransport::Deliver(v1::Response response, bool is_pattern) {
  const Pending pending = TakePending(response.sequence());
  if (pending.reply == nullptr) return;
  if (pending.graph != nullptr) {
    pending.graph->wants_core = false;
    if (is_pattern) pending.graph->pattern = std::make_shared<const v1::Response>(response);
  }
  if (const absl::Status status = wire::ToStatus(response.error()); !status.ok()) {
    pending.reply->answer = status;
  } else {
    pending.reply->answer = std::move(response);
  }
}

absl::Status LaneTransport::Deliver(const lane::BriefReport& report) {
  const Pending pending = TakePending(report.sequence);
  if (pending.graph == nullptr || pending.graph->pattern == nullptr) return MalformedAnswer();
  pending.graph->wants_core = report.wants_core != 0;
  const Reply::Brief& brief = pending.reply->brief.emplace(pending.graph->pattern, report);
  if (on_response_) on_response_(brief.Expand());
  return absl::OkStatus();
}

}  // namespace hetd::internal
