// Waiting for a run on behalf of a caller who wants progress and has a deadline.
#pragma once

#include <algorithm>
#include <functional>

#include "absl/time/clock.h"
#include "hetd/run.h"

namespace hetd::internal {

// At the deadline it cancels the run, and returns DeadlineExceeded.
inline absl::Status Follow(const Run& run, absl::Time deadline,
                           const std::function<void(const RunReport&)>& on_progress = {}) {
  constexpr absl::Duration kProgressPeriod = absl::Milliseconds(100);
  for (;;) {
    absl::Status status =
        run.WaitUntil(on_progress ? std::min(absl::Now() + kProgressPeriod, deadline) : deadline);
    if (!absl::IsDeadlineExceeded(status)) return status;
    if (run.done()) return run.Wait();
    if (absl::Now() >= deadline) break;
    if (const auto progress = run.Progress(); progress.ok() && on_progress) on_progress(*progress);
  }
  run.Cancel();
  return absl::DeadlineExceededError("the computation timed out");
}

}  // namespace hetd::internal
