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

std::vector<v1::JobStatus> Node::VisibleLive(uid_t user, const std::string& prefix) {
  const bool sees_all = accounts_.IsAdministrator(user);
  const std::lock_guard lock(mutex_);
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

// A stored job has the store's word on its state, and the figures of its latest run.
absl::StatusOr<std::vector<v1::JobStatus>> Node::Visible(uid_t user, const std::string& prefix) {
  std::vector<v1::JobStatus> live = VisibleLive(user, prefix), all;
  if (store_ == nullptr) return live;
  HETD_ASSIGN_OR_RETURN(
      const auto stored,
      store_->List(accounts_.IsAdministrator(user) ? std::nullopt : std::optional(user), prefix));
  std::map<std::string, const v1::JobStatus*> runs;
  for (const v1::JobStatus& job : live) runs[job.id()] = &job;
  for (const store::Store::Summary& job : stored) {
    const auto run = runs.extract(job.id);
    v1::JobStatus& status = all.emplace_back(run ? *run.mapped() : v1::JobStatus());
    status.set_id(job.id);
    status.set_user(accounts_.Of(job.user).name());
    status.set_name("het submit " + job.command);
    status.set_state(job.state);
    status.set_age_seconds(job.age_seconds);
    status.clear_error();
    if (job.error.code() != 0) *status.mutable_error() = job.error;
    if (job.state != "queued") continue;
    status.set_waits_for(job.is_blocked ? "an earlier job"
                                        : "its turn among the user's running_stored_jobs");
  }
  std::ranges::copy_if(live, std::back_inserter(all),
                       [&](const v1::JobStatus& job) { return runs.contains(job.id()); });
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
  HETD_ASSIGN_OR_RETURN(const std::vector<v1::JobStatus> jobs, Visible(user, job));
  if (!job.empty()) HETD_RETURN_IF_ERROR(CheckOne(jobs, job));
  status.mutable_jobs()->Assign(jobs.begin(), jobs.end());
  return status;
}

absl::StatusOr<v1::JobStatus> Node::CancelJob(uid_t user, const std::string& job) {
  HETD_ASSIGN_OR_RETURN(const std::vector<v1::JobStatus> jobs, Visible(user, job));
  HETD_RETURN_IF_ERROR(CheckOne(jobs, job));
  const std::string& id = jobs.front().id();
  const absl::Status cause =
      absl::CancelledError("the job was cancelled by " + accounts_.Of(user).name());
  if (store_ != nullptr) HETD_RETURN_IF_ERROR(store_->Cancel(id, cause));
  {
    const std::lock_guard lock(mutex_);
    if (const auto entry = jobs_.find(id); entry != jobs_.end()) entry->second.job->End(cause);
  }
  HETD_ASSIGN_OR_RETURN(const std::vector<v1::JobStatus> after, Visible(user, id));
  return after.empty() ? jobs.front() : after.front();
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
