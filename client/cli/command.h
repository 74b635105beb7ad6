// What each subcommand of het provides. A command is one file, and one line in main.cc.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "client/cli/option.h"
#include "client/cli/report.h"
#include "hetd/job.h"
#include "hetd/node.h"

namespace hetd::cli {

struct Usage {
  std::string name;
  std::string summary;
  std::vector<Option> options;
  const ComputeOptions* compute = nullptr;   // If they are among those.
  std::vector<std::string>* rest = nullptr;  // Takes all that follows --, as it is.
  bool wraps_command = false;  // Then that begins at the first word that is no option, too.
};

class Command {
 public:
  virtual ~Command() = default;

  // The options store their values in this object.
  virtual Usage DeclareUsage() = 0;

  // Called once the options are set. Touches no file.
  virtual Files DeclareFiles() const { return {}; }

  // Called once the outputs are known to be writable. Prints nothing but progress.
  virtual absl::StatusOr<Report> Execute(const ConnectOptions& connection) const = 0;

  bool wants_json = false;  // Set before that.

  // Tells the daemon how the command has ended, if it has opened a job.
  void CloseJob(const absl::Status& outcome) const {
    if (job_) job_->Close(outcome);
  }

 protected:
  // Every call gives the same job, which stays open until the command's outcome is known.
  absl::StatusOr<const Job*> OpenJob(const ConnectOptions& connection) const {
    if (job_) return &*job_;
    absl::StatusOr<Job> opened = Job::Open(connection);
    if (!opened.ok()) return opened.status();
    return &job_.emplace(*std::move(opened));
  }

 private:
  mutable std::optional<Job> job_;
};

// A job's id, or the start of it.
Option IdOption(std::string& id);
Option IdsOption(std::vector<std::string>& ids);
// The report of `act` for one id, or else all of theirs together, with the first failure.
absl::StatusOr<Report> ForEachId(const std::vector<std::string>& ids,
                                 absl::FunctionRef<absl::StatusOr<Report>(size_t index)> act);

// Those that can be submitted.
std::vector<std::unique_ptr<Command>> MakeComputingCommands();

std::unique_ptr<Command> MakeCancelCommand();
std::unique_ptr<Command> MakeDrainCommand();
std::unique_ptr<Command> MakeJobsCommand();
std::unique_ptr<Command> MakeResumeCommand();
std::unique_ptr<Command> MakeStatusCommand();
std::unique_ptr<Command> MakeTopCommand();
std::unique_ptr<Command> MakeDevicesCommand();
std::unique_ptr<Command> MakeDoctorCommand();
std::unique_ptr<Command> MakeExecCommand();
std::unique_ptr<Command> MakeFactorCommand();
std::unique_ptr<Command> MakeFemCommand();
std::unique_ptr<Command> MakeForgetCommand();
std::unique_ptr<Command> MakeNamesCommand();
std::unique_ptr<Command> MakeKernelCommand();
std::unique_ptr<Command> MakeLbmCommand();
std::unique_ptr<Command> MakeRunCommand();
std::unique_ptr<Command> MakeSimulateCommand();
std::unique_ptr<Command> MakeSolveCommand();
std::unique_ptr<Command> MakeTuneCommand();
std::unique_ptr<Command> MakeSubmitCommand();
std::unique_ptr<Command> MakeWaitCommand();
std::unique_ptr<Command> MakeFetchCommand();
std::unique_ptr<Command> MakeRemoveCommand();

}  // namespace hetd::cli
