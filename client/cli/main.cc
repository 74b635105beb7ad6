// het: the command-line client of hetd.

#include <array>
#include <cstdio>
#include <memory>
#include <new>
#include <utility>

#include "base/status_macros.h"
#include "client/cli/command.h"
#include "client/cli/command_line.h"
#include "client/cli/outputs.h"
#include "client/cli/report.h"
#include "client/cli/scheduling.h"

namespace hetd::cli {
namespace {

absl::StatusOr<Report> Execute(CommandLine& line, bool as_json) {
  Files files = line.command->DeclareFiles();
  if (line.compute != nullptr) PrepareScheduling(*line.compute, line.connection, files);
  HETD_RETURN_IF_ERROR(CheckOutputs(files));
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

absl::StatusOr<Report> Dispatch(absl::Span<const char* const> argv) try {
  const std::array commands = {
      MakeDevicesCommand(),  MakeDoctorCommand(), MakeSolveCommand(),  MakeKernelCommand(),
      MakeRunCommand(),      MakeLbmCommand(),    MakeFemCommand(),    MakeTuneCommand(),
      MakeSimulateCommand(), MakeTopCommand(),    MakeJobsCommand(),   MakeStatusCommand(),
      MakeCancelCommand(),   MakeDrainCommand(),  MakeResumeCommand(), MakeFactorCommand(),
      MakeNamesCommand(),    MakeForgetCommand(), MakeExecCommand(),
  };
  HETD_ASSIGN_OR_RETURN(CommandLine line, ParseCommandLine(argv, commands));
  if (line.command != nullptr) return Execute(line, WantsJson(argv));
  Report report;
  report.text = line.version ? "het " HETD_VERSION "\n" : line.help;
  report.json.SetText(line.version ? "version" : "help", line.version ? HETD_VERSION : line.help);
  return report;
} catch (const std::bad_alloc&) {
  return absl::ResourceExhaustedError("the client is out of memory");
}

}  // namespace
}  // namespace hetd::cli

int main(int argc, char** argv) {
  const absl::Span<const char* const> arguments(argv, argc);
  const bool as_json = hetd::cli::WantsJson(arguments);
  absl::StatusOr<hetd::cli::Report> report = hetd::cli::Dispatch(arguments);
  return report.ok() ? hetd::cli::PrintReport(*std::move(report), as_json)
                     : hetd::cli::PrintFailure(report.status(), as_json);
}
