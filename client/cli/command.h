// What each subcommand of het provides. A command is one file, and one line in main.cc.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "client/cli/option.h"
#include "client/cli/report.h"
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
};

// A job's id, or the start of it.
Option IdOption(std::string& id);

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
