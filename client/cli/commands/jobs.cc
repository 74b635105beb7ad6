// het jobs, status, cancel, drain and resume.

#include <memory>
#include <string>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "base/status_macros.h"
#include "client/cli/commands/command.h"
#include "client/cli/commands/job_ids.h"
#include "client/reports/node.h"

namespace hetd::cli {
namespace {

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

  absl::StatusOr<Report> Execute(Session& session) const override {
    HETD_ASSIGN_OR_RETURN(const NodeStatus status, ListJobs(filter_, session.connection()));
    Report report;
    if (session.wants_json()) {
      reports::AddTo(report.json, status);
    } else if (only_ids_) {
      for (const JobStatus& job : status.jobs) absl::StrAppend(&report.text, job.id, "\n");
    } else {
      report.text = reports::JobTable(status);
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

  absl::StatusOr<Report> Execute(Session& session) const override {
    HETD_ASSIGN_OR_RETURN(const NodeStatus status, GetStatus(id_, session.connection()));
    return reports::OfJobInDetail(status);
  }

 private:
  std::string id_;
};

class CancelCommand : public Command {
 public:
  Usage DeclareUsage() override { return {"cancel", "End jobs at once", {IdsOption(ids_)}}; }

  // The last go first, so that a queue's jobs do not start one after another, only to be ended.
  absl::StatusOr<Report> Execute(Session& session) const override {
    std::vector<absl::StatusOr<JobStatus>> jobs(ids_.size());
    for (size_t i = ids_.size(); i-- > 0;) jobs[i] = CancelJob(ids_[i], session.connection());
    return ForEachId(ids_, [&](size_t index) -> absl::StatusOr<Report> {
      HETD_RETURN_IF_ERROR(jobs[index].status());
      return reports::OfJob(*jobs[index]);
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

  absl::StatusOr<Report> Execute(Session& session) const override {
    HETD_ASSIGN_OR_RETURN(const NodeStatus status,
                          SetDrained(device_, drains_, session.connection()));
    Report report{.text = reports::DeviceTable(status)};
    reports::AddTo(report.json, status);
    return report;
  }

 private:
  const bool drains_;
  std::string device_;
};

}  // namespace

std::unique_ptr<Command> MakeJobsCommand() { return std::make_unique<JobsCommand>(); }
std::unique_ptr<Command> MakeStatusCommand() { return std::make_unique<StatusCommand>(); }
std::unique_ptr<Command> MakeCancelCommand() { return std::make_unique<CancelCommand>(); }
std::unique_ptr<Command> MakeDrainCommand() { return std::make_unique<DrainCommand>(true); }
std::unique_ptr<Command> MakeResumeCommand() { return std::make_unique<DrainCommand>(false); }

}  // namespace hetd::cli
