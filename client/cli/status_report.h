// The node's devices, jobs and names, as tables and as JSON.
#pragma once

#include <string>
#include <vector>

#include "base/text.h"
#include "client/cli/json.h"
#include "hetd/names.h"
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

JsonObject ToJson(const NameInfo& name);
std::string NameTable(const std::vector<NameInfo>& names);
std::string TimeLeft(const NameInfo& name);

}  // namespace hetd::cli
