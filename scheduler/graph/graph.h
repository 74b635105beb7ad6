// The unfinished tasks of a job, and the dependencies inferred between them.
#pragma once

#include <atomic>
#include <cstdint>
#include <deque>
#include <memory>
#include <optional>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "scheduler/graph/dot_recorder.h"
#include "scheduler/graph/task.h"
#include "scheduler/operation/call.h"

namespace hetd::scheduler {

using TaskList = absl::InlinedVector<Task*, 8>;

// One thread at a time owns the graph and may call anything. Any thread may call Finish meanwhile:
// it takes no lock wider than one task.
class Graph {
 public:
  Graph() = default;
  Graph(const Graph&) = delete;
  Graph& operator=(const Graph&) = delete;
  ~Graph();

  // Appends a task to the program, after all that it conflicts with. It stays the owner's until
  // Start. `dot`, if not null, is told of the task and its edges.
  Task* Add(Call&& call, Ahead ahead, DotRecorder* dot);
  // True if the task is ready now, or is a follower. Otherwise it will come out of a predecessor's
  // Launch or Finish.
  static bool Start(Task* task) { return Release(task, task->ahead.devices != 0, nullptr); }

  // The task's work is queued, and others may be queued behind it. Appends those that become
  // followers. Returns whether it has successors other than views, and all are bound to its device.
  static bool Launch(Task* task, const std::shared_ptr<Flight>& flight, TaskList& followers);
  // What a task that has been given out must wait for, which is nothing if it is ready. No result
  // if it has to wait on the host: it has failed, or its leads are not on `device`.
  static std::optional<Flights> LeadsOf(Task& task, int device);
  // Gives a follower back. True if it is ready by now, and so still the caller's.
  static bool Decline(Task* task);

  // Rectangles that cover the tile, each with one last writer. None if no task is using its buffer.
  static std::vector<Rect> PartsByWriter(const Tile& tile);

  // Whether a tile of the buffer may have failed. No task may be using the buffer.
  static bool MayHoldFailure(const Buffer& buffer);

  // Marks the task done, with whatever failure it holds, and appends the tasks that this makes
  // ready, or followers. The caller may not touch it again.
  void Finish(Task* task, TaskList& ready);

  // Calls inspect(const Task&) on every finished task, and returns it to the pool.
  template <typename Inspect>
  void RetireFinished(Inspect&& inspect) {
    Task* task = finished_.exchange(nullptr, std::memory_order_acquire);
    while (task != nullptr) {
      Task* next = task->next;
      inspect(*task);
      Retire(task);
      task = next;
    }
  }

  // From a call with true to its match with false, retired tasks are not forgotten, so that a
  // DotRecorder sees every edge however fast the tasks run. The pairs nest.
  void KeepHistory(bool keep) { history_keepers_ += keep ? 1 : -1; }

  int64_t unretired() const { return unretired_; }

 private:
  // One predecessor has finished. `flight` is its own, if it had one.
  static bool Release(Task* task, bool may_run_ahead, const Flight* flight);
  void Infer(Task* task, const Operand& operand, DotRecorder* dot);
  void Remember(TaskRefs& refs, Task* task) const;
  void Retire(Task* task);
  void ReleaseBuffer(Buffer& buffer) const;

  std::deque<Task> storage_;
  Task* pool_ = nullptr;
  uint64_t last_serial_ = 0;
  int64_t unretired_ = 0;
  int history_keepers_ = 0;
  alignas(64) std::atomic<Task*> finished_ = nullptr;
};

}  // namespace hetd::scheduler
