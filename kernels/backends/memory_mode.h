// Naming a device's memory modes and choosing among them, through the device interface alone. Each
// function needs a device on which nothing is allocated or attached.
#pragma once

#include <string>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "absl/time/time.h"
#include "scheduler/device/device.h"

namespace hetd::backends {

// "copy", "in-place", "coarse-svm" or "fine-svm".
const char* NameOf(scheduler::MemoryMode mode);

// If the device has no such mode, the error lists those that it has.
absl::Status SetMemoryMode(scheduler::Device& device, absl::string_view name);

// How long a small job takes in the present mode: its data reaches the device, kernels pass over it
// many times, and it returns. A wrong result is an error. Setting up and pinning are not counted.
absl::StatusOr<absl::Duration> TimeMemoryMode(scheduler::Device& device);

// Sets the mode that serves the device best, and says for a person how it was chosen. If every mode
// fails, that is the device's first.
std::string ChooseMemoryMode(
    scheduler::Device& device,
    absl::FunctionRef<absl::StatusOr<absl::Duration>(scheduler::Device&)> time = TimeMemoryMode);

}  // namespace hetd::backends
