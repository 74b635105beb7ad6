#include "client/cli/commands/command.h"

#include <algorithm>
#include <array>
#include <utility>

#include "base/status_macros.h"

namespace hetd::cli {
namespace {

// In the order of `het --help`.
constexpr std::array kComputingCommands = {MakeSolveCommand, MakeFactorCommand, MakeEigCommand,
                                           MakeSvdCommand,   MakeKernelCommand, MakeRunCommand,
                                           MakeLbmCommand,   MakeFemCommand};
constexpr std::array kOtherCommands = {
    MakeSubmitCommand, MakeWaitCommand,     MakeFetchCommand, MakeRemoveCommand,  MakeJobsCommand,
    MakeStatusCommand, MakeCancelCommand,   MakeTopCommand,   MakeDevicesCommand, MakeDoctorCommand,
    MakeTuneCommand,   MakeSimulateCommand, MakeDrainCommand, MakeResumeCommand,  MakeNamesCommand,
    MakeForgetCommand, MakeExecCommand};

}  // namespace

absl::StatusOr<Invocation> Invocation::Parse(absl::Span<const char* const> argv, Among among) {
  std::vector<std::unique_ptr<Command>> commands;
  std::vector<Usage> usages;
  const auto add = [&](auto make) {
    Usage& usage = usages.emplace_back(commands.emplace_back(make())->DeclareUsage());
    if (usage.compute != nullptr) usage.compute->AddTo(usage.options);
  };
  std::ranges::for_each(kComputingCommands, add);
  if (among == Among::kAll) std::ranges::for_each(kOtherCommands, add);
  HETD_ASSIGN_OR_RETURN(CommandLine line, ParseCommandLine(argv, usages));
  if (!line.command) return Invocation{.line = std::move(line)};
  const size_t index = *line.command;
  return Invocation{std::move(line), std::move(commands[index]), std::move(usages[index])};
}

Files Invocation::DeclareFiles() const {
  Files files = command->DeclareFiles();
  if (usage.compute == nullptr) return files;
  for (const std::string& path : {usage.compute->trace, usage.compute->timeline}) {
    if (!path.empty()) files.other_outputs.push_back(path);
  }
  return files;
}

bool IsComputingCommand(const std::string& name) {
  return std::ranges::any_of(kComputingCommands,
                             [&](auto make) { return make()->DeclareUsage().name == name; });
}

}  // namespace hetd::cli
