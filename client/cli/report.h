// What a command has to say, for a script and for a person, and how het ends.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/string_view.h"
#include "absl/time/time.h"
#include "client/cli/json.h"
#include "client/cli/outputs.h"
#include "hetd/run.h"

namespace hetd::cli {

// What every computing command reports.
struct Work {
  void Add(const RunReport& run, absl::Duration took);

  absl::Duration time;
  int64_t tasks = 0;
  std::map<std::string, int64_t> tasks_by_device;
  int64_t bytes_copied = 0;
};

struct Report {
  // Appends a line of `text`, with the value in a column.
  void AddLine(absl::string_view label, absl::string_view value);
  // Appends to both forms. Call it after the last warning.
  void AddWork(const Work& work);
  void PutWarningsInJson();
  void PrintWarnings() const;

  std::string title;  // For a trace, in place of the command's name.
  JsonObject json;
  std::string text;
  std::vector<std::string> warnings;
  std::vector<std::string> early_warnings;  // Printed before the work began.
  // For a command whose report is worth having although it has failed.
  absl::Status failure;
  PendingOutputs outputs;  // A computing command's, which appear together with its trace.
};

// Adds the key `error`.
void SetError(const absl::Status& failure, JsonObject& whole);

// Each prints the outcome and returns the exit status.
int PrintReport(Report report, bool as_json);
int PrintFailure(const absl::Status& failure, bool as_json);

// "place: message", with the same code. OK stays OK.
absl::Status At(absl::string_view place, const absl::Status& status);

}  // namespace hetd::cli
