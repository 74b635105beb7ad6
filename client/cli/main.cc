// het: the command-line client of hetd.

#include <unistd.h>

#include <cstdio>
#include <memory>
#include <new>
#include <utility>
#include <vector>

#include "absl/synchronization/mutex.h"
#include "base/files.h"
#include "base/leak_sanitizer.h"
#include "base/status_macros.h"
#include "client/cli/command.h"
#include "client/cli/command_line.h"
#include "client/cli/outputs.h"
#include "client/cli/report.h"
#include "client/cli/scheduling.h"
#include "client/cli/staging.h"
#include "client/cli/supervisor.h"
#include "hetd/v1/staged.pb.h"
#include "proto/stored_jobs.h"
#include "proto/wire.h"

namespace hetd::cli {
namespace {

absl::StatusOr<Report> Execute(CommandLine& line, bool as_json) {
  if (line.compute != nullptr) PrepareScheduling(*line.compute, line.connection);
  HETD_RETURN_IF_ERROR(CheckOutputs(line.DeclareFiles()));
  line.connection.name = "het " + line.name;
  line.command->wants_json = as_json;
  if (as_json) {
    line.connection.on_output = [](std::string_view text, bool /*is_error*/) {
      std::fwrite(text.data(), 1, text.size(), stderr);
    };
  }
  HETD_ASSIGN_OR_RETURN(Report report, line.command->Execute(line.connection));
  if (line.compute == nullptr) return report;
  if (report.title.empty()) report.title = "het " + line.name;
  HETD_RETURN_IF_ERROR(ReportScheduling(*line.compute, *line.connection.journal, report));
  return report;
}

absl::StatusOr<Report> Dispatch(absl::Span<const char* const> argv, bool is_staged) try {
  std::vector<std::unique_ptr<Command>> commands = MakeComputingCommands();
  for (const auto make :
       {MakeSubmitCommand, MakeWaitCommand, MakeFetchCommand, MakeRemoveCommand, MakeJobsCommand,
        MakeStatusCommand, MakeCancelCommand, MakeTopCommand, MakeDevicesCommand, MakeDoctorCommand,
        MakeTuneCommand, MakeSimulateCommand, MakeDrainCommand, MakeResumeCommand, MakeNamesCommand,
        MakeForgetCommand, MakeExecCommand}) {
    if (!is_staged) commands.push_back(make());
  }
  HETD_ASSIGN_OR_RETURN(CommandLine line, ParseCommandLine(argv, commands));
  if (line.command != nullptr && is_staged) {
    HETD_RETURN_IF_ERROR(CheckStaged(line.DeclareFiles()));
    line.connection.address = wire::kStagedAddress;
  }
  if (line.command != nullptr) {
    absl::StatusOr<Report> report = Execute(line, is_staged || WantsJson(argv));
    line.command->CloseJob(report.ok() ? report->failure : report.status());
    return report;
  }
  Report report;
  report.text = line.version ? "het " HETD_VERSION "\n" : line.help;
  report.json.SetText(line.version ? "version" : "help", line.version ? HETD_VERSION : line.help);
  return report;
} catch (const std::bad_alloc&) {
  return absl::ResourceExhaustedError("the client is out of memory");
}

// For the daemon, which keeps both forms of the report.
int PrintStaged(const absl::StatusOr<Report>& report) {
  const absl::Status& failure = report.ok() ? report->failure : report.status();
  v1::StagedOutcome outcome;
  *outcome.mutable_error() = wire::ToError(failure);
  outcome.set_lacks_disk(IsDiskFull(failure));
  outcome.set_met_file_limit(IsFileTooLarge(failure));
  if (report.ok()) {
    report->PrintWarnings();
    outcome.set_report(report->json.ToString());
    outcome.set_text(wire::AsUtf8(report->text));
  }
  return outcome.SerializeToFileDescriptor(STDOUT_FILENO) ? 0 : 1;
}

}  // namespace

std::vector<std::unique_ptr<Command>> MakeComputingCommands() {
  std::vector<std::unique_ptr<Command>> commands;
  for (const auto make : {MakeSolveCommand, MakeFactorCommand, MakeKernelCommand, MakeRunCommand,
                          MakeLbmCommand, MakeFemCommand})
    commands.push_back(make());
  return commands;
}

}  // namespace hetd::cli

int main(int argc, char** argv) {
  // Debian's Abseil would look up every lock that gRPC takes in one graph, behind one spin lock.
  absl::SetMutexDeadlockDetectionMode(absl::OnDeadlockCycle::kIgnore);
  const absl::Span<const char* const> arguments(argv, argc);
  if (argc > 1 && arguments[1] == std::string_view(hetd::wire::kStagedFlag)) {
    hetd::cli::supervisor::Attach();
    return hetd::cli::PrintStaged(hetd::cli::Dispatch(arguments.subspan(1), /*is_staged=*/true));
  }
  const bool as_json = hetd::cli::WantsJson(arguments);
  absl::StatusOr<hetd::cli::Report> report = hetd::cli::Dispatch(arguments, /*is_staged=*/false);
  return report.ok() ? hetd::cli::PrintReport(*std::move(report), as_json)
                     : hetd::cli::PrintFailure(report.status(), as_json);
}
