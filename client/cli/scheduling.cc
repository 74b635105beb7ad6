#include "client/cli/scheduling.h"

#include <algorithm>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "client/cli/outputs.h"

namespace hetd::cli {
namespace {

void AddUse(const Journal::Summary& summary, Report& report) {
  JsonObject by_device;
  for (const auto& [device, use] : summary.use) {
    const double idle = std::max(summary.seconds - use.busy_seconds - use.transfer_seconds, 0.0);
    JsonObject times;
    times.SetReal("busy", use.busy_seconds);
    times.SetReal("transfer", use.transfer_seconds);
    times.SetReal("idle", idle);
    by_device.SetObject(device, times);
    const double percent = 100 / (use.busy_seconds + use.transfer_seconds + idle);
    report.AddLine(device, absl::StrFormat("%.0f%% busy, %.0f%% waiting for copies, %.0f%% idle",
                                           percent * use.busy_seconds,
                                           percent * use.transfer_seconds, percent * idle));
  }
  report.json.SetObject("seconds_by_device", by_device);
}

}  // namespace

void PrepareScheduling(const ComputeOptions& compute, ConnectOptions& connection) {
  connection.policy = compute.policy;
  if (compute.job_class == "interactive") connection.job_class = JobClass::kInteractive;
  if (compute.job_class == "background") connection.job_class = JobClass::kBackground;
  connection.journal.emplace(Journal::Options{
      .trace = !compute.trace.empty() || !compute.timeline.empty(), .explain = compute.explain});
}

absl::Status ReportScheduling(const ComputeOptions& compute, const Journal& journal,
                              Report& report) {
  const Journal::Summary summary = journal.summary();
  AddUse(summary, report);
  if (compute.explain) report.json.SetList("explanation", summary.explanation);
  for (const std::string& line : summary.explanation) {
    report.AddLine(&line == summary.explanation.data() ? "choices" : "", line);
  }
  report.warnings.insert(report.warnings.end(), summary.warnings.begin(), summary.warnings.end());
  if (summary.spans_dropped > 0) {
    report.warnings.push_back(absl::StrCat("the trace is full, and lacks the last ",
                                           summary.spans_dropped, " tasks and copies"));
  }
  report.PutWarningsInJson();
  if (!report.failure.ok()) return absl::OkStatus();

  const std::string trace = compute.trace.empty() ? "" : journal.ChromeTrace(report.title);
  const std::string picture = compute.timeline.empty() ? "" : journal.TimelineSvg(report.title);
  std::vector<Output> outputs;
  if (!trace.empty()) outputs.push_back(TextOutput(compute.trace, trace));
  if (!picture.empty()) outputs.push_back(TextOutput(compute.timeline, picture));
  return report.outputs.Commit(outputs);
}

}  // namespace hetd::cli
