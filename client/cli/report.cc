#include "client/cli/report.h"

#include <cerrno>
#include <cstdio>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "base/byte_count.h"
#include "base/text.h"

namespace hetd::cli {
namespace {

// What a message may hold besides printable text, as a compiler's does.
constexpr absl::string_view kLayout = "\n\t";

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

void Work::Add(const RunReport& run, absl::Duration took) {
  time += took;
  tasks += run.tasks;
  for (const auto& [device, count] : run.tasks_by_device) tasks_by_device[device] += count;
  bytes_copied += run.bytes_copied;
}

void Report::AddLine(absl::string_view label, absl::string_view value) {
  absl::StrAppendFormat(&text, "%-9s %s\n", label, Printable(value, kLayout));
}

void Report::AddWork(const Work& work) {
  JsonObject by_device;
  std::string places;
  for (const auto& [device, count] : work.tasks_by_device) {
    by_device.SetInteger(device, count);
    absl::StrAppend(&places, places.empty() ? ": " : ", ", count, " on ", device);
  }
  json.SetReal("seconds", absl::ToDoubleSeconds(work.time));
  json.SetInteger("tasks", work.tasks);
  json.SetObject("tasks_by_device", by_device);
  json.SetInteger("bytes_copied", work.bytes_copied);
  PutWarningsInJson();

  AddLine("time", absl::StrFormat("%.3g s", absl::ToDoubleSeconds(work.time)));
  AddLine("tasks", absl::StrCat(work.tasks, places));
  AddLine("copied", ByteCount(work.bytes_copied));
}

void Report::PutWarningsInJson() {
  std::vector<std::string> all = early_warnings;
  all.insert(all.end(), warnings.begin(), warnings.end());
  json.SetList("warnings", all);
}

void Report::PrintWarnings() const {
  for (const std::string& warning : warnings)
    absl::FPrintF(stderr, "het: warning: %s\n", Printable(warning, kLayout));
}

void SetError(const absl::Status& failure, JsonObject& whole) {
  JsonObject error;
  error.SetText("code", absl::StatusCodeToString(failure.code()));
  error.SetText("message", failure.message());
  error.SetBool("retryable", absl::IsUnavailable(failure) || absl::IsResourceExhausted(failure));
  whole.SetObject("error", error);
}

int PrintReport(Report report, bool as_json) {
  report.PrintWarnings();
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

absl::Status At(absl::string_view place, const absl::Status& status) {
  if (status.ok()) return status;
  absl::Status placed(status.code(), absl::StrCat(place, ": ", status.message()));
  status.ForEachPayload(
      [&](absl::string_view type, const absl::Cord& payload) { placed.SetPayload(type, payload); });
  return placed;
}

}  // namespace hetd::cli
