#include "scheduler/workers/worker_team.h"

#include <algorithm>
#include <chrono>
#include <utility>

#include "absl/container/inlined_vector.h"
#include "base/clock.h"
#include "scheduler/graph/run.h"
#include "scheduler/memory/page_homes.h"
#include "scheduler/workers/worker_tuning.h"

namespace hetd::scheduler {

absl::Status WorkerTeam::Share(int64_t chunks, Body body) {
  if (IsAlone()) {
    body(0, chunks);
    return absl::OkStatus();
  }
  if (foresight_) return ShareForeseen(chunks, body);
  SharedLoop loop(SharedLoop::kOrdinary, PartsByNode(chunks), size(), body, task_.run->cancelled);
  pool_.Share(loop, [] {});
  return OutcomeOf(loop);
}

absl::InlinedVector<PageHomes::Range, 16> WorkerTeam::PartsByNode(int64_t chunks) const {
  absl::InlinedVector<PageHomes::Range, 16> parts = {{0, chunks}};
  const int nodes = static_cast<int>(pool_.tree().NodesOf(task_.device).size());
  if (const auto& operands = task_.call.operands; nodes > 1 && !operands.empty()) {
    const auto bytes = [](const Operand& operand) { return operand.tile.bytes(); };
    const Tile& largest = std::ranges::max_element(operands, {}, bytes)->tile;
    parts.resize(nodes);
    PageHomes(*largest.buffer, nodes).Divide(largest.rect, chunks, absl::MakeSpan(parts));
  }
  return parts;
}

// The spared worker comes late and leaves early, and so has a smaller part.
absl::InlinedVector<PageHomes::Range, 16> WorkerTeam::PartsByWorker(int64_t chunks, int spared,
                                                                    int64_t lost) const {
  const int count = std::min(size(), kMaxPartsByWorker);
  const int smaller = spared - pool_.tree().WorkersOf(task_.device).first;
  if (count < size() || smaller < 0 || smaller >= count || count == 1) lost = 0;
  lost = std::min(lost, chunks / std::max(count - 1, 1));
  const auto start_of = [&](int part) {
    return std::clamp<int64_t>((chunks + lost) * part / count - (part > smaller ? lost : 0), 0,
                               chunks);
  };
  absl::InlinedVector<PageHomes::Range, 16> parts;
  for (int64_t part = 1, first = 0; part <= count; ++part) {
    const int64_t end = std::max(first, start_of(static_cast<int>(part)));
    parts.push_back({std::exchange(first, end), end});
  }
  return parts;
}

absl::Status WorkerTeam::ShareForeseen(int64_t chunks, Body body) {
  const double seconds = foresight_->seconds;
  SharedLoop::Pace pace;
  int64_t done = 0, lost_by_spared = 0;
  if (seconds < kShortestSharedLoop) {
    // Other data may make it far longer, so it goes in growing steps with an eye on the clock.
    const double limit = chunks > 1 ? SteadySeconds() + 2 * kShortestSharedLoop : 0;
    const int64_t longest = std::max<int64_t>(chunks / 8, 4);
    for (int64_t step = 1;; step = std::min(4 * step, longest)) {
      const int64_t end = std::min(done + step, chunks);
      body(std::exchange(done, end), end);
      if (done == chunks) return absl::OkStatus();
      if (SteadySeconds() > limit) break;
    }
  } else {
    const double chunk_seconds = seconds / static_cast<double>(chunks);
    const auto chunks_in = [&](std::chrono::duration<double> time) {
      return std::max<int64_t>(1, static_cast<int64_t>(time.count() / chunk_seconds));
    };
    pace.least_claim = chunks_in(kShortestClaim);
    pace.usual_claim = chunks_in(kClaimTime);
    if (seconds < kLongestSparingLoop * size() && foresight_->spared != worker_) {
      pace.spared = foresight_->spared;
      pace.left_by_spared = chunks_in(kCoreReturnTime);
      lost_by_spared = chunks_in(kCoreReturnTime + kCoreLoanTime);
    }
    pace.threads =
        static_cast<int>(std::min<double>(1 + 2 * seconds / kShortestSharedLoop, size()));
    // What is short enough to lie in the caches gains more from them than from its NUMA nodes.
    pace.is_by_worker = pace.spared != kNoWorker || pool_.tree().NodesOf(task_.device).size() == 1;
  }

  absl::InlinedVector<PageHomes::Range, 16> parts = {{done, chunks}};
  if (pace.is_by_worker) {
    parts = PartsByWorker(chunks, pace.spared, lost_by_spared);
  } else if (done == 0) {
    parts = PartsByNode(chunks);
  }
  SharedLoop loop(SharedLoop::kOrdinary, parts, size(), body, task_.run->cancelled, pace);
  const double start = SteadySeconds();
  pool_.Share(loop, [] {});
  seconds_saved_.fetch_add(loop.busy_seconds() - (SteadySeconds() - start),
                           std::memory_order_relaxed);
  return OutcomeOf(loop);
}

absl::Status WorkerTeam::Recruit(int64_t chunks, Body body) {
  if (IsAlone() || chunks <= 0) {
    for (int64_t chunk = 0; chunk < chunks; ++chunk) body(chunk, chunk + 1);
    return absl::OkStatus();
  }
  const auto timed = [&](int64_t first, int64_t end) {
    const double start = SteadySeconds();
    body(first, end);
    if (pool_.CurrentWorker() == worker_) return;
    recruited_seconds_.fetch_add(SteadySeconds() - start, std::memory_order_relaxed);
  };
  SharedLoop loop(SharedLoop::kUrgent, {{1, chunks}}, size(), timed, task_.run->cancelled);
  pool_.Share(loop, [&] { body(0, 1); });
  return OutcomeOf(loop);
}

bool WorkerTeam::MayContinue() const {
  return IsAlone() || (pool_.IsLeased(pool_.CurrentWorker()) &&
                       !task_.run->cancelled.load(std::memory_order_relaxed));
}

absl::Status WorkerTeam::OutcomeOf(const SharedLoop& loop) const {
  return loop.Unclaimed() == 0 ? absl::OkStatus() : task_.run->cancellation->status;
}

}  // namespace hetd::scheduler
