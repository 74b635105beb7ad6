// Lets idle cores join in a task's larger loops.
#pragma once

#include <cstdint>

#include "absl/status/status.h"
#include "scheduler/team.h"

namespace hetd::dense::cpu {

// Calls body(chunk) for each of [0, chunks). `work` is the whole loop's, in flops or their like.
// `team` may be null. No result may depend on who takes which chunk.
template <typename Body>
absl::Status Share(scheduler::Team* team, int64_t chunks, int64_t work, const Body& body) {
  constexpr int64_t kWorthWaking = 4 << 20;  // Some tens of microseconds.
  const auto run = [&](int64_t first, int64_t end) {
    for (int64_t chunk = first; chunk < end; ++chunk) body(chunk);
  };
  if (team != nullptr && chunks > 1 && work >= kWorthWaking) return team->Share(chunks, run);
  run(0, chunks);
  return absl::OkStatus();
}

// About the flops that a core does while it moves one element in memory.
inline constexpr int64_t kMoveWork = 64;

}  // namespace hetd::dense::cpu
