// What the calls of hetd's libraries share: how a caller steers a computation, and what it cost.
// The libraries print nothing and handle no signal. It comes with hetd::formats.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/string_view.h"
#include "absl/time/time.h"
#include "hetd/formats/outputs.h"
#include "hetd/run.h"

namespace hetd {

// Its callbacks are called on the thread that made the call.
struct Control {
  std::vector<std::string> on{};  // As in RunOptions.
  // After computing for so long, the call returns DeadlineExceeded.
  absl::Duration timeout = absl::InfiniteDuration();
  // Is given the fraction done, and a note for a person, which may be empty.
  std::function<void(double fraction, absl::string_view note)> on_progress{};
  // Is asked a few times a second while the node computes. Once it is true, the call returns
  // Cancelled, and writes no final file.
  std::function<bool()> is_cancelled{};

  // For a program that must not leave a temporary file behind when a signal ends it.
  formats::GuardFactory guard_writes{};
  // If set, the call's final files are written there, and the caller commits them with its own.
  formats::PendingOutputs* pending = nullptr;
};

struct Work {
  void Add(const RunReport& run, absl::Duration took) {
    time += took;
    tasks += run.tasks;
    for (const auto& [device, count] : run.tasks_by_device) tasks_by_device[device] += count;
    bytes_copied += run.bytes_copied;
  }

  absl::Duration time;  // Without reading and writing files.
  int64_t tasks = 0;
  std::map<std::string, int64_t> tasks_by_device;
  int64_t bytes_copied = 0;  // Between memory spaces.
};

}  // namespace hetd
