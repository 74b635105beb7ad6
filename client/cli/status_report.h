// The node's devices and jobs, as tables and as JSON.
#pragma once

#include <string>

#include "client/cli/json.h"
#include "hetd/status.h"

namespace hetd::cli {

JsonObject ToJson(const JobStatus& job);
// Sets `devices`, `jobs`, `busy_jobs` and `busy_users`.
void AddTo(JsonObject& json, const NodeStatus& status);

// With `before`, which was `seconds` earlier, these show use over that time as well.
std::string DeviceTable(const NodeStatus& status, const NodeStatus* before = nullptr,
                        double seconds = 0);
std::string JobTable(const NodeStatus& status, const NodeStatus* before = nullptr,
                     double seconds = 0);

// Safe for a terminal, whoever wrote it.
std::string Printable(absl::string_view text);

}  // namespace hetd::cli
