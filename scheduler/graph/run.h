// One submission of a stream of calls: what is asked, what is reported, and its state in between.
#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "scheduler/device/device.h"
#include "scheduler/graph/dot_recorder.h"
#include "scheduler/graph/expander.h"
#include "scheduler/graph/failure.h"
#include "scheduler/graph/footprint.h"
#include "scheduler/graph/task.h"
#include "scheduler/operation/task_stream.h"
#include "scheduler/placement/explanation.h"
#include "scheduler/placement/machine.h"
#include "scheduler/placement/policy.h"
#include "scheduler/trace/trace.h"

namespace hetd::scheduler {

// Seconds are those of the whole device: one of two cores that computes for a second counts half.
struct DeviceUse {
  int64_t tasks = 0;
  double busy_seconds = 0;
  double transfer_seconds = 0;  // In which it waited for copies, and computed nothing.
};

struct Shortcut;

struct RunReport {
  FailurePtr failure;  // The first in program order. Its cause may lie in an earlier run.
  int64_t tasks = 0;   // Those whose kernel ran.
  int64_t tasks_skipped = 0;
  DeviceSet devices = 0;  // That it could use.
  std::vector<DeviceUse> by_device;
  absl::flat_hash_map<const Kernel*, int64_t> tasks_by_kernel;
  int64_t bytes_copied = 0;
  double flops = 0;

  // Only at the end.
  double seconds = 0;
  std::string dot;
  Trace::Spans trace;
  std::vector<std::string> explanation;
  std::vector<std::string> warnings;
};

struct RunSpec {
  // Its calls must have passed Bind, or be as sound as if they had.
  TaskStream stream;
  // All that the stream names, apart from scratch buffers of its own making.
  Footprint footprint;
  DeviceSet devices = kAllDevices;
  bool record_dot = false;
  // Called once, on any thread and with no lock held, perhaps before Submit returns.
  std::function<void(RunReport)> on_done;
  // For Machine::Announce. It is called under the runtime's lock.
  std::function<void(const std::string&, Scalar)> on_figure;
  Policy* policy = nullptr;  // One of the runtime's, or null for the usual one.
  bool record_trace = false;
  bool explain = false;
};

// The runtime's record. Its lock guards whatever is not constant or atomic.
struct Run {
  enum class Phase : uint8_t { kInLine, kExpanding, kExpanded };

  RunId id = 0;
  DeviceSet devices = 0;
  Policy* policy = nullptr;
  bool is_ranked = false;  // Its tasks are ordered by the critical path.
  bool is_tight = false;   // Its data may not fit a device, so eviction is told of its tasks.
  // Its data does not fit all of them together. Then the links decide its time, so its tasks keep
  // to program order, which eviction foresees, and every worker fetches ahead.
  bool spills = false;
  DeviceSet ahead = 0;  // Where its tasks may be queued before their predecessors have ended.
  std::unique_ptr<Trace> trace;
  std::unique_ptr<Explanation> explanation;
  double began = 0;

  Phase phase = Phase::kInLine;
  std::optional<Expander> expander;
  std::optional<Footprint> footprint;  // Until the run leaves the line.
  std::unique_ptr<DotRecorder> dot;
  bool recording = false;
  int64_t tasks_added = 0;
  std::vector<TaskRef> ranked;  // In program order.
  std::vector<Task*> awaiting_rank;
  RunReport report;
  std::function<void(RunReport)> on_done;  // Until it is called.
  std::function<void(const std::string&, Scalar)> on_figure;

  Shortcut* shortcut = nullptr;  // That is running its first task.

  FailurePtr cancellation;  // Set before `cancelled`, and constant after.
  std::atomic<bool> cancelled = false;
  std::atomic<bool> suspended = false;  // The stream waits for a Fetch.

  // A thread may use the run for as long as it counts in `unfinished`.
  alignas(64) std::atomic<int64_t> unfinished = 0;
  std::atomic<int> executing = 0;
};

}  // namespace hetd::scheduler
