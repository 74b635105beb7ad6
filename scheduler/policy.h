// Decides which worker runs which ready task. A policy sees no thread, clock or driver, so the same
// code serves the executor, unit tests and simulated nodes.
#pragma once

#include <cstdint>
#include <vector>

#include "scheduler/device.h"

namespace hetd::scheduler {

struct Task;

// Workers are numbered through all the devices in turn.
inline constexpr int kNoWorker = -1;
inline constexpr int kNoDevice = -1;

struct ReadyTask {
  Task* task;
  int64_t priority;
  uint64_t serial;    // Its place in program order.
  DeviceSet devices;  // Those that may run it: at least one.
};

// Thread-safe. A Pop that is ordered after a Push by sequentially consistent operations sees it.
class Policy {
 public:
  virtual ~Policy() = default;

  // Takes a task whose data lies on device `home`, and which `releaser` made ready; either may be
  // absent. Returns the worker that it would like to run it. That worker may not be leased, so any
  // other that may run the task must be able to Pop it.
  virtual int Push(const ReadyTask& task, int home, int releaser) = 0;

  // The worker's next task, or null if there is none that it may run.
  virtual Task* Pop(int worker) = 0;
};

}  // namespace hetd::scheduler
