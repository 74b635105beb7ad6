// Built-in operations, graphs and runs, for C.
#include <optional>
#include <string>
#include <type_traits>
#include <utility>

#include "absl/strings/str_cat.h"
#include "client/c/arguments.h"
#include "client/c/boundary.h"
#include "client/c/handles.h"

namespace hetd::c {
namespace {

absl::Status CheckWhole(const hetd_graph& graph) {
  if (!graph.is_torn) return absl::OkStatus();
  return absl::FailedPreconditionError(
      "the graph is unusable, since a step was added only in part");
}

// `add` is given the SDK's graph and options.
absl::Status AddStep(hetd_graph* graph, const hetd_step_options* options, const auto& add) {
  HETD_REQUIRE(graph);
  HETD_RETURN_IF_ERROR(CheckWhole(*graph));
  StepOptions step;
  if (options != nullptr) {
    step.priority = options->priority;
    step.on = DevicesIn(options->on);
  }
  graph->is_torn = true;
  add(graph->graph, step);
  graph->is_torn = false;
  return absl::OkStatus();
}

absl::Status AddLoop(hetd_graph* graph, const hetd_kernel* kernel, int dimensions,
                     const hetd_arg* extents, int count, const hetd_arg* args, int reduction,
                     decltype(Loop::result) result, const hetd_step_options* options) {
  HETD_REQUIRE(kernel);
  Loop loop{.kernel = kernel->kernel, .range = {}, .result = std::move(result)};
  HETD_ASSIGN_OR_RETURN(loop.range, ToRange(dimensions, extents));
  HETD_ASSIGN_OR_RETURN(loop.arguments, ToArguments(count, args));
  HETD_ASSIGN_OR_RETURN(loop.reduction, ToReduction(reduction));
  return AddStep(graph, options, [&](Graph& to, const StepOptions& step) { to.Add(loop, step); });
}

absl::StatusOr<Until> ToUntil(const hetd_until& until) {
  HETD_ASSIGN_OR_RETURN(const Tile tile, ToTile("the condition's tile", until.tile));
  HETD_ASSIGN_OR_RETURN(const Scalar threshold, ToScalar("the threshold", until.threshold));
  if (until.comparison == HETD_BELOW) return Until::Below(tile, threshold);
  if (until.comparison == HETD_ABOVE) return Until::Above(tile, threshold);
  return IsNoChoice("the comparison", until.comparison, "HETD_BELOW or HETD_ABOVE");
}

template <typename T>
absl::Status GetResult(const hetd_run* run, const char* name, T* value) {
  HETD_REQUIRE(run);
  HETD_REQUIRE(name);
  HETD_REQUIRE(value);
  HETD_RETURN_IF_ERROR(run->run.Wait());
  const RunReport report = run->run.report();
  if (report.integer_results.contains(name)) {
    *value = static_cast<T>(report.integer_results.at(name));
  } else if (!report.results.contains(name)) {
    return absl::NotFoundError(absl::StrCat("the run has no result \"", name, "\""));
  } else if constexpr (std::is_integral_v<T>) {
    return absl::InvalidArgumentError(absl::StrCat("the result \"", name, "\" is a real"));
  } else {
    *value = report.results.at(name);
  }
  return absl::OkStatus();
}

}  // namespace
}  // namespace hetd::c

namespace c = hetd::c;

hetd_code hetd_call(const hetd_job* job, const char* operation, int count, const hetd_arg* args,
                    const hetd_run_options* options) {
  return c::Guard(__func__, [&]() -> absl::Status {
    HETD_REQUIRE(job);
    hetd::Task task;
    HETD_RETURN_IF_ERROR(c::ToTask(operation, count, args, task));
    hetd::RunOptions run;
    HETD_RETURN_IF_ERROR(c::Apply(options, run));
    return job->job->Submit(task, run).Wait();
  });
}

hetd_code hetd_graph_create(hetd_graph** graph) {
  return c::Make(__func__, graph, []() -> absl::StatusOr<hetd_graph> { return hetd_graph{}; });
}

void hetd_graph_free(hetd_graph* graph) { delete graph; }

hetd_code hetd_graph_call(hetd_graph* graph, const char* operation, int count, const hetd_arg* args,
                          const hetd_step_options* options) {
  return c::Guard(__func__, [&]() -> absl::Status {
    hetd::Task task;
    HETD_RETURN_IF_ERROR(c::ToTask(operation, count, args, task));
    return c::AddStep(graph, options,
                      [&](hetd::Graph& to, const hetd::StepOptions& step) { to.Add(task, step); });
  });
}

hetd_code hetd_graph_for(hetd_graph* graph, const hetd_kernel* kernel, int dimensions,
                         const hetd_arg* extents, int count, const hetd_arg* args,
                         const hetd_step_options* options) {
  return c::Guard(__func__, [&] {
    return c::AddLoop(graph, kernel, dimensions, extents, count, args, HETD_SUM, {}, options);
  });
}

