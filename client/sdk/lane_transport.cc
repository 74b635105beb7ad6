// Writing requests into the lane.
#include "client/sdk/lane_transport.h"

#include <sched.h>

#include <utility>

#include "absl/time/clock.h"
#include "base/clock.h"
#include "proto/wire.h"

namespace hetd::internal {
namespace {

using lane::BytesOf;
using lane::Ring;

// A sender reads the answers after so many requests. Each look costs it a cache miss.
constexpr uint64_t kRequestsPerLook = 32;
// Longer than the executor leaves a request unread, unless it is held up.
constexpr absl::Duration kPatience = absl::Milliseconds(10);
constexpr uint64_t kFenceBytes = Ring::EntryBytes(sizeof(uint64_t));

}  // namespace

LaneTransport::LaneTransport(Mapping page, std::unique_ptr<StreamTransport> stream,
                             StreamTransport::OnResponse on_response)
    : mapping_(std::move(page)),
      page_(*reinterpret_cast<lane::Page*>(mapping_.data())),
      stream_(std::move(stream)),
      on_response_(std::move(on_response)),
      requests_(page_.requests),
      answers_(page_.answers) {
  mapping_.Prefault();
}

std::shared_ptr<Reply> LaneTransport::Send(v1::Request request) {
  if (!wire::MayGoByLane(request)) return SendByStream(std::move(request));
  request.set_sequence(lane::kFirstSequence);  // As long as any that it will get.
  const size_t bytes = request.ByteSizeLong();
  if (bytes > Ring::kMaxPayloadBytes || !request.submit().staged().empty())
    return SendByStream(std::move(request));

  auto reply = std::make_shared<Reply>();
  const bool is_run = wire::StartsRun(request);
  Lock lock(mutex_);
  if (is_run) AwaitFewerRuns(lock);
  if (!AwaitRoom(lock, bytes)) {
    lock.unlock();
    return SendByStream(std::move(request));
  }
  request.set_sequence(reply->sequence = ++last_sequence_);
  scratch_.resize(bytes);
  request.SerializeWithCachedSizesToArray(reinterpret_cast<uint8_t*>(scratch_.data()));
  requests_.Write(lane::kRequest, {scratch_});
  reply->is_urgent = !is_run;
  const bool has_answer = !wire::HasNoAnswerInLane(request);
  if (has_answer) Expect({reply, nullptr, is_run ? bytes : 0});
  Announce(lock, has_answer ? reply.get() : nullptr);
  return reply;
}

std::shared_ptr<Reply> LaneTransport::Repeat(const std::shared_ptr<KeptGraph>& graph,
                                             absl::Span<const lane::Number> values) {
  const std::string_view numbers(reinterpret_cast<const char*>(values.data()),
                                 values.size() * sizeof(lane::Number));
  const size_t bytes = sizeof(lane::RepeatHeader) + numbers.size();
  if (bytes > Ring::kMaxPayloadBytes) return Transport::Repeat(graph, values);

  auto reply = std::make_shared<Reply>();
  Lock lock(mutex_);
  AwaitFewerRuns(lock);
  if (!AwaitRoom(lock, bytes)) {
    lock.unlock();
    return SendByStream(RepeatRequest(*graph, values));
  }
  reply->sequence = ++last_sequence_;
  reply->wants_core = graph->wants_core;
  requests_.Write(lane::kRepeat,
                  {BytesOf(lane::RepeatHeader{reply->sequence, graph->id}), numbers});
  Expect({reply, graph, bytes});
  Announce(lock, reply.get());
  return reply;
}

// The wait for room comes before the fence, which would hold up a request to cancel.
std::shared_ptr<Reply> LaneTransport::SendByStream(v1::Request request) {
  if (!wire::IsOrderedWithLane(request)) return stream_->SendNow(std::move(request));
  if (Lock lock(mutex_); wire::StartsRun(request)) AwaitFewerRuns(lock);
  stream_->AwaitRoomFor(request);
  const std::lock_guard fencing(fencing_);
  {
    const Lock lock(mutex_);
    ++fences_;
    owes_fence_ = true;
    if (requests_.HasRoom(kFenceBytes)) WriteFenceIfOwed();
  }
  return stream_->SendNow(std::move(request));
}

void LaneTransport::WriteFenceIfOwed() {
  if (!owes_fence_.load(std::memory_order_relaxed)) return;
  requests_.Write(lane::kFence, {BytesOf(fences_)});
  work_written_.store(requests_.position());
  owes_fence_ = false;
}

void LaneTransport::Tell(lane::RequestKind kind, const lane::PoolEntry& entry, bool is_urgent) {
  Lock lock(mutex_);
  // It has no other way to go.
  for (; !AwaitRoom(lock, sizeof(entry)); stuck_at_ = ~uint64_t{0}) {
    if (!end_.ok()) return;
  }
  requests_.Write(kind, {BytesOf(entry)});
  if (is_urgent) Announce(lock, nullptr);
}

// The stream is read only when a wait on the lane has timed out.
void LaneTransport::AwaitFewerRuns(Lock& lock) {
  const auto has_room = [this] {
    return unfinished_runs_ + stream_->unfinished_runs() < wire::kMaxUnfinishedRuns &&
           unfinished_bytes_ < wire::kMaxUnfinishedGraphBytes;
  };
  while (!has_room() && end_.ok()) {
    const bool is_mixed = stream_->unfinished_runs() > 0;
    Drive(lock, is_mixed ? absl::Now() + kPatience : absl::InfiniteFuture(), nullptr, has_room);
  }
}

bool LaneTransport::AwaitRoom(Lock& lock, size_t payload_bytes) {
  const auto fits = [&] {
    return requests_.HasRoom(Ring::EntryBytes(payload_bytes) + kFenceBytes);
  };
  const auto has_room = [&] {
    if (fits() || page_.room_wish.Make(fits)) return true;
    page_.lookout.Announce();  // The ring may be full of entries that were not urgent.
    return false;
  };
  if (last_sequence_ % kRequestsPerLook == 0 && !is_driven_) TakeAnswers();
  while (end_.ok() && !fits()) {
    if (IsStuck()) return false;
    const uint64_t before = page_.requests.released.load();
    const uint64_t answered = answers_.position();
    if (!Drive(lock, absl::Now() + kPatience, nullptr, has_room) && answers_.position() == answered)
      stuck_at_ = before;
  }
  if (end_.ok()) WriteFenceIfOwed();
  return end_.ok();
}

void LaneTransport::Expect(Pending pending) {
  if (pending.run_bytes > 0) {
    ++unfinished_runs_;
    unfinished_bytes_ += pending.run_bytes;
    work_written_.store(requests_.position(), std::memory_order_release);
  }
  pending_[last_sequence_] = std::move(pending);
}

// Waking the worker of this thread's own CPU is by far the quickest, but only if this thread then
// leaves it the CPU. It goes by what happened last time.
void LaneTransport::Announce(Lock& lock, Reply* awaitable) {
  const uint32_t cpu = NoteCpu();
  if (awaitable != nullptr) awaitable->had_lookout = HasLookoutAwayFrom(cpu);
  lock.unlock();
  if (page_.lookout.holder() != lane::Lookout::kVacant) return;
  const bool will_wait = awaitable != nullptr && waits_at_once_.exchange(false);
  const int worker = will_wait ? page_.WorkerOn(cpu) : -1;
  page_.lookout.Announce(worker >= 0 ? &page_.workers[worker] : nullptr);
  if (awaitable != nullptr) awaitable->announced_at = SteadySeconds();
}

uint32_t LaneTransport::NoteCpu() const {
  const auto cpu = static_cast<uint32_t>(sched_getcpu());
  if (page_.client_cpu.load(std::memory_order_relaxed) != cpu)
    page_.client_cpu.store(cpu, std::memory_order_relaxed);
  if (page_.is_waking.load(std::memory_order_relaxed) != 0)
    page_.is_waking.store(0, std::memory_order_relaxed);
  return cpu;
}

bool LaneTransport::HasLookoutAwayFrom(uint32_t cpu) const {
  const uint32_t badge = page_.lookout.holder();
  return badge != lane::Lookout::kVacant && badge != lane::Lookout::kPromised &&
         std::cmp_not_equal(lane::CpuOfBadge(badge), cpu);
}

// The executor marks a run's buffers before it releases the run's request.
bool LaneTransport::IsSettled(uint64_t buffer, bool writes) const {
  if (page_.has_ended.load() != 0 || stream_->HasEnded() || owes_fence_.load() ||
      page_.requests.released.load() < work_written_.load()) {
    return false;
  }
  const uint64_t mark = page_.MarkOf(buffer).load();
  return (writes ? mark : mark % lane::kUnwritable) == 0;
}

void LaneTransport::Close(const absl::Status& cause) {
  stream_->Close(cause);
  page_.client.Ring();
  Lock lock(mutex_);
  Drive(lock, absl::InfiniteFuture(), nullptr, [] { return false; });
  // The program may keep handles of the job, and would be charged for the page.
  mapping_.Abandon();
}

}  // namespace hetd::internal
