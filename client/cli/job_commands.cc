// het jobs, status, cancel, drain and resume.

#include <memory>
#include <string>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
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
    return {"jobs", "List your jobs: stored, open and lately ended"};
  }

  absl::StatusOr<Report> Execute(const ConnectOptions& connection) const override {
    HETD_ASSIGN_OR_RETURN(const NodeStatus status, GetStatus("", connection));
    Report report{.text = JobTable(status)};
    AddTo(report.json, status);
    return report;
  }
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
    if (!job.binding_limit.empty()) report.AddLine("limit", Printable(job.binding_limit));
    if (job.state == "queued" || job.state == "running") {
      report.AddLine("waits for", job.waits_for.empty() ? "nothing" : job.waits_for);
      report.AddLine("lease", absl::StrCat(job.cores, job.cores == 1 ? " core" : " cores",
                                           job.accelerators.empty() ? "" : ", ",
                                           absl::StrJoin(job.accelerators, ", ")));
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
  Usage DeclareUsage() override { return {"cancel", "End a job at once", {IdOption(id_)}}; }

  absl::StatusOr<Report> Execute(const ConnectOptions& connection) const override {
    HETD_ASSIGN_OR_RETURN(const JobStatus job, CancelJob(id_, connection));
    return Describe(job);
  }

 private:
  std::string id_;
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

std::unique_ptr<Command> MakeJobsCommand() { return std::make_unique<JobsCommand>(); }
std::unique_ptr<Command> MakeStatusCommand() { return std::make_unique<StatusCommand>(); }
std::unique_ptr<Command> MakeCancelCommand() { return std::make_unique<CancelCommand>(); }
std::unique_ptr<Command> MakeDrainCommand() { return std::make_unique<DrainCommand>(true); }
std::unique_ptr<Command> MakeResumeCommand() { return std::make_unique<DrainCommand>(false); }

}  // namespace hetd::cli
