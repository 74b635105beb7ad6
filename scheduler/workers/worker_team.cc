#include "scheduler/workers/worker_team.h"

#include <algorithm>

#include "absl/container/inlined_vector.h"
#include "base/clock.h"
#include "scheduler/graph/run.h"
#include "scheduler/memory/page_homes.h"

namespace hetd::scheduler {

absl::Status WorkerTeam::Share(int64_t chunks, Body body) {
  if (IsAlone()) {
    body(0, chunks);
    return absl::OkStatus();
  }
  absl::InlinedVector<PageHomes::Range, 8> parts = {{0, chunks}};
  const int nodes = static_cast<int>(pool_.tree().NodesOf(task_.device).size());
  if (const auto& operands = task_.call.operands; nodes > 1 && !operands.empty()) {
    const auto bytes = [](const Operand& operand) { return operand.tile.bytes(); };
    const Tile& largest = std::ranges::max_element(operands, {}, bytes)->tile;
    parts.resize(nodes);
    PageHomes(*largest.buffer, nodes).Divide(largest.rect, chunks, absl::MakeSpan(parts));
  }
  SharedLoop loop(SharedLoop::kOrdinary, parts, size(), body, task_.run->cancelled);
  pool_.Share(loop, [] {});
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
