// The reports of the node: its devices, its jobs and its names.
#pragma once

#include <string>
#include <vector>

#include "base/text.h"
#include "client/reports/report.h"
#include "hetd/diagnostics/doctor.h"
#include "hetd/formats/fetch.h"
#include "hetd/names.h"
#include "hetd/status.h"

namespace hetd::reports {

Report OfDevices(const Inventory& inventory);
Report OfDiagnosis(const diagnostics::Diagnosis& diagnosis);

// Its name and its state.
Report OfJob(const JobStatus& job);
// Where the time of the one job in `status` goes.
Report OfJobInDetail(const NodeStatus& status);
// Its id and its state, in the JSON alone.
Report OfStoredJob(const StoredJob& job);
// As its command would have reported, had it run here.
Report OfStoredOutcome(const StoredJob& job);
void AddFetched(const formats::Fetched& fetched, Report& report);
// The time of each device, and the scheduler's explanation and warnings.
void AddJournal(const Journal::Summary& summary, bool explains, Report& report);

JsonObject ToJson(const JobStatus& job);
// Sets `devices`, `jobs`, `busy_jobs` and `busy_users`.
void AddTo(JsonObject& json, const NodeStatus& status);

// With `before`, which was `seconds` earlier, these show use over that time as well.
std::string DeviceTable(const NodeStatus& status, const NodeStatus* before = nullptr,
                        double seconds = 0);
std::string JobTable(const NodeStatus& status, const NodeStatus* before = nullptr,
                     double seconds = 0);

JsonObject ToJson(const NameInfo& name);
Report OfNames(const std::vector<NameInfo>& names);
std::string TimeLeft(const NameInfo& name);

}  // namespace hetd::reports
