// The checks that proto/operations/control.toml names.
#pragma once

#include <cstdint>

#include "absl/status/status.h"
#include "scheduler/operation/call.h"

namespace hetd::control {

// A noop sets no element, so this makes a tile that it claims to write keep its value too.
absl::Status KeepWritten(scheduler::Call& call);

// Refuses a number beyond the last tunable kernel's.
absl::Status CheckTunable(int64_t number);

}  // namespace hetd::control
