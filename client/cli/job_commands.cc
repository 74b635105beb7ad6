// het jobs, status, cancel, drain and resume.

#include <memory>
#include <string>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "base/status_macros.h"
#include "client/cli/command.h"
#include "client/cli/status_report.h"

namespace hetd::cli {
namespace {

Report Describe(const JobStatus& job) {
  Report report{.json = ToJson(job)};
  report.AddLine("job",
                 absl::StrCat(job.id, " of ", Printable(job.user), ": ", Printable(job.name)));
  report.AddLine("state",
                 job.error.ok() ? job.state : job.state + ": " + Printable(job.error.message()));
  return report;
}

class JobsCommand : public Command {
 public:
  Usage DeclareUsage() override {
    const Setter add_states = [this](const std::string& text) {
      for (const absl::string_view state : absl::StrSplit(text, ','))
        filter_.states.emplace_back(state);
      return absl::OkStatus();
    };
    return {
        "jobs",
        "List your jobs: stored, open and lately ended",
        {{"--state", "STATE,...", "Only those that are queued, running, done, failed or cancelled",
          add_states, Option::Count::kRepeated},
         {"--name", "PATTERN", "Only those whose name matches, such as 'sweep-*'",
          SetText(filter_.name)},
         {"--user", "USER", "For an administrator: only that user's", SetText(filter_.user)},
         {"--last", "N", "Only the newest", SetInteger(filter_.last, 1)},
         {"--ids", "", "Print only their ids, for another command", SetFlag(only_ids_),
          Option::Count::kFlag}}};
  }

  absl::StatusOr<Report> Execute(const ConnectOptions& connection) const override {
    HETD_ASSIGN_OR_RETURN(const NodeStatus status, ListJobs(filter_, connection));
    Report report;
    if (wants_json) {
      AddTo(report.json, status);
    } else if (only_ids_) {
      for (const JobStatus& job : status.jobs) absl::StrAppend(&report.text, job.id, "\n");
    } else {
      report.text = JobTable(status);
    }
    if (!status.store_error.empty()) report.warnings.push_back(status.store_error);
    return report;
  }

 private:
  JobFilter filter_;
  bool only_ids_ = false;
};

class StatusCommand : public Command {
 public:
  Usage DeclareUsage() override {
    return {"status", "Say where a job's time goes", {IdOption(id_)}};
  }

  absl::StatusOr<Report> Execute(const ConnectOptions& connection) const override {
    HETD_ASSIGN_OR_RETURN(const NodeStatus status, GetStatus(id_, connection));
    const JobStatus& job = status.jobs.at(0);
    Report report = Describe(job);
    report.json.SetInteger("busy_jobs", status.busy_jobs);
    report.json.SetInteger("busy_users", status.busy_users);
    if (!job.arguments.empty())
      report.AddLine("command", Printable("het " + absl::StrJoin(job.arguments, " ")));
    if (!job.progress_note.empty())
      report.AddLine("progress", absl::StrFormat("%d%%: %s", static_cast<int>(100 * job.progress),
                                                 Printable(job.progress_note)));
    if (!job.binding_limit.empty()) report.AddLine("limit", Printable(job.binding_limit));
    if (job.state == "queued" || job.state == "running") {
      report.AddLine("waits for", job.waits_for.empty() ? "nothing" : job.waits_for);
      report.AddLine("lease", absl::StrCat(job.cores, job.cores == 1 ? " core" : " cores",
                                           job.accelerators.empty() ? "" : ", ",
                                           absl::StrJoin(job.accelerators, ", ")));
      report.AddLine("uses", absl::StrFormat("%.0f MiB of memory, %.0f of them in buffers; %.0f "
                                             "MiB of disk; %d processes, %d threads",
                                             job.memory_bytes / 0x1p20, job.buffer_bytes / 0x1p20,
                                             job.disk_bytes / 0x1p20, job.processes, job.threads));
      report.AddLine("load", absl::StrFormat("busy on this node: %d jobs, of %d users",
                                             status.busy_jobs, status.busy_users));
    }
    report.AddLine(
        "seconds",
        absl::StrFormat("%.3g open: %.3g queued, %.3g compiling, %.3g copying, %.3g computing",
                        job.age_seconds, job.queued_seconds, job.compiling_seconds,
                        job.copying_seconds, job.computing_seconds));
    return report;
  }

