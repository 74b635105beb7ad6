// Runs streams of calls on a set of devices, with the result of running them in program order.
//
// There is no scheduler thread on the common path. Submit expands the first window of a run, and
// the worker that finishes half of it expands the next. Finishing a task takes no lock wider than
// one task and one worker's queue.
#pragma once

#include <condition_variable>
#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <thread>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/inlined_vector.h"
#include "scheduler/device/device.h"
#include "scheduler/device/lease.h"
#include "scheduler/graph/admission.h"
#include "scheduler/graph/run.h"
#include "scheduler/runtime/core.h"
#include "scheduler/runtime/shortcut.h"
#include "scheduler/runtime/task_runner.h"
#include "scheduler/workers/worker_pool.h"

namespace hetd::scheduler {

struct RuntimeOptions {
  int64_t window = kUsualWindow;
  // Waking a worker costs more than a tiny task does, so Submit runs the first few of those itself,
  // up to this many flops or elements in all.
  double caller_budget = 32768;
  // Null holds everything.
  const Lease* lease = nullptr;
  Watcher* watcher = nullptr;
  const TuningStore* tunings = nullptr;
  ModelData knowledge;
  Inbox* inbox = nullptr;
};

class Runtime {
 public:
  // At most kMaxDevices, of which at most one is the host. They must outlive the runtime.
  explicit Runtime(std::vector<Device*> devices, const RuntimeOptions& options = {});
  Runtime(const Runtime&) = delete;
  Runtime& operator=(const Runtime&) = delete;
  // Waits for running tasks and drops the rest, unreported.
  ~Runtime();

  // Program order is the order of these calls, so one thread at a time makes them. Each takes a
  // bounded time, however long the run. A worker that calls it must ask for a task next.
  void Submit(RunId id, RunSpec spec) { Submit(id, std::move(spec), nullptr); }
  // Every run has ended, and its tasks have left the graph.
  bool IsIdle() const { return open_runs_.load() == 0; }

  // Null unless the call is one task, or expands to one, that the host can run. Its expansion must
  // have no other effect.
  std::unique_ptr<Shortcut> MakeShortcut(Call call, DeviceSet devices, Policy* policy);
  // For the thread whose turn it is to Submit.
  bool MayTake(const Shortcut& shortcut, const Forecast& forecast) const;
  // On a leased worker of the host: runs the shortcut in place of a Submit. It does not wake the
  // worker `spared`. Until it has returned, the next Submit must be Adopt.
  void Take(Shortcut& shortcut, RunId id, Forecast& forecast, int spared);
  // After Take, one of two things follows. If it succeeded and was not adopted, this.
  void Count(const Shortcut& shortcut);
  // Or, perhaps while it is still running, the run that it stands for is submitted, with the
  // shortcut for its first task. Once both have returned, FinishAdopted ends that task.
  void Adopt(RunId id, RunSpec spec, Shortcut& shortcut);
  void FinishAdopted(Shortcut& shortcut);
  // What a run of that shortcut alone would have reported.
  RunReport ReportOf(const Shortcut& shortcut, DeviceSet devices) const;

  // Wakes a leased worker of the host, other than `spared`, to poll the inbox. False if none slept.
  bool WakeLookout(int spared);
  bool HoldsCores();
  bool IsLeased(int worker) const { return pool_.IsLeased(worker); }
  // The host's worker whose thread this is, or kNoWorker.
  int CurrentCore() const;

  // The run is reported once its running tasks have finished. What its other tasks would have
  // written fails; for the part not yet expanded, that is the written hulls of its footprint.
  void Cancel(RunId id, absl::Status cause = absl::CancelledError("the run was cancelled"));

  // The figures so far, or nothing if the run has been reported.
  std::optional<RunReport> Progress(RunId id);

  void LeaseGrew();

  // Unless a run is in progress, brings every tile home and closes the accelerators. `buffers` are
  // all that the caller holds. Not at the same time as Submit or Coherence::Shed.
  void CloseDevices(absl::Span<Buffer* const> buffers);
  // Those that it would close.
  DeviceSet open_devices() const;

  Policies& policies() { return core_.policies; }
  CostModel& model() { return core_.model; }
  Coherence& coherence() { return core_.coherence; }
  // The devices that tasks are queued for.
  DeviceSet backlogged() const { return core_.dispatcher.backlogged(); }
  Totals totals();

 private:
  // What one thread has to see to before it goes back to its own work.
  struct PendingWork {
    int worker = kNoWorker;
    bool will_pop = false;  // It is about to ask for a task, so its first task needs no wake-up.
    double budget = 0;      // What is left of caller_budget.
    Shortcut* adopts = nullptr;  // It is running the first task that becomes ready.
    TaskList released;           // Ready, and not yet placed.
    TaskList own;                // Ready, for this thread to settle.
    absl::InlinedVector<RunId, 2> due;
    std::vector<std::pair<std::function<void(RunReport)>, RunReport>> reports;
  };

  // With no lock held: runtime.cc.
  void Submit(RunId id, RunSpec spec, Shortcut* running);
  void Execute(Task* task, int worker);
  void Settle(Task* task, TaskRunner::WorkerContext* context, PendingWork& pending);
  void LetGo(Task* task, int device, PendingWork& pending);
  void Drain(PendingWork& pending);
  void Oversee();
  std::unique_lock<std::mutex> Lock();
  // With or without it.
  void Place(Task* task, PendingWork& pending);
  void Wake(Dispatcher::Target target, PendingWork& pending);
  bool IsForCaller(const Task& task, PendingWork& pending);

  // With no lock held: runtime_accelerators.cc.
  void Feed(Task* task, int worker);
  bool MayPop(int worker) const;
  std::optional<Pipeline::Ticket> Issue(Task* task, int worker);
  bool MustWaitForContext(int device);
  void PutBack(Task* task, int device, PendingWork& pending);
  void Complete(Pipeline::Ticket ticket, int worker, bool will_pop);

  // With the lock held: runtime_shortcuts.cc.
  static void HoldForShortcut(Task* task, PendingWork& pending);

  // With the lock held: runtime_expansion.cc.
  void Advance(RunId id, PendingWork& pending);
  void Expand(Run& run, PendingWork& pending);
  int64_t AddTask(Run& run, Call&& call, PendingWork& pending);
  void EndExpansion(Run& run);
  void LeaveLine(Run& run, PendingWork& pending);

  const std::vector<Device*> devices_;
  const RuntimeOptions options_;
  Core core_;
  TaskRunner runner_;
  std::vector<TaskRunner::WorkerContext> contexts_;  // By worker.
  TaskRunner::WorkerContext caller_;

  std::mutex turnstile_;
  std::mutex mutex_;  // Whoever holds it owns the graph.
  Admission admission_;
  absl::flat_hash_map<RunId, std::unique_ptr<Run>> runs_;
  std::atomic<size_t> open_runs_ = 0;         // Its size.
  std::atomic<double> shortcut_seconds_ = 0;  // Of the host, beside the core's totals.

  // The overseer expands the runs that a thread passed on, rather than be kept from its own work
  // for ever. While devices have backlogs, it also has the dispatcher review them.
  std::mutex overseer_mutex_;
  std::condition_variable overseer_needed_;
  std::vector<RunId> passed_on_;
  std::atomic<bool> is_reviewing_ = false;
  std::atomic<bool> stopping_ = false;

  WorkerPool pool_;
  std::thread overseer_;
};

}  // namespace hetd::scheduler
