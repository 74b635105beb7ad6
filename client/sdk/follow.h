// Waiting for a run on behalf of a caller who wants progress and has a deadline.
#pragma once

#include <algorithm>
#include <functional>

#include "absl/time/clock.h"
#include "hetd/run.h"

namespace hetd::internal {

// It cancels the run at the deadline, and returns DeadlineExceeded. It also does so once
// `is_cancelled` is true, and returns Cancelled.
inline absl::Status Follow(const Run& run, absl::Time deadline,
                           const std::function<void(const RunReport&)>& on_progress = {},
                           const std::function<bool()>& is_cancelled = {}) {
  const absl::Duration period =
      on_progress || is_cancelled ? absl::Milliseconds(100) : absl::InfiniteDuration();
  for (;;) {
    absl::Status status = run.WaitUntil(std::min(absl::Now() + period, deadline));
    if (!absl::IsDeadlineExceeded(status)) return status;
    if (run.done()) return run.Wait();
    if (absl::Now() >= deadline) break;
    if (is_cancelled && is_cancelled()) {
      run.Cancel();
      return absl::CancelledError("interrupted");
    }
    if (!on_progress) continue;
    if (const auto progress = run.Progress(); progress.ok()) on_progress(*progress);
  }
  run.Cancel();
  return absl::DeadlineExceededError("the computation timed out");
}

}  // namespace hetd::internal
