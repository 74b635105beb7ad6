// The options that pose a model, as flags and a case file's keys set them, and their checks.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "client/formats/option.h"
#include "hetd/fem/model.h"

namespace hetd::fem {

// One that is given group by group.
struct GroupOption {
  const char* name;        // Of its flag, and of its key and keyword.
  const char* value_name;  // Brackets in it show what may be left out.
  const char* help;
  std::vector<GroupValues> Options::* member;
  bool is_elastic;
};
absl::Span<const GroupOption> GroupOptions();

// Reads GROUP=VALUE, or the other forms that `value_name` allows.
formats::Setter AddForGroup(std::vector<GroupValues>& target, const std::string& value_name);

// All that a case file may have, but for the iteration's. None names a file.
std::vector<formats::Option> CaseOptions(Options& options);

// Fills in from `options.case_file`, if there is one.
absl::Status ApplyCaseFile(Options& options);

// All that can be checked without the mesh.
absl::Status CheckOptions(const Options& options);

// Whether the text of a value for every node names a file, and is no expression.
bool IsNpyPath(const Values& values);

// Of equal length, and none longer than `time_step`. It is 0 for a steady problem.
int64_t StepCount(const Options& options);

}  // namespace hetd::fem
