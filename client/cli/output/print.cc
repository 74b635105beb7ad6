#include "client/cli/output/print.h"

#include <cerrno>
#include <cstdio>

#include "absl/strings/str_format.h"
#include "base/text.h"

namespace hetd::cli {
namespace {

using reports::kLayout;

enum ExitStatus { kDone = 0, kFailed = 1, kBadUsage = 2, kRefused = 3 };

ExitStatus ExitStatusOf(absl::StatusCode code) {
  switch (code) {
    case absl::StatusCode::kInvalidArgument:
    case absl::StatusCode::kAlreadyExists:
    case absl::StatusCode::kNotFound:
    case absl::StatusCode::kOutOfRange:
      return kBadUsage;
    case absl::StatusCode::kUnavailable:
    case absl::StatusCode::kResourceExhausted:
    case absl::StatusCode::kPermissionDenied:
    case absl::StatusCode::kUnauthenticated:
      return kRefused;
    default:
      return kFailed;
  }
}

}  // namespace

void PrintWarning(absl::string_view warning) {
  absl::FPrintF(stderr, "het: warning: %s\n", Printable(warning, kLayout));
}

int PrintReport(Report report, bool as_json) {
  for (const std::string& warning : report.warnings) PrintWarning(warning);
  if (!report.failure.ok()) SetError(report.failure, report.json);
  absl::PrintF("%s", as_json ? report.json.ToString() + "\n" : report.text);
  if (std::fflush(stdout) == 0 && std::ferror(stdout) == 0) {
    return report.failure.ok() ? kDone : PrintFailure(report.failure, /*as_json=*/false);
  }
  PrintFailure(absl::ErrnoToStatus(errno, "cannot write to standard output"), /*as_json=*/false);
  return kFailed;
}

int PrintFailure(const absl::Status& failure, bool as_json) {
  absl::FPrintF(stderr, "het: %s\n", Printable(failure.message(), kLayout));
  if (as_json) {
    JsonObject whole;
    SetError(failure, whole);
    absl::PrintF("%s\n", whole.ToString());
  }
  return ExitStatusOf(failure.code());
}

}  // namespace hetd::cli
