#include "server/executor/shortcut_runner.h"

#include <bit>
#include <thread>
#include <utility>

namespace hetd::executor {
namespace {

// What it costs a client to give its core to a worker and to get it back.
constexpr double kLendingSeconds = 5e-6;

bool AsksForMore(const v1::Submit& options) {
  return !options.wait() || options.record_dot() || options.record_trace() || options.explain() ||
         options.timeout_seconds() > 0;
}

lane::Number NumberOf(const scheduler::Scalar& value) {
  if (value.is_integer()) return {lane::Number::kInteger, std::bit_cast<uint64_t>(value.integer())};
  return {lane::Number::kReal, std::bit_cast<uint64_t>(value.real())};
}

}  // namespace

bool ShortcutRunner::HasShortcut(KeptGraph& graph) {
  if (graph.lacks_shortcut || !graph.was_one_host_task.load(std::memory_order_relaxed))
    return false;
  if (graph.shortcut != nullptr) return true;
  const Submission& submission = graph.submission;
  if (const auto& sole = graph.program->sole_call(); sole && !AsksForMore(submission.options)) {
    graph.shortcut = context_.runtime.MakeShortcut(sole->step->Copy().call, submission.devices,
                                                   submission.policy);
  }
  graph.lacks_shortcut = graph.shortcut == nullptr;
  return !graph.lacks_shortcut;
}

bool ShortcutRunner::MayTake(const KeptGraph& graph) const {
  return context_.runtime.MayTake(*graph.shortcut, graph.forecast) &&
         context_.lease_holder.HasRoomFor(graph.program->steps());
}

void ShortcutRunner::Take(uint64_t sequence, std::shared_ptr<KeptGraph> graph, Values values,
                          int spared, std::unique_lock<std::mutex>& turn,
                          absl::FunctionRef<void()> before_answer) {
  Running run{sequence, nullptr, graph->shortcut, {values.begin(), values.end()}};
  run.graph = std::move(graph);
  scheduler::Shortcut& shortcut = *run.shortcut;
  run.graph->program->sole_call()->step->SetVariables(values, shortcut.task.call);
  running_.store(&run, std::memory_order_relaxed);
  turn.unlock();
  context_.runtime.Take(shortcut, sequence, run.graph->forecast, spared);

  // Whoever has the turn is about to adopt the run, and may then keep the turn for long.
  while (!run.is_adopted.load() && !turn.try_lock()) std::this_thread::yield();
  if (!run.is_adopted.load() && shortcut.status.ok()) {
    running_.store(nullptr, std::memory_order_relaxed);
    context_.runtime.Count(shortcut);
    if (shortcut.seconds >= scheduler::kShortestLesson)
      context_.models.SaveIfDue(context_.runtime.model());
    before_answer();
    Answer(run);
    return;
  }
  if (turn.owns_lock()) {
    // A failure has to reach the task's outputs, which only the graph can see to.
    if (!run.is_adopted.load()) AdoptRunning();
    turn.unlock();
  }
  context_.runtime.FinishAdopted(shortcut);
}

// Nothing has changed since the run was prepared, so it cannot be refused.
void ShortcutRunner::AdoptRunning() {
  if (!is_running()) return;
  Running* const run = running_.exchange(nullptr);
  context_.runs.Start(run->sequence, run->graph, run->values, run->shortcut.get()).IgnoreError();
  run->is_adopted.store(true);
}

void ShortcutRunner::Answer(const Running& run) {
  KeptGraph& graph = *run.graph;
  const scheduler::Shortcut& shortcut = *run.shortcut;
  const Program::SoleCall& sole = *graph.program->sole_call();
  std::optional<scheduler::Scalar> result;
  if (const scheduler::Tile& tile = sole.result_tile; sole.result != nullptr) {
    result = scheduler::ScalarAt(tile.type(), tile.buffer->At(tile.rect));
  }

  // Lending pays if the client's core, as one more among the others, saves more than it costs.
  const double cores = context_.runtime.model().info(shortcut.task.device).workers;
  const bool wants_core = shortcut.task.call.kernel->uses_team &&
                          graph.forecast.seconds() > kLendingSeconds * cores * (cores - 1);
  if (graph.has_pattern &&
      outbox_.Post({run.sequence, shortcut.seconds, shortcut.task.busy,
                    result ? NumberOf(*result) : lane::Number(), wants_core ? 1U : 0U})) {
    return;
  }
  Results results;
  if (result) results.Set(*sole.result, 0, *result);
  v1::Response response =
      context_.runs.Describe(context_.runtime.ReportOf(shortcut, graph.submission.devices),
                             graph.program->flops(), results);
  response.set_sequence(run.sequence);
  response.mutable_run()->set_done(true);
  graph.has_pattern |= outbox_.Post(std::move(response), lane::kPattern);
}

}  // namespace hetd::executor
