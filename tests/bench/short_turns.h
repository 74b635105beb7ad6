// Timing calls that take microseconds: turns of a few milliseconds, each on a quiet machine.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <vector>

#include "absl/status/statusor.h"
#include "base/status_macros.h"
#include "tests/bench/measure.h"

namespace hetd::bench {

inline constexpr double kWarmUpSeconds = 2e-3;
inline constexpr double kTurnSeconds = 5e-3;
inline constexpr int64_t kLeastCallsInTurn = 3;

// Returns when the other threads of this process, and all those of `others`, have stopped spinning.
// It is far quicker than Settle, which has to assume the worst.
absl::Status AwaitSleep(std::vector<pid_t> others = {});

// The mean seconds of at least `least` calls, back to back for about `seconds`. The batches between
// two readings of the clock grow, so that the clock costs nothing.
template <typename Call>
absl::StatusOr<double> CallFor(double seconds, int64_t least, const Call& call) {
  const Stopwatch watch;
  for (int64_t made = 0, batch = least;; batch = 1 + made / 4) {
    for (int64_t i = 0; i < batch; ++i) HETD_RETURN_IF_ERROR(call());
    made += batch;
    if (const double spent = watch.seconds(); spent >= seconds)
      return spent / static_cast<double>(made);
  }
}

// The mean seconds of a call, once every side's threads have slept and this side's have woken.
template <typename Call>
absl::StatusOr<double> ShortTurn(const std::vector<pid_t>& others, const Call& call) {
  HETD_RETURN_IF_ERROR(AwaitSleep(others));
  HETD_RETURN_IF_ERROR(CallFor(kWarmUpSeconds, 1, call).status());
  return CallFor(kTurnSeconds, kLeastCallsInTurn, call);
}

}  // namespace hetd::bench
