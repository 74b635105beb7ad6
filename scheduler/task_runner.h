// Carries out one task: brings its tiles, runs its kernel's variant, and records how it went.
#pragma once

#include <memory>
#include <vector>

#include "absl/container/node_hash_map.h"
#include "absl/status/status.h"
#include "absl/types/span.h"
#include "scheduler/coherence.h"
#include "scheduler/device.h"
#include "scheduler/kernel.h"
#include "scheduler/task.h"
#include "scheduler/tuner.h"
#include "scheduler/watcher.h"

namespace hetd::scheduler {

// A kernel matched with a runtime's devices.
struct KernelBinding {
  std::vector<Kernel::Function> variants;  // By device.
  DeviceSet devices = 0;                   // Those that have one.
};

// Thread-safe, apart from Bind. Each function that takes a task needs the caller to have it alone.
class TaskRunner {
 public:
  // The devices and the other two, which may be null, must outlive this.
  TaskRunner(absl::Span<Device* const> devices, Watcher* watcher, const TuningStore* store);

  // Valid for the life of the runner. One thread at a time may call this.
  const KernelBinding* Bind(const Kernel& kernel);

  // Where the task may run. If nowhere, the task has been failed.
  DeviceSet Candidates(Task& task) const;
  // The device that holds the task's data, or kNoDevice.
  int HomeOf(const Task& task);
  int host_device() const { return host_device_; }
  const Speeds& speeds() const { return speeds_; }
  Tuner& tuner() { return tuner_; }

  // Runs the kernel on `device`. `queue` is the calling thread's own there, made on first use.
  void RunKernel(Task& task, int device, std::unique_ptr<Queue>& queue, Team& team);
  // Performs the task's host action, or tells it of the task's failure.
  void RunAction(Task& task);

 private:
  absl::Status TryKernel(Task& task, int device, std::unique_ptr<Queue>& queue, Team& team);
  void Fail(Task& task, int device, const absl::Status& cause) const;

  absl::Span<Device* const> devices_;
  Watcher* watcher_;
  int host_device_;
  DeviceSet with_f64_ = 0;
  Coherence coherence_;
  Speeds speeds_;
  Tuner tuner_;
  absl::node_hash_map<const Kernel*, KernelBinding> bindings_;
};

}  // namespace hetd::scheduler