hetd_code hetd_graph_reduce(hetd_graph* graph, const hetd_kernel* kernel, int dimensions,
                            const hetd_arg* extents, int count, const hetd_arg* args, int reduction,
                            const char* result, const hetd_step_options* options) {
  return c::Guard(__func__, [&]() -> absl::Status {
    HETD_REQUIRE(result);
    return c::AddLoop(graph, kernel, dimensions, extents, count, args, reduction,
                      std::string(result), options);
  });
}

hetd_code hetd_graph_reduce_into(hetd_graph* graph, const hetd_kernel* kernel, int dimensions,
                                 const hetd_arg* extents, int count, const hetd_arg* args,
                                 int reduction, hetd_tile result,
                                 const hetd_step_options* options) {
  return c::Guard(__func__, [&]() -> absl::Status {
    HETD_ASSIGN_OR_RETURN(const hetd::Tile tile, c::ToTile("the result", result));
    return c::AddLoop(graph, kernel, dimensions, extents, count, args, reduction, tile, options);
  });
}

hetd_code hetd_graph_repeat(hetd_graph* graph, const hetd_graph* body, int64_t times,
                            const hetd_until* until, const hetd_step_options* options) {
  return c::Guard(__func__, [&]() -> absl::Status {
    HETD_REQUIRE(body);
    HETD_RETURN_IF_ERROR(c::CheckWhole(*body));
    HETD_RETURN_IF_ERROR(c::CheckArray("passes", body, times));
    std::optional<hetd::Until> condition;
    if (until != nullptr) {
      HETD_ASSIGN_OR_RETURN(condition, c::ToUntil(*until));
    }
    return c::AddStep(graph, options, [&](hetd::Graph& to, const hetd::StepOptions& step) {
      to.Repeat(body->graph, times, condition, step);
    });
  });
}

hetd_code hetd_graph_result(hetd_graph* graph, const char* name, hetd_tile tile) {
  return c::Guard(__func__, [&]() -> absl::Status {
    HETD_REQUIRE(name);
    HETD_ASSIGN_OR_RETURN(const hetd::Tile part, c::ToTile("the tile", tile));
    return c::AddStep(graph, nullptr, [&](hetd::Graph& to, const hetd::StepOptions& step) {
      to.AddResult(name, part, step);
    });
  });
}

hetd_code hetd_submit(const hetd_job* job, const hetd_graph* graph, const hetd_run_options* options,
                      hetd_run** run) {
  return c::Make(__func__, run, [&]() -> absl::StatusOr<hetd_run> {
    HETD_REQUIRE(job);
    HETD_REQUIRE(graph);
    HETD_RETURN_IF_ERROR(c::CheckWhole(*graph));
    hetd::RunOptions how;
    HETD_RETURN_IF_ERROR(c::Apply(options, how));
    return hetd_run{job->job->Submit(graph->graph, how)};
  });
}

void hetd_run_free(hetd_run* run) { delete run; }

hetd_code hetd_run_wait(const hetd_run* run) {
  return c::Guard(__func__, [&]() -> absl::Status {
    HETD_REQUIRE(run);
    return run->run.Wait();
  });
}

hetd_code hetd_run_wait_for(const hetd_run* run, double seconds) {
  return c::Guard(__func__, [&]() -> absl::Status {
    HETD_REQUIRE(run);
    HETD_ASSIGN_OR_RETURN(const absl::Duration timeout, c::ToDuration("the timeout", seconds));
    return run->run.Wait(timeout);
  });
}

hetd_code hetd_run_cancel(const hetd_run* run) {
  return c::Guard(__func__, [&]() -> absl::Status {
    HETD_REQUIRE(run);
    run->run.Cancel();
    return absl::OkStatus();
  });
}

hetd_code hetd_run_result(const hetd_run* run, const char* name, double* value) {
  return c::Guard(__func__, [&] { return c::GetResult(run, name, value); });
}

hetd_code hetd_run_result_i64(const hetd_run* run, const char* name, int64_t* value) {
  return c::Guard(__func__, [&] { return c::GetResult(run, name, value); });
}

hetd_code hetd_run_progress(const hetd_run* run, hetd_run_report* report) {
  return c::Guard(__func__, [&]() -> absl::Status {
    c::Clear(report);
    HETD_REQUIRE(run);
    const bool done = run->run.done();
    HETD_ASSIGN_OR_RETURN(const hetd::RunReport figures,
                          done ? run->run.report() : run->run.Progress());
    c::SetWarnings(figures.warnings);
    if (report != nullptr) {
      *report = {figures.tasks,
                 figures.tasks_skipped,
                 figures.bytes_copied,
                 figures.flops_done,
                 figures.flops_expected,
                 figures.seconds,
                 done};
    }
    return absl::OkStatus();
  });
}
