// What --class, --policy, --trace, --timeline and --explain do, which is the same for every
// command.
#pragma once

#include "absl/status/status.h"
#include "client/cli/command.h"
#include "hetd/node.h"

namespace hetd::cli {

// Before the command: sets the policy and the journal.
void PrepareScheduling(const ComputeOptions& compute, ConnectOptions& connection);

// After it: commits the report's outputs with the trace and the timeline, and adds each device's
// time and the explanation to the report.
absl::Status ReportScheduling(const ComputeOptions& compute, const Journal& journal,
                              Report& report);

}  // namespace hetd::cli
