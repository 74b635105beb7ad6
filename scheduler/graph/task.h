// A call that has its place in the graph.
#pragma once

#include <atomic>
#include <cstdint>
#include <memory>

#include "absl/container/inlined_vector.h"
#include "base/spin_lock.h"
#include "scheduler/graph/failure.h"
#include "scheduler/operation/call.h"
#include "scheduler/operation/work.h"

namespace hetd::scheduler {

struct Flight;
struct KernelBinding;
struct Run;

using Flights = absl::InlinedVector<std::shared_ptr<Flight>, 2>;

// How a task may run ahead of the host.
struct Ahead {
  // The accelerators on which it may be queued while its predecessors are still in flight there.
  DeviceSet devices = 0;
  // It has no other device to go to, so queueing it early takes no choice from the policy.
  bool is_bound = false;
};

// Tasks are pooled. The graph's owner fills one in, the thread that takes `waiting` to zero has it
// until Graph::Finish, and then it is the owner's again. A thread may also be given a task as a
// follower, when all its unfinished predecessors are in flight on one accelerator. Those are its
// leads. They can still pass it a failure, and they finish before it does.
struct Task {
  struct Edge {
    Task* successor;
    bool carries_failure;  // False where the successor only overwrites what this task used.
    bool may_run_ahead;    // The successor, on some device. Asking it would cost a cache miss.
  };

  // Its place in the whole program, from 1. It is 0 while the task lies in the pool.
  uint64_t serial = 0;
  std::atomic<int32_t> waiting = 0;  // Unfinished predecessors.

  SpinLock lock;  // Guards this group while predecessors or the owner may reach it.
  bool done = false;
  FailurePtr failure;
  absl::InlinedVector<Edge, 3> successors;
  std::shared_ptr<Flight> flight;  // Its own, if others may follow it.
  Flights leads;
  int follows = kNoDevice;    // Where its leads were when it was given out as a follower.
  bool was_declined = false;  // As a follower. It is not offered again.

  Ahead ahead;  // Constant.
  Call call;
  Run* run = nullptr;
  int64_t index = 0;  // Its place in its run.
  const KernelBinding* binding = nullptr;

  Work work;
  DeviceSet candidates = 0;  // Those that may run its kernel.
  // The predicted seconds from its start to the end of all that is known to follow it, or 0.
  std::atomic<float> path = 0;
  // Another thread is fetching its tiles ahead of it, and it may not start yet.
  std::atomic<bool> is_lent = false;
  bool is_assigned = false;  // It counts in a device's backlog.

  int device = kNoDevice;  // Where its kernel ran, if it did.
  int64_t bytes_copied = 0;
  // Of the whole device's time: what it computed for, and what it waited for copies.
  double busy = 0;
  double stalled = 0;
  bool is_first_use = false;  // Of its kernel on its accelerator.

  Task* next = nullptr;  // In the list of finished tasks, or in the pool.
};

// A reference that may outlive its task. Only the graph's owner follows one.
struct TaskRef {
  Task* task = nullptr;
  uint64_t serial = 0;

  // The task, unless it has been retired.
  Task* get() const { return task != nullptr && task->serial == serial ? task : nullptr; }
};

using TaskRefs = absl::InlinedVector<TaskRef, 2>;

// The target of explicit edges: see Order. Only the graph's owner touches one.
struct Milestone {
  TaskRefs tasks;
  FailurePtr failure;  // Of those that have been retired.
};

}  // namespace hetd::scheduler
