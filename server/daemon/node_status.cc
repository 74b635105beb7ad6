// What users and administrators may see of the node, and do to it.
#include <algorithm>

#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "proto/wire.h"
#include "server/daemon/node.h"

namespace hetd::daemon {
namespace {

// The answer is the same whether or not another user has such a job.
absl::Status CheckOne(const std::vector<v1::JobStatus>& jobs, const std::string& id) {
  if (jobs.empty() || id.empty()) {
    return absl::NotFoundError(absl::StrCat("you have no job ", wire::Quoted(id)));
  }
  if (jobs.size() == 1) return absl::OkStatus();
  return absl::InvalidArgumentError(
      absl::StrCat(jobs.size(), " jobs' ids start with ", wire::Quoted(id), "; give more of it"));
}

}  // namespace

v1::JobStatus Node::Describe(const Entry& entry) {
  v1::JobStatus status = entry.label;
  status.set_state("running");
  status.set_age_seconds(std::chrono::duration<double>(Clock::now() - entry.opened).count());
  entry.job->Describe(status);
  return status;
}

std::vector<v1::JobStatus> Node::Visible(uid_t user, const std::string& prefix) {
  const bool sees_all = accounts_.IsAdministrator(user);
  std::vector<v1::JobStatus> open, all;
  for (const auto& [id, entry] : jobs_) {
    if ((sees_all || entry.user == user) && id.starts_with(prefix)) open.push_back(Describe(entry));
  }
  std::ranges::sort(open, std::greater(), &v1::JobStatus::age_seconds);
  for (const Ended& ended : ended_) {
    if ((sees_all || ended.user == user) && ended.status.id().starts_with(prefix)) {
      all.push_back(ended.status);
    }
  }
  all.insert(all.end(), open.begin(), open.end());
  return all;
}

absl::StatusOr<v1::NodeStatus> Node::GetStatus(uid_t user, const std::string& job) {
  v1::NodeStatus status;
  arbiter_.Describe(status);
  for (int i = 0; i < inventory_.devices_size(); ++i) {
    if (!inventory_.devices(i).is_host()) continue;
    status.mutable_devices(i)->set_bytes_in_use(accounts_.memory().used());
    status.mutable_devices(i)->set_memory_bytes(accounts_.memory().limit());
  }
  const std::lock_guard lock(mutex_);
  const std::vector<v1::JobStatus> jobs = Visible(user, job);
  if (!job.empty()) HETD_RETURN_IF_ERROR(CheckOne(jobs, job));
  status.mutable_jobs()->Assign(jobs.begin(), jobs.end());
  return status;
}

absl::StatusOr<v1::JobStatus> Node::CancelJob(uid_t user, const std::string& job) {
  const std::string& name = accounts_.Of(user).name();
  const std::lock_guard lock(mutex_);
  const std::vector<v1::JobStatus> jobs = Visible(user, job);
  HETD_RETURN_IF_ERROR(CheckOne(jobs, job));
  const auto entry = jobs_.find(jobs.front().id());
  if (entry == jobs_.end()) return jobs.front();
  entry->second.job->End(absl::CancelledError("the job was cancelled by " + name));
  return Describe(entry->second);
}

absl::StatusOr<v1::NodeStatus> Node::SetDrained(uid_t user, const v1::SetDrainedRequest& request) {
  if (!accounts_.IsAdministrator(user)) {
    return absl::PermissionDeniedError("only an administrator may drain or resume a device");
  }
  const auto& devices = inventory_.devices();
  const auto device = std::ranges::find(devices, request.device(), &v1::Device::name);
  if (device == devices.end()) {
    std::string message =
        absl::StrCat("there is no device ", wire::Quoted(request.device()), "; this node has");
    for (const v1::Device& known : devices) absl::StrAppend(&message, " ", known.name());
    return absl::InvalidArgumentError(message);
  }
  arbiter_.SetHold(static_cast<int>(device - devices.begin()), "drained", request.drained());
  return GetStatus(user, "");
}

std::map<std::pair<std::string, std::string>, int64_t> Node::Endings() {
  const std::lock_guard lock(mutex_);
  return endings_;
}

}  // namespace hetd::daemon
