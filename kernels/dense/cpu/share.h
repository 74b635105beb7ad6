// Lets other cores join in a task's larger loops.
#pragma once

#include <algorithm>
#include <cstdint>

#include "absl/status/status.h"
#include "scheduler/operation/team.h"

namespace hetd::dense::cpu {

// About the flops that a core does while it moves one element in memory.
inline constexpr int64_t kMoveWork = 64;

// Into how many parts a loop of `units` is worth cutting. `work` is the whole loop's, in flops or
// their like. `team` may be null.
inline int64_t PartsFor(const scheduler::Team* team, int64_t units, int64_t work) {
  constexpr int64_t kWorthWaking = 4 << 20;    // Some tens of microseconds.
  constexpr int64_t kWorthPosting = 32 << 10;  // Most of a microsecond.
  // Leases and cancellations take effect between parts, so none should last for long.
  constexpr int64_t kLongestPart = 512 << 20;
  if (team == nullptr || units < 2) return 1;
  if (!team->is_standing_by()) return work >= kWorthWaking ? units : 1;
  const int64_t most = team->size() * (1 + work / (team->size() * kLongestPart));
  return std::clamp<int64_t>(work / kWorthPosting, 1, std::min(units, most));
}

// Calls body(first, end) on ranges that cover [0, units). No result may depend on the ranges.
template <typename Body>
absl::Status ShareRanges(scheduler::Team* team, int64_t units, int64_t work, const Body& body) {
  const int64_t parts = PartsFor(team, units, work);
  if (parts == 1) {
    body(0, units);
    return absl::OkStatus();
  }
  return team->Share(
      parts, [&](int64_t first, int64_t end) { body(units * first / parts, units * end / parts); });
}

// Calls body(chunk) for each of [0, chunks). No result may depend on who takes which.
template <typename Body>
absl::Status Share(scheduler::Team* team, int64_t chunks, int64_t work, const Body& body) {
  return ShareRanges(team, chunks, work, [&](int64_t first, int64_t end) {
    for (int64_t chunk = first; chunk < end; ++chunk) body(chunk);
  });
}

}  // namespace hetd::dense::cpu
