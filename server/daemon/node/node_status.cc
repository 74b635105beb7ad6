// What users and administrators may see of the node, and do to it.
#include <fnmatch.h>

#include <algorithm>
#include <array>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/status_macros.h"
#include "proto/stored_jobs.h"
#include "proto/wire.h"
#include "server/daemon/node/node.h"

namespace hetd::daemon {
namespace {

constexpr std::array kStates = {"queued", "running", "done", "failed", "cancelled"};

absl::Status CheckRequest(const v1::GetStatusRequest& request) {
  constexpr size_t kLongestPattern = 256;
  for (const std::string& state : request.states()) {
    if (std::ranges::count(kStates, state) > 0) continue;
    return absl::InvalidArgumentError(absl::StrCat(
        "a state is one of ", absl::StrJoin(kStates, ", "), ", unlike ", wire::Quoted(state)));
  }
  if (request.name().size() <= kLongestPattern && request.states_size() <= std::ssize(kStates))
    return absl::OkStatus();
  return absl::OutOfRangeError(absl::StrCat(
      "a filter has each state once, and a pattern of at most ", kLongestPattern, " bytes"));
}

bool Matches(const v1::GetStatusRequest& request, const v1::JobStatus& job) {
  return (request.states().empty() || std::ranges::count(request.states(), job.state()) > 0) &&
         (request.name().empty() || fnmatch(request.name().c_str(), job.name().c_str(), 0) == 0);
}

// A stored job's command outlives its executor, so the last figures of that include it.
void ClearHoldings(v1::JobStatus& job) {
  job.clear_memory_bytes();
  job.clear_buffer_bytes();
  job.clear_disk_bytes();
  job.clear_processes();
  job.clear_threads();
}

}  // namespace

// Builds one list from the open jobs, those that ended lately, the runner's and the store's. The
// oldest comes first.
class Node::Listing {
 public:
  struct Item {
    uid_t user;
    bool is_stored;
    v1::JobStatus status;
    // Milliseconds since 1970, and a stored job's number for those that came within one.
    std::pair<double, int64_t> arrival;
  };

  // `owner` is nothing for everyone's jobs.
  Listing(Node& node, std::optional<uid_t> owner, const v1::GetStatusRequest& request)
      : node_(node), owner_(owner), request_(request) {
    AddUnstored();
    if (node.store_ != nullptr) AddStored();
    std::erase_if(items_, [&](const Item& item) { return !Matches(request, item.status); });
    std::ranges::sort(items_, {}, &Item::arrival);
    if (request.last() > 0 && items_.size() > request.last())
      items_.erase(items_.begin(), items_.end() - request.last());
  }

  std::vector<Item>& items() { return items_; }
  const absl::Status& store_error() const { return store_error_; }

  // The answer is the same whether or not another user has such a job.
  absl::Status CheckOne() const {
    const std::string id = wire::Quoted(request_.job());
    if (items_.empty() || request_.job().empty())
      return store_error_.ok() ? absl::NotFoundError("you have no job " + id) : store_error_;
    if (items_.size() == 1) return absl::OkStatus();
    return absl::InvalidArgumentError(
        absl::StrCat(items_.size(), " jobs' ids start with ", id, "; give more of it"));
  }

 private:
  bool Covers(uid_t user, const std::string& id) const {
    return owner_.value_or(user) == user && id.starts_with(request_.job());
  }

  void AddUnstored() {
    const double epoch = static_cast<double>(store::Now()) - 1e3 * SteadySeconds();
    const auto add = [&](const auto& job, v1::JobStatus status) {
      if (job.is_stored) {
        const std::string id = status.id();
        attempts_[id] = std::move(status);
      } else {
        items_.push_back({job.user, false, std::move(status), {epoch + 1e3 * job.opened, 0}});
      }
    };
    const std::lock_guard lock(node_.mutex_);
    for (const Ended& ended : node_.ended_) {
      if (!request_.only_live() && Covers(ended.user, ended.status.id())) add(ended, ended.status);
    }
    for (const auto& [handle, entry] : node_.jobs_) {
      if (Covers(entry.user, entry.label.id())) add(entry, Node::Describe(entry));
    }
  }

