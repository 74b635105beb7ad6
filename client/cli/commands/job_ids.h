// What the commands that take jobs' ids share.
#pragma once

#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "client/cli/options/usage.h"
#include "client/cli/output/print.h"

namespace hetd::cli {

// A job's id, or the start of it.
Option IdOption(std::string& id);
Option IdsOption(std::vector<std::string>& ids);

// The report of `act` for one id, or else all of theirs together, with the first failure.
absl::StatusOr<Report> ForEachId(const std::vector<std::string>& ids,
                                 absl::FunctionRef<absl::StatusOr<Report>(size_t index)> act);

}  // namespace hetd::cli
