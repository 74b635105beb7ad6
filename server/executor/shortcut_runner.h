// Runs a kept graph of one task on the worker that has read its request, past the runtime's graph.
// That is right for as long as nothing else is asked of the job. If something is, the task is
// entered in the graph as it runs, and ends like any other.
#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <mutex>

#include "absl/container/inlined_vector.h"
#include "absl/functional/function_ref.h"
#include "scheduler/runtime/runtime.h"
#include "server/executor/kept_graphs.h"
#include "server/executor/lane_outbox.h"
#include "server/executor/lease_holder.h"
#include "server/executor/model_store.h"
#include "server/executor/run_table.h"

namespace hetd::executor {

// For the thread whose turn it is to handle requests.
class ShortcutRunner {
 public:
  struct Context {
    scheduler::Runtime& runtime;
    RunTable& runs;
    const LeaseHolder& lease_holder;
    ModelStore& models;
  };

  ShortcutRunner(const Context& context, LaneOutbox& outbox) : context_(context), outbox_(outbox) {}

  // Whether the graph, which RunTable has prepared, has a shortcut. This makes it.
  bool HasShortcut(KeptGraph& graph);
  // Whether that could run now.
  bool MayTake(const KeptGraph& graph) const;

  // On a leased worker. It gives up the turn while the task runs, and returns without it if the run
  // was adopted meanwhile. Otherwise it calls `before_answer` with the turn, and then answers.
  void Take(uint64_t sequence, std::shared_ptr<KeptGraph> graph, Values values, int spared,
            std::unique_lock<std::mutex>& turn, absl::FunctionRef<void()> before_answer);

  // Must come first in every other turn.
  void AdoptRunning();
  // From any thread.
  bool is_running() const { return running_.load(std::memory_order_relaxed) != nullptr; }

 private:
  // It lies on the stack of the worker that runs it.
  struct Running {
    uint64_t sequence;
    std::shared_ptr<KeptGraph> graph;
    std::shared_ptr<scheduler::Shortcut> shortcut;
    absl::InlinedVector<scheduler::Scalar, 8> values;
    std::atomic<bool> is_adopted = false;
  };

  void Answer(const Running& run);

  const Context context_;
  LaneOutbox& outbox_;
  std::atomic<Running*> running_ = nullptr;
};

}  // namespace hetd::executor