  // With the figures of its latest attempt.
  v1::JobStatus FiguresOf(const std::string& id) {
    const auto attempt = attempts_.find(id);
    return attempt == attempts_.end() ? v1::JobStatus() : attempt->second;
  }

  void Label(Item& item, const std::string& id, const std::string& name, double age_seconds) {
    item.status.set_id(id);
    item.status.set_user(node_.accounts_.Of(item.user).name());
    item.status.set_name(name);
    item.status.set_age_seconds(age_seconds);
  }

  // The runner has the last word on those that it holds, so they show even if the store does not.
  void AddStored() {
    std::map<std::string, Item> runs;
    node_.runner_->ForEachRun([&](const store::Record& record, Runner::Describe describe) {
      const v1::StoredJob& job = record.job();
      if (!Covers(record.user(), job.id())) return;
      Item& item = runs[job.id()] = {
          record.user(), true, FiguresOf(job.id()), {record.submitted(), record.number()}};
      describe(item.status);
      Label(item, job.id(), store::Store::NameOf(job.submission()), item.status.age_seconds());
      if (!request_.job().empty()) *item.status.mutable_arguments() = job.submission().arguments();
    });

    for (store::Store::Summary& job : ListStore()) {
      if (runs.contains(job.id)) continue;
      Item& item =
          items_.emplace_back(Item{job.user, true, FiguresOf(job.id), {job.submitted, job.number}});
      ClearHoldings(item.status);
      Label(item, job.id, job.name, job.age_seconds);
      item.status.set_state(job.state);
      item.status.clear_error();
      if (job.error.code() != 0) *item.status.mutable_error() = std::move(job.error);
      if (job.state != "queued") continue;
      item.status.set_waits_for(WaitsFor(job));
      item.status.set_queued_seconds(job.age_seconds);
    }
    for (auto& [id, run] : runs) items_.push_back(std::move(run));
  }

  std::vector<store::Store::Summary> ListStore() {
    store_error_ = node_.store_->health();
    if (!wire::IsOutOfService(store_error_)) store_error_ = absl::OkStatus();
    if (request_.only_live()) return {};
    store::Store::Filter filter{owner_,
                                request_.job(),
                                {request_.states().begin(), request_.states().end()},
                                request_.name()};
    // Running jobs are taken out of the queued ones only afterwards.
    if (std::ranges::count(filter.states, "queued") == 0) filter.last = request_.last();
    auto listed = node_.store_->List(filter);
    store_error_ = listed.status();
    return std::move(listed).value_or(std::vector<store::Store::Summary>());
  }

  std::string WaitsFor(const store::Store::Summary& job) {
    if (job.is_blocked) return "an earlier job";
    const auto [delay, is_new] = delays_.try_emplace(job.user);
    if (is_new) delay->second = node_.runner_->WhatQueueWaitsFor(job.user);
    return delay->second;
  }