 private:
  std::string id_;
};

class CancelCommand : public Command {
 public:
  Usage DeclareUsage() override { return {"cancel", "End jobs at once", {IdsOption(ids_)}}; }

  // The last go first, so that a queue's jobs do not start one after another, only to be ended.
  absl::StatusOr<Report> Execute(const ConnectOptions& connection) const override {
    std::vector<absl::StatusOr<JobStatus>> jobs(ids_.size());
    for (size_t i = ids_.size(); i-- > 0;) jobs[i] = CancelJob(ids_[i], connection);
    return ForEachId(ids_, [&](size_t index) -> absl::StatusOr<Report> {
      HETD_RETURN_IF_ERROR(jobs[index].status());
      return Describe(*jobs[index]);
    });
  }

 private:
  std::vector<std::string> ids_;
};

class DrainCommand : public Command {
 public:
  explicit DrainCommand(bool drains) : drains_(drains) {}

  Usage DeclareUsage() override {
    return {drains_ ? "drain" : "resume",
            drains_ ? "Take a device out of service" : "Put a drained device back in service",
            {{"DEVICE", "", "Such as cuda0", SetText(device_), Option::Count::kRequired}}};
  }

  absl::StatusOr<Report> Execute(const ConnectOptions& connection) const override {
    HETD_ASSIGN_OR_RETURN(const NodeStatus status, SetDrained(device_, drains_, connection));
    Report report{.text = DeviceTable(status)};
    AddTo(report.json, status);
    return report;
  }

 private:
  const bool drains_;
  std::string device_;
};

}  // namespace

Option IdOption(std::string& id) {
  const Setter set = [&id](const std::string& text) {
    id = text;
    return text.empty() ? Expected("a job's id", text) : absl::OkStatus();
  };
  return {"ID", "", "A job's id, or the start of it", set, Option::Count::kRequired};
}

Option IdsOption(std::vector<std::string>& ids) {
  const Setter add = [&ids](const std::string& text) {
    return IdOption(ids.emplace_back()).set(text);
  };
  return {"ID", "", "Jobs' ids, or the starts of them", add, Option::Count::kRepeated};
}

absl::StatusOr<Report> ForEachId(const std::vector<std::string>& ids,
                                 absl::FunctionRef<absl::StatusOr<Report>(size_t index)> act) {
  if (ids.empty()) return absl::InvalidArgumentError("ID is required");
  if (ids.size() == 1) return act(0);
  Report all;
  std::vector<JsonObject> each;
  each.reserve(ids.size());
  int failures = 0;
  for (size_t i = 0; i < ids.size(); ++i) {
    absl::StatusOr<Report> acted = act(i);
    const bool is_reported = acted.ok();
    Report one = is_reported ? *std::move(acted) : Report{.failure = acted.status()};
    if (!is_reported) one.json.SetText("id", ids[i]);
    absl::StrAppend(&all.text, i == 0 ? "" : "\n", "== ", Printable(ids[i]), "\n", one.text);
    all.warnings.insert(all.warnings.end(), one.warnings.begin(), one.warnings.end());
    if (!one.failure.ok()) {
      ++failures;
      all.AddLine("error", one.failure.message());
      all.failure.Update(At("job " + ids[i], one.failure));
      SetError(one.failure, one.json);
    }
    each.push_back(std::move(one.json));
  }
  all.json.SetList("jobs", each);
  all.failure = At(absl::StrCat(failures, " of ", ids.size(), " failed, first"), all.failure);
  return all;
}

std::unique_ptr<Command> MakeJobsCommand() { return std::make_unique<JobsCommand>(); }
std::unique_ptr<Command> MakeStatusCommand() { return std::make_unique<StatusCommand>(); }
std::unique_ptr<Command> MakeCancelCommand() { return std::make_unique<CancelCommand>(); }
std::unique_ptr<Command> MakeDrainCommand() { return std::make_unique<DrainCommand>(true); }
std::unique_ptr<Command> MakeResumeCommand() { return std::make_unique<DrainCommand>(false); }

}  // namespace hetd::cli
