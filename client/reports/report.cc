#include "client/reports/report.h"

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "base/byte_count.h"
#include "base/text.h"
#include "hetd/control.h"

namespace hetd::reports {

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

void SetError(const absl::Status& failure, JsonObject& whole) {
  JsonObject error;
  error.SetText("code", absl::StatusCodeToString(failure.code()));
  error.SetText("message", failure.message());
  error.SetBool("retryable", absl::IsUnavailable(failure) || absl::IsResourceExhausted(failure));
  whole.SetObject("error", error);
}

}  // namespace hetd::reports
