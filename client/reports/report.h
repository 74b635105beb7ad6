// What a result has to say, as JSON for a script and as text for a person. het prints one of the
// two, and the Python package makes its results of both.
#pragma once

#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/string_view.h"
#include "client/reports/json.h"

namespace hetd {
struct Work;
}

namespace hetd::reports {

// What a message may hold besides printable text, as a compiler's does.
inline constexpr absl::string_view kLayout = "\n\t";

struct Report {
  // Appends a line of `text`, with the value in a column.
  void AddLine(absl::string_view label, absl::string_view value);
  // Appends to both forms. Call it after the last warning.
  void AddWork(const Work& work);
  void PutWarningsInJson();

  std::string title;  // For a trace, in place of the command's name.
  JsonObject json;
  std::string text;
  std::vector<std::string> warnings;
  std::vector<std::string> early_warnings;  // Those that were shown before the work began.
  // For a report that is worth having although the work has failed.
  absl::Status failure;
};

// Adds the key `error`.
void SetError(const absl::Status& failure, JsonObject& whole);

}  // namespace hetd::reports
