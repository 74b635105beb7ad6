// The parts of scheduling that need no thread, and what a run's tasks go through on their way into
// the graph. The runtime drives it with workers, and the simulator with a virtual clock.
#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/types/span.h"
#include "scheduler/graph/graph.h"
#include "scheduler/graph/meter.h"
#include "scheduler/graph/run.h"
#include "scheduler/memory/coherence.h"
#include "scheduler/placement/binding.h"
#include "scheduler/placement/cost_model.h"
#include "scheduler/workers/dispatcher.h"

namespace hetd::scheduler {

// The most unfinished tasks that one run has in the graph.
inline constexpr int64_t kUsualWindow = 4096;

// Over all the tasks that have been retired.
struct Totals {
  std::vector<DeviceUse> by_device;
  double first_use_seconds = 0;  // Of those devices' busy time. It is mostly compiling.
  int64_t bytes_copied = 0;
};

class Core {
 public:
  using Ready = absl::FunctionRef<void(Task*)>;

  // The devices and the lease, which may be null, must outlive it.
  Core(absl::Span<Device* const> devices, ModelData knowledge, const Lease* lease,
       const std::function<double()>& clock);

  // Uses up all of the spec but its footprint. `tuner` may be null.
  std::unique_ptr<Run> MakeRun(RunId id, RunSpec& spec, Autotuner* tuner);

  // What an algorithm is told, but for the parts that belong to a run.
  Machine MachineFor(DeviceSet devices, const Policy& policy);
  // For the graph's owner.
  const KernelBinding* BindingOf(const Kernel& kernel) { return bindings_.Of(kernel); }

  // The graph's owner calls these three. Add returns how many tasks the call has become. Each that
  // is ready, or is a follower, goes to `ready`: at once, or at Rank if its place depends on what
  // follows it.
  int64_t Add(Run& run, Call&& call, Ready ready);
  // After a series of additions: finds each task's critical path.
  void Rank(Run& run, Ready ready);
  void RetireFinished();

  // From any thread, for a task that has run or been skipped. Appends those that it makes ready.
  void Finish(Task* task, TaskList& ready);
  static void SortByUrgency(absl::Span<Task*> tasks);
  // Adds the trace and the explanation.
  RunReport FinalReport(Run& run) const;

  Policies policies;
  CostModel model;
  Coherence coherence;
  Meter meter;
  Dispatcher dispatcher;
  Graph graph;
  Totals totals;  // The graph's owner's.

 private:
  void AddOne(Run& run, Call&& call, Ready ready);
  void WeighData(const Footprint& footprint, Run& run) const;

  absl::Span<Device* const> devices_;
  const Lease* const lease_;
  const std::function<double()> clock_;
  Bindings bindings_;
};

}  // namespace hetd::scheduler
