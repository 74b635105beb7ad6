// A job that writes fast can fill the disk, until the daemon has measured it and taken the room
// back. Other users' work is not to fail for that.
#pragma once

#include <chrono>
#include <thread>

#include "base/clock.h"

namespace hetd {

// Repeats `attempt` for a few seconds while `lacks_room` holds for its result, and returns the
// last.
auto RetryThroughOverrun(std::chrono::milliseconds pause, const auto& attempt,
                         const auto& lacks_room) {
  constexpr double kPatienceSeconds = 3;
  auto result = attempt();
  for (const double limit = SteadySeconds() + kPatienceSeconds;
       lacks_room(result) && SteadySeconds() < limit;) {
    std::this_thread::sleep_for(pause);
    result = attempt();
  }
  return result;
}

}  // namespace hetd
