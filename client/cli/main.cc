// het: the command-line client of hetd.

#include <algorithm>
#include <filesystem>
#include <new>
#include <utility>

#include "absl/synchronization/mutex.h"
#include "base/leak_sanitizer.h"
#include "base/status_macros.h"
#include "client/cli/commands/command.h"
#include "client/cli/output/supervisor.h"
#include "proto/stored_jobs.h"

namespace hetd::cli {
namespace {

// On the node: refuses a file outside the job's folder, which only a made-up submission can name.
absl::Status CheckStaged(const Files& files) {
  for (const std::vector<std::string>& paths : {files.inputs, files.outputs()}) {
    for (const std::filesystem::path path : paths) {
      if (path.is_relative() && std::ranges::count(path, "..") == 0) continue;
      return absl::InvalidArgumentError("a stored job cannot name a path on the node");
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<Report> Execute(const Invocation& invocation, Session& session) {
  HETD_RETURN_IF_ERROR(CheckOutputs(invocation.DeclareFiles()));
  HETD_ASSIGN_OR_RETURN(Report report, invocation.command->Execute(session));
  HETD_RETURN_IF_ERROR(session.Finish(report));
  return report;
}

absl::StatusOr<Report> Dispatch(absl::Span<const char* const> argv, bool is_staged) try {
  using enum Invocation::Among;
  HETD_ASSIGN_OR_RETURN(const Invocation invocation,
                        Invocation::Parse(argv, is_staged ? kComputing : kAll));
  const CommandLine& line = invocation.line;
  if (invocation.command == nullptr) {
    Report report{.text = line.version ? "het " HETD_VERSION "\n" : line.help};
    report.json.SetText(line.version ? "version" : "help", line.version ? HETD_VERSION : line.help);
    return report;
  }
  if (is_staged) HETD_RETURN_IF_ERROR(CheckStaged(invocation.DeclareFiles()));
  Session session(invocation.usage, is_staged ? wire::kStagedAddress : line.address,
                  is_staged || WantsJson(argv));
  absl::StatusOr<Report> report = Execute(invocation, session);
  session.Close(report.ok() ? report->failure : report.status());
  return report;
} catch (const std::bad_alloc&) {
  return absl::ResourceExhaustedError("the client is out of memory");
}

}  // namespace
}  // namespace hetd::cli

int main(int argc, char** argv) {
  // Debian's Abseil would look up every lock that gRPC takes in one graph, behind one spin lock.
  absl::SetMutexDeadlockDetectionMode(absl::OnDeadlockCycle::kIgnore);
  const absl::Span<const char* const> arguments(argv, argc);
  if (argc > 1 && arguments[1] == std::string_view(hetd::wire::kStagedFlag)) {
    hetd::cli::supervisor::Attach();
    return hetd::cli::supervisor::SendOutcome(
        hetd::cli::Dispatch(arguments.subspan(1), /*is_staged=*/true));
  }
  const bool as_json = hetd::cli::WantsJson(arguments);
  absl::StatusOr<hetd::cli::Report> report = hetd::cli::Dispatch(arguments, /*is_staged=*/false);
  return report.ok() ? hetd::cli::PrintReport(*std::move(report), as_json)
                     : hetd::cli::PrintFailure(report.status(), as_json);
}
