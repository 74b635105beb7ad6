// The client's runs: taking them in, and answering those who wait for them.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/inlined_vector.h"
#include "absl/status/statusor.h"
#include "hetd/v1/graph.pb.h"
#include "hetd/v1/hetd.pb.h"
#include "kernels/catalog.h"
#include "scheduler/runtime/runtime.h"
#include "server/executor/buffer_table.h"
#include "server/executor/kept_graphs.h"
#include "server/executor/lease_holder.h"
#include "server/executor/model_store.h"
#include "server/executor/module_table.h"
#include "server/executor/outbox.h"
#include "server/executor/results.h"
#include "server/executor/view_table.h"
#include "server/executor/watchdog.h"

namespace hetd::executor {

// Called by the thread whose turn it is to handle requests. Runs end on any thread.
class RunTable {
 public:
  struct Context {
    scheduler::Runtime& runtime;
    const v1::Inventory& inventory;  // In the runtime's order.
    const BufferTable& buffers;
    const ViewTable& views;
    KeptGraphs& kept;
    ModuleTable& modules;
    Watchdog& watchdog;
    Outbox& outbox;
    const LeaseHolder& lease_holder;
    ModelStore& models;
    messages::TraceFrame frame;
    // Called when a run from the lane has ended, before it is answered.
    std::function<void()> on_lane_run_end;
  };

  explicit RunTable(Context context) : context_(std::move(context)) {}

  absl::Status Stage(uint64_t sequence, std::string batch);

  // These answer the request themselves, now or later, unless they return a refusal. Submit uses
  // its request up.
  absl::Status Submit(uint64_t sequence, v1::Submit& request);
  absl::Status Repeat(uint64_t sequence, const v1::Repeat& request);
  absl::Status Wait(uint64_t sequence, const v1::Wait& request);

  // Repeat, in its two steps. Prepare leaves the graph with a program that holds for the values.
  // `running` is the graph's shortcut if that has already begun as this run.
  absl::Status Prepare(KeptGraph& graph, Values values);
  absl::Status Start(uint64_t sequence, const std::shared_ptr<KeptGraph>& graph, Values values,
                     scheduler::Shortcut* running = nullptr);

  // The answer to a run that has ended.
  v1::Response Describe(scheduler::RunReport report, double flops_expected,
                        const Results& results) const;

  void Cancel(uint64_t run);
  bool IsIdle();
  bool HasLaneRuns();

 private:
  struct Active {
    double flops_expected = 0;
    int64_t steps = 0;
    std::shared_ptr<Results> results;
    std::shared_ptr<const std::vector<Program::Use>> uses;
    std::shared_ptr<KeptGraph> kept;
    bool is_adopted = false;
    bool keeps_report = false;
    absl::InlinedVector<uint64_t, 1> waiters;  // Sequence numbers.
  };

  absl::StatusOr<Submission> Parse(v1::Submit& request);
  absl::StatusOr<std::shared_ptr<Program>> Accept(const Submission& submission, Values values,
                                                  int64_t room_for_steps);
  absl::Status TrySubmit(uint64_t sequence, v1::Submit& request);
  absl::Status TryRepeat(uint64_t sequence, const v1::Repeat& request);
  absl::Status Start(uint64_t sequence, const Submission& submission, Program& program,
                     Values values, std::shared_ptr<KeptGraph> kept, scheduler::Shortcut* running);
  void CountEnd(uint64_t sequence) const;
  void End(uint64_t run, scheduler::RunReport report);
  void NoteInKeptGraph(const Active& run, const scheduler::RunReport& report) const;
  void Answer(uint64_t sequence, v1::Response response);

  const Context context_;
  const kernels::Catalog catalog_;
  absl::flat_hash_map<uint64_t, std::string> staged_;
  size_t staged_bytes_ = 0;

  std::mutex mutex_;
  absl::flat_hash_map<uint64_t, Active> active_;
  int64_t lane_runs_ = 0;  // Of those.
  std::map<uint64_t, v1::Response> ended_;
};

}  // namespace hetd::executor