  Node& node_;
  const std::optional<uid_t> owner_;
  const v1::GetStatusRequest& request_;
  std::vector<Item> items_;
  std::map<std::string, v1::JobStatus> attempts_;  // The jobs that stored jobs' commands opened.
  std::map<uid_t, std::string> delays_;
  absl::Status store_error_;
};

v1::JobStatus Node::Describe(const Entry& entry) {
  v1::JobStatus status = entry.label;
  status.set_state("running");
  status.set_age_seconds(SteadySeconds() - entry.opened);
  entry.job->Describe(status);
  return status;
}

std::optional<uid_t> Node::ScopeOf(uid_t user) {
  return accounts_.IsAdministrator(user) ? std::nullopt : std::optional(user);
}

std::map<uid_t, Node::Queue> Node::Queues() {
  std::map<uid_t, Queue> queues;
  if (store_ == nullptr) return queues;
  for (const auto& [user, count] : store_->CountQueued().value_or(std::map<uid_t, int64_t>()))
    queues[user].queued = count;
  runner_->ForEachRun([&](const store::Record& record, Runner::Describe describe) {
    v1::JobStatus status;
    describe(status);
    if (status.state() == "queued") ++queues[record.user()].delayed;
  });
  return queues;
}

absl::StatusOr<v1::NodeStatus> Node::GetStatus(uid_t user, const v1::GetStatusRequest& request) {
  HETD_RETURN_IF_ERROR(CheckRequest(request));
  std::optional<uid_t> owner = ScopeOf(user);
  if (!request.user().empty()) {
    HETD_ASSIGN_OR_RETURN(const uid_t named, UserNamed(request.user()));
    if (owner.value_or(named) != named)
      return absl::PermissionDeniedError("only an administrator may list another user's jobs");
    owner = named;
  }
  v1::NodeStatus status;
  arbiter_.Describe(status);
  int64_t memory = accounts_.resources().memory.used();
  for (Account* account : accounts_.All()) memory += account->measured().uncharged_memory;
  for (int i = 0; i < inventory_.devices_size(); ++i) {
    if (!inventory_.devices(i).is_host()) continue;
    status.mutable_devices(i)->set_bytes_in_use(memory);
    status.mutable_devices(i)->set_memory_bytes(accounts_.resources().memory.limit());
  }

  Listing listing(*this, owner, request);
  status.set_store_error(wire::AsUtf8(listing.store_error().message()));
  if (request.job().empty()) {
    for (const auto& [whose, queue] : Queues()) {
      if (owner.value_or(whose) == whose)
        status.set_queued_jobs(status.queued_jobs() + queue.queued);
    }
  } else {
    HETD_RETURN_IF_ERROR(listing.CheckOne());
    Listing::Item& job = listing.items().front();
    if (job.is_stored && job.status.arguments().empty()) {
      const v1::StoredJob stored = store_->Get(job.user, job.status.id()).value_or(v1::StoredJob());
      *job.status.mutable_arguments() = stored.submission().arguments();
      job.status.set_cpu_seconds(std::max(job.status.cpu_seconds(), stored.cpu_seconds()));
      job.status.set_queued_seconds(std::max(job.status.queued_seconds(), stored.queued_seconds()));
    }
  }
  for (Listing::Item& job : listing.items()) *status.add_jobs() = std::move(job.status);
  return status;
}

absl::StatusOr<v1::JobStatus> Node::CancelJob(uid_t user, const std::string& job) {
  v1::GetStatusRequest request;
  request.set_job(job);
  if (job.empty()) return absl::NotFoundError("you have no job ''");
  Listing before(*this, ScopeOf(user), request);
  HETD_RETURN_IF_ERROR(before.CheckOne());
  Listing::Item& found = before.items().front();
  request.set_job(found.status.id());
  const absl::Status cause =
      absl::CancelledError("the job was cancelled by " + accounts_.Of(user).name());
  // A stored job's executor ends with its command.
  if (found.is_stored) {
    HETD_RETURN_IF_ERROR(runner_->Cancel(found.user, request.job(), cause));
    found.status.set_state("cancelled");
    *found.status.mutable_error() = wire::ToError(cause);
  }
  {
    const std::lock_guard lock(mutex_);
    for (const auto& [handle, entry] : jobs_) {
      if (entry.label.id() == request.job()) entry.job->End(cause);
    }
  }
  Listing after(*this, ScopeOf(user), request);
  const bool is_winding_up =
      after.items().empty() || (found.is_stored && !after.items().front().status.has_error() &&
                                after.items().front().status.state() != "done");
  return is_winding_up ? found.status : after.items().front().status;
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
  return GetStatus(user, {});
}

}  // namespace hetd::daemon
