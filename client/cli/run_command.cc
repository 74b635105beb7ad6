// het run: a task graph from a file.

#include <algorithm>
#include <map>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "base/status_macros.h"
#include "client/cli/command.h"
#include "client/cli/graph_buffers.h"
#include "client/cli/graph_file.h"
#include "client/cli/graph_steps.h"
#include "client/cli/outputs.h"
#include "client/cli/progress_bar.h"
#include "client/formats/decimal.h"
#include "hetd/job.h"

namespace hetd::cli {
namespace {

Report Describe(const RunReport& ran, const Work& work) {
  Report report;
  JsonObject results;
  for (const auto& [name, value] : ran.results) {
    results.SetReal(name, value);
    absl::StrAppend(&report.text, name, " = ", formats::FormatReal(value), "\n");
  }
  for (const auto& [name, value] : ran.integer_results) {
    if (name == "plan.tile") continue;  // Not one of the graph's own.
    if (name == "loop.unmet_after") {
      report.warnings.push_back(absl::StrCat("a loop ended after its ", value,
                                             " passes without meeting its `until` condition"));
      continue;
    }
    results.SetInteger(name, value);
    absl::StrAppend(&report.text, name, " = ", value, "\n");
  }
  report.json.SetObject("results", results);
  report.AddWork(work);
  return report;
}

class RunCommand : public Command {
 public:
  Usage DeclareUsage() override {
    constexpr auto kRepeated = Option::Count::kRepeated;
    std::vector<Option> options = {
        {"GRAPH", "", "A hetd.v1.GraphFile in JSON", SetText(path_), Option::Count::kRequired},
        {"--in", "NAME=FILE", "Fill a buffer from a matrix file", AddAssignment(inputs_),
         kRepeated},
        {"--out", "NAME=FILE", "Write a buffer afterwards", AddAssignment(outputs_), kRepeated},
        {"--set", "PARAM=VALUE", "Set a parameter", AddAssignment(settings_), kRepeated},
        {"--dot", "FILE", "Write the tasks that ran, for Graphviz", SetText(dot_)},
    };
    compute_.AddTo(options);
    return {"run", "Run a task graph from a file", std::move(options), &compute_};
  }

  Files DeclareFiles() const override {
    Files files = {.inputs = {path_}};
    for (const auto& [name, path] : inputs_) files.inputs.push_back(path);
    for (const auto& [name, path] : outputs_) files.matrix_outputs.push_back(path);
    if (!dot_.empty()) files.other_outputs.push_back(dot_);
    return files;
  }

  absl::StatusOr<Report> Execute(const ConnectOptions& connection) const override {
    HETD_ASSIGN_OR_RETURN(const v1::GraphFile file, ReadGraphFile(path_));
    HETD_ASSIGN_OR_RETURN(const Parameters parameters, InFile(Parameters::Bind(file, settings_)));
    HETD_ASSIGN_OR_RETURN(GraphBuffers buffers,
                          InFile(PlanBuffers(file, parameters, inputs_, outputs_)));

    HETD_ASSIGN_OR_RETURN(const Job* const opened, OpenJob(connection));
    const Job& job = *opened;
    HETD_RETURN_IF_ERROR(At(path_, CreateBuffers(job, buffers)));
    HETD_ASSIGN_OR_RETURN(const Graph graph, InFile(BuildGraph(file, parameters, buffers)));
    for (auto& [name, buffer] : buffers) {
      HETD_RETURN_IF_ERROR(At(path_ + ": buffers." + name, buffer.Load()));
    }

    const absl::Time start = absl::Now();
    const Run run = job.Submit(graph, {.on = compute_.on, .record_dot = !dot_.empty()});
    HETD_RETURN_IF_ERROR(At(path_, Await(run, start + compute_.timeout)));
    const RunReport ran = run.report();
    int64_t bytes_copied = ran.bytes_copied;
    std::vector<Output> outputs;
    for (const auto& [name, path] : outputs_) {
      HETD_ASSIGN_OR_RETURN(outputs.emplace_back(), buffers.at(name).ReadBack(bytes_copied));
    }
    const Work work = {absl::Now() - start, ran.tasks, ran.tasks_by_device, bytes_copied};

    if (!dot_.empty()) outputs.push_back(TextOutput(dot_, ran.dot));
    Report report = Describe(ran, work);
    HETD_RETURN_IF_ERROR(report.outputs.Write(outputs));
    return report;
  }

 private:
  template <typename T>
  absl::StatusOr<T> InFile(absl::StatusOr<T> result) const {
    if (!result.ok()) return At(path_, result.status());
    return result;
  }

  // A run that times out ends with the job.
  absl::Status Await(const Run& run, absl::Time deadline) const {
    ProgressBar bar;
    const absl::Duration pause = bar.enabled() ? absl::Milliseconds(100) : absl::InfiniteDuration();
    while (true) {
      absl::Status status = run.WaitUntil(std::min(deadline, absl::Now() + pause));
      if (!absl::IsDeadlineExceeded(status)) return status;
      if (run.done()) return run.Wait();
      if (absl::Now() >= deadline) return compute_.TimedOut();
      if (const absl::StatusOr<RunReport> so_far = run.Progress(); so_far.ok()) {
        bar.Update(so_far->flops_done / std::max(so_far->flops_expected, 1.0));
      }
    }
  }

  std::string path_;
  std::map<std::string, std::string> inputs_;
  std::map<std::string, std::string> outputs_;
  std::map<std::string, std::string> settings_;
  std::string dot_;
  ComputeOptions compute_;
};

}  // namespace

std::unique_ptr<Command> MakeRunCommand() { return std::make_unique<RunCommand>(); }

}  // namespace hetd::cli
