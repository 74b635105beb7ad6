// What a library does to obey its caller's Control.
#pragma once

#include <vector>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "hetd/control.h"

namespace hetd::formats {

inline absl::Status TimedOut(const Control& control) {
  return absl::DeadlineExceededError(
      absl::StrCat("timed out after ", absl::ToDoubleSeconds(control.timeout), " s (--timeout)"));
}

inline absl::Status CheckNotCancelled(const Control& control) {
  return control.is_cancelled && control.is_cancelled() ? absl::CancelledError("interrupted")
                                                        : absl::OkStatus();
}

// For a call of the SDK that waits, after the work so far.
inline RunOptions RunOptionsFor(const Control& control, const Work& so_far) {
  return {.on = control.on,
          .timeout = control.timeout - so_far.time,
          .is_cancelled = control.is_cancelled};
}

// Writes a call's final files.
inline absl::Status Deliver(const std::vector<Output>& outputs, const Control& control) {
  HETD_RETURN_IF_ERROR(CheckNotCancelled(control));
  return control.pending != nullptr ? control.pending->Write(outputs)
                                    : WriteOutputs(outputs, control.guard_writes);
}

}  // namespace hetd::formats
