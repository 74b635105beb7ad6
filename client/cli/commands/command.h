// What each subcommand of het provides. A command parses its options, calls a library, and returns
// the report to print. command.cc lists them all.
#pragma once

#include <memory>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "client/cli/commands/session.h"
#include "client/cli/options/parser.h"

namespace hetd::cli {

using formats::Files;

class Command {
 public:
  virtual ~Command() = default;

  // The options store their values in this object.
  virtual Usage DeclareUsage() = 0;

  // Called once the options are set. Touches no file.
  virtual Files DeclareFiles() const { return {}; }

  // Called once the outputs are known to be writable. Prints nothing but progress.
  virtual absl::StatusOr<Report> Execute(Session& session) const = 0;
};

// A command line, with the command that it names if it asks for neither help nor the version.
struct Invocation {
  // The computing commands are those that can be submitted.
  enum class Among : uint8_t { kAll, kComputing };
  static absl::StatusOr<Invocation> Parse(absl::Span<const char* const> argv, Among among);

  // The command's, and those of the options that all computing commands have.
  Files DeclareFiles() const;

  CommandLine line;
  std::unique_ptr<Command> command;
  Usage usage;
};

bool IsComputingCommand(const std::string& name);

std::unique_ptr<Command> MakeCancelCommand();
std::unique_ptr<Command> MakeDevicesCommand();
std::unique_ptr<Command> MakeDoctorCommand();
std::unique_ptr<Command> MakeDrainCommand();
std::unique_ptr<Command> MakeEigCommand();
std::unique_ptr<Command> MakeExecCommand();
std::unique_ptr<Command> MakeFactorCommand();
std::unique_ptr<Command> MakeFemCommand();
std::unique_ptr<Command> MakeFetchCommand();
std::unique_ptr<Command> MakeForgetCommand();
std::unique_ptr<Command> MakeJobsCommand();
std::unique_ptr<Command> MakeKernelCommand();
std::unique_ptr<Command> MakeLbmCommand();
std::unique_ptr<Command> MakeNamesCommand();
std::unique_ptr<Command> MakeRemoveCommand();
std::unique_ptr<Command> MakeResumeCommand();
std::unique_ptr<Command> MakeRunCommand();
std::unique_ptr<Command> MakeSimulateCommand();
std::unique_ptr<Command> MakeSolveCommand();
std::unique_ptr<Command> MakeStatusCommand();
std::unique_ptr<Command> MakeSubmitCommand();
std::unique_ptr<Command> MakeSvdCommand();
std::unique_ptr<Command> MakeTopCommand();
std::unique_ptr<Command> MakeTuneCommand();
std::unique_ptr<Command> MakeWaitCommand();

}  // namespace hetd::cli
