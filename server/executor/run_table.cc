#include "server/executor/run_table.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "base/byte_count.h"
#include "base/status_macros.h"
#include "proto/wire.h"
#include "server/executor/program.h"

namespace hetd::executor {
namespace {

constexpr size_t kReportsKept = 4096;

scheduler::Scalar FromWire(const v1::Scalar& value) {
  return value.has_integer() ? scheduler::Scalar::Integer(value.integer())
                             : scheduler::Scalar::Real(value.real());
}

}  // namespace

absl::Status RunTable::Stage(uint64_t sequence, std::string batch) {
  if (staged_bytes_ + batch.size() > wire::kMaxGraphBytes) {
    return absl::OutOfRangeError(
        absl::StrCat("a packed graph may take at most ", ByteCount(wire::kMaxGraphBytes)));
  }
  staged_bytes_ += batch.size();
  staged_[sequence] = std::move(batch);
  return absl::OkStatus();
}

// Uses up the staged batches even if it fails.
absl::StatusOr<Submission> RunTable::Parse(v1::Submit& request) {
  auto graph = std::make_shared<v1::Body>();
  absl::Status status;
  const auto append = [&](const std::string& bytes) {
    if (status.ok() && !graph->add_batches()->ParseFromString(bytes)) {
      status = absl::InvalidArgumentError(
          "a task batch is malformed, has a name that is not UTF-8, or nests its loops too deeply");
    }
  };
  for (const uint64_t sequence : request.staged()) {
    if (const auto batch = staged_.extract(sequence)) {
      staged_bytes_ -= batch.mapped().size();
      append(batch.mapped());
    } else {
      status.Update(absl::NotFoundError(absl::StrCat("request ", sequence, " staged no batch")));
    }
  }
  append(std::exchange(*request.mutable_batch(), {}));
  HETD_RETURN_IF_ERROR(status);

  if (request.record_trace() && !request.wait()) {
    return absl::InvalidArgumentError("a trace is too large to be kept, so it needs `wait`");
  }
  if (!(request.timeout_seconds() >= 0)) {
    return absl::InvalidArgumentError("the timeout is negative, or not a number");
  }
  HETD_ASSIGN_OR_RETURN(const scheduler::DeviceSet devices,
                        messages::SelectDevices(context_.inventory, request.on()));
  HETD_ASSIGN_OR_RETURN(scheduler::Policy* const policy,
                        context_.runtime.policies().Find(request.policy()));
  return Submission{std::move(graph), std::move(request), devices, policy};
}

// `values` are those of a Repeat, or none for the Submit's own.
absl::StatusOr<std::shared_ptr<Program>> RunTable::Accept(const Submission& submission,
                                                          Values values, int64_t room_for_steps) {
  Scope scope{.catalog = &catalog_,
              .modules = &context_.modules,
              .inventory = &context_.inventory,
              .devices = submission.devices,
              .table = &context_.buffers};
  for (size_t place = 0; const v1::NamedScalar& given : submission.options.parameters()) {
    if (!values.empty() || given.value().value_case() != v1::Scalar::VALUE_NOT_SET) {
      const scheduler::Scalar value = values.empty() ? FromWire(given.value()) : values[place];
      scope.parameters.insert_or_assign(given.name(), Parameter{value, place});
    }
    ++place;
  }
  return Program::Accept(submission.graph, std::move(scope), context_.views, room_for_steps);
}

// The daemon counts the lane as one submission, for as long as it is busy.
void RunTable::CountEnd(uint64_t sequence) const {
  if (!lane::IsSequence(sequence)) context_.lease_holder.demand().submissions_ended.fetch_add(1);
}

absl::Status RunTable::Submit(uint64_t sequence, v1::Submit& request) {
  absl::Status status = TrySubmit(sequence, request);
  if (!status.ok()) CountEnd(sequence);
  return status;
}

absl::Status RunTable::TrySubmit(uint64_t sequence, v1::Submit& request) {
  HETD_ASSIGN_OR_RETURN(const Submission submission, Parse(request));
  HETD_ASSIGN_OR_RETURN(const std::shared_ptr<Program> program, Accept(submission, {}, 0));
  const uint64_t id = submission.options.keep_as();
  return Start(sequence, submission, *program, {},
               id != 0 ? context_.kept.Add(id, submission) : nullptr, nullptr);
}

absl::Status RunTable::Repeat(uint64_t sequence, const v1::Repeat& request) {
  absl::Status status = TryRepeat(sequence, request);
  if (!status.ok()) CountEnd(sequence);
  return status;
}

absl::Status RunTable::TryRepeat(uint64_t sequence, const v1::Repeat& request) {
  std::vector<scheduler::Scalar> values;
  for (const v1::Scalar& value : request.values()) {
    if (value.value_case() == v1::Scalar::VALUE_NOT_SET)
      return absl::InvalidArgumentError("a parameter was given no value");
    values.push_back(FromWire(value));
  }
  HETD_ASSIGN_OR_RETURN(const auto* graph, context_.kept.Find(request.graph()));
  HETD_RETURN_IF_ERROR(Prepare(**graph, values));
  return Start(sequence, *graph, values);
}

absl::Status RunTable::Prepare(KeptGraph& graph, Values values) {
  if (const int count = graph.submission.options.parameters_size(); std::ssize(values) != count) {
    return absl::InvalidArgumentError(
        absl::StrCat("the graph was kept with ", count, " parameters, not ", values.size()));
  }
  if (graph.program != nullptr && graph.program->StillHolds(values, context_.views))
    return absl::OkStatus();
  context_.kept.SetProgram(graph, nullptr);
  HETD_ASSIGN_OR_RETURN(std::shared_ptr<Program> program,
                        Accept(graph.submission, values, context_.kept.room_for_steps()));
  context_.kept.SetProgram(graph, std::move(program));
  return absl::OkStatus();
}

absl::Status RunTable::Start(uint64_t sequence, const std::shared_ptr<KeptGraph>& graph,
                             Values values, scheduler::Shortcut* running) {
  return Start(sequence, graph->submission, *graph->program, values, graph, running);
}

absl::Status RunTable::Start(uint64_t sequence, const Submission& submission, Program& program,
                             Values values, std::shared_ptr<KeptGraph> kept,
                             scheduler::Shortcut* running) {
  const v1::Submit& options = submission.options;
  if (running == nullptr) HETD_RETURN_IF_ERROR(context_.lease_holder.CheckRoomFor(program.steps()));
  context_.lease_holder.BeginRun(context_.runtime, program.steps());
  for (const Program::Use& use : *program.uses()) use.settlement->BeginUse(use.writes);
  if (kept != nullptr) ++kept->runs_in_graph;

  const auto results = std::make_shared<Results>();
  Active run{program.flops(), program.steps(),    results,        program.uses(),
             std::move(kept), running != nullptr, !options.wait()};
  if (options.wait()) {
    run.waiters.push_back(sequence);
  } else {
    context_.outbox.Respond(wire::Answer(sequence, absl::OkStatus()));
  }
  {
    const std::lock_guard lock(mutex_);
    active_.emplace(sequence, std::move(run));
    if (lane::IsSequence(sequence)) ++lane_runs_;
  }
  scheduler::RunSpec spec{
      program.Stream(values, results),
      program.footprint(),
      submission.devices,
      options.record_dot(),
      [this, sequence](scheduler::RunReport report) { End(sequence, std::move(report)); },
      [results](const std::string& name, scheduler::Scalar value) { results->Set(name, 0, value); },
      submission.policy,
      options.record_trace(),
      options.explain()};
  if (running != nullptr) {
    context_.runtime.Adopt(sequence, std::move(spec), *running);
  } else {
    context_.runtime.Submit(sequence, std::move(spec));
  }
  if (options.timeout_seconds() > 0) {
    // Only now can it be cancelled, and it may have ended already.
    const std::lock_guard lock(mutex_);
    if (active_.contains(sequence)) context_.watchdog.Watch(sequence, options.timeout_seconds());
  }
  return absl::OkStatus();
}

void RunTable::NoteInKeptGraph(const Active& run, const scheduler::RunReport& report) const {
  KeptGraph& graph = *run.kept;
  const int host = context_.runtime.model().host();
  if (!run.is_adopted && report.failure == nullptr) {
    const bool is_one = host != scheduler::kNoDevice && report.tasks == 1 &&
                        report.by_device[host].tasks == 1 && report.bytes_copied == 0;
    if (is_one) {
      // Busy seconds are those of the whole device. How many cores a team had is not known.
      const bool is_team = report.tasks_by_kernel.begin()->first->uses_team;
      graph.forecast.Add(report.by_device[host].busy_seconds *
                         (is_team ? 1 : context_.runtime.model().info(host).workers));
    }
    graph.was_one_host_task.store(is_one);
  }
  --graph.runs_in_graph;
}

// Answers under the lock, so that a Wait which finds the run gone is answered after its report.
void RunTable::End(uint64_t run, scheduler::RunReport report) {
  // Before the answer, after which the job may end at any moment.
  context_.models.SaveIfDue(context_.runtime.model());
  const std::lock_guard lock(mutex_);
  const Active ended = std::move(active_.extract(run).mapped());
  context_.lease_holder.EndRun(context_.runtime, ended.steps, report);
  CountEnd(run);
  context_.watchdog.Forget(run);
  for (const Program::Use& use : *ended.uses) {
    const std::shared_ptr<scheduler::Buffer> buffer = use.buffer.lock();
    const bool is_replicated =
        buffer != nullptr && scheduler::Coherence::IsReplicated({scheduler::Tile::Of(*buffer)});
    use.settlement->EndUse(use.writes, report.failure != nullptr, is_replicated);
  }
  if (ended.kept != nullptr) NoteInKeptGraph(ended, report);
  if (lane::IsSequence(run)) {
    --lane_runs_;
    context_.on_lane_run_end();
  }

  v1::Response described = Describe(std::move(report), ended.flops_expected, *ended.results);
  described.mutable_run()->set_done(true);
  described.set_is_kept(ended.kept != nullptr);
  for (std::string& warning : context_.models.TakeWarnings()) {
    described.mutable_run()->add_warnings(std::move(warning));
  }
  if (!lane::IsSequence(run) && std::ranges::all_of(ended.waiters, lane::IsSequence)) {
    context_.outbox.Send({});  // The daemon looks at the demand again.
  }
  if (ended.waiters.size() == 1 && !ended.keeps_report) {
    Answer(ended.waiters.front(), std::move(described));
    return;
  }
  for (const uint64_t waiter : ended.waiters) Answer(waiter, described);
  if (!ended.keeps_report) return;
  ended_[run] = std::move(described);
  if (ended_.size() > kReportsKept) ended_.erase(ended_.begin());
}

absl::Status RunTable::Wait(uint64_t sequence, const v1::Wait& request) {
  std::optional<scheduler::RunReport> progress;
  if (request.poll()) progress = context_.runtime.Progress(request.run());

  const std::lock_guard lock(mutex_);
  if (const auto active = active_.find(request.run()); active != active_.end()) {
    if (progress) {
      const Active& run = active->second;
      Answer(sequence, Describe(*std::move(progress), run.flops_expected, *run.results));
    } else {
      active->second.waiters.push_back(sequence);  // For a poll, its end is on the way.
    }
  } else if (const auto ended = ended_.find(request.run()); ended != ended_.end()) {
    Answer(sequence, ended->second);
  } else {
    return absl::NotFoundError(absl::StrCat("there is no run ", request.run(), ", nor its report"));
  }
  return absl::OkStatus();
}

void RunTable::Cancel(uint64_t run) {
  // Views are runs to the runtime too, and are not for cancelling.
  if (const std::lock_guard lock(mutex_); !active_.contains(run)) return;
  context_.runtime.Cancel(run);
}

bool RunTable::IsIdle() {
  const std::lock_guard lock(mutex_);
  return active_.empty();
}

bool RunTable::HasLaneRuns() {
  const std::lock_guard lock(mutex_);
  return lane_runs_ > 0;
}

v1::Response RunTable::Describe(scheduler::RunReport report, double flops_expected,
                                const Results& results) const {
  v1::Response response;
  if (!report.trace.tasks.empty() || !report.trace.transfers.empty()) {
    *response.mutable_trace() = messages::ToWire(report.trace, context_.frame);
  }
  v1::RunReport& out = *response.mutable_run();
  out = messages::ToWire(std::move(report), context_.inventory.devices());
  out.set_flops_expected(flops_expected);
  results.CopyTo(out);
  return response;
}

void RunTable::Answer(uint64_t sequence, v1::Response response) {
  response.set_sequence(sequence);
  context_.outbox.Respond(std::move(response));
}

}  // namespace hetd::executor
