#include "server/daemon/node.h"

#include <sys/eventfd.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <filesystem>
#include <utility>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "base/clock.h"
#include "base/random_id.h"
#include "base/status_macros.h"
#include "proto/wire.h"
#include "scheduler/device.h"
#include "server/daemon/log.h"
#include "server/daemon/probe.h"
#include "server/daemon/system.h"

namespace hetd::daemon {
namespace {

constexpr uint32_t kDefaultExpirySeconds = 60;
constexpr uint32_t kLongestExpirySeconds = 24 * 60 * 60;
constexpr std::chrono::seconds kWatchPeriod(1);
constexpr std::chrono::seconds kDiagnosisLife(10);
constexpr size_t kEndingsKept = 256;
constexpr size_t kLongestName = 64;

absl::Status Draining() { return absl::UnavailableError("the daemon is shutting down"); }

// Each user has a cache folder, so that nobody can plant compiled code for another.
absl::StatusOr<internal::Launch> LaunchFor(const Config& config, const std::string& cache_name) {
  namespace fs = std::filesystem;
  const fs::path cache = fs::path(config.cache_directory) / cache_name;
  std::error_code error;
  if (fs::create_directories(cache, error)) fs::permissions(cache, fs::perms::owner_all, error);
  if (error) {
    return absl::UnavailableError(
        absl::StrCat("cannot make ", cache.string(), ": ", error.message()));
  }
  internal::Launch launch;
  launch.mutable_backends()->Assign(config.backends.begin(), config.backends.end());
  launch.set_blas_library(config.blas_library);
  launch.set_cache_directory(cache);
  return launch;
}

absl::Status CheckRequest(const v1::OpenJobRequest& request) {
  if (!v1::JobClass_IsValid(request.job_class())) {
    return absl::InvalidArgumentError("a job's class is interactive, normal or background");
  }
  if (request.name().size() > kLongestName ||
      std::ranges::any_of(request.name(), absl::ascii_iscntrl)) {
    return absl::InvalidArgumentError(
        absl::StrCat("a job's name has at most ", kLongestName, " bytes, and no control codes"));
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<std::unique_ptr<Node>> Node::Create(const Config& config) {
  HETD_ASSIGN_OR_RETURN(internal::Launch launch, LaunchFor(config, "probe"));
  HETD_ASSIGN_OR_RETURN(const v1::Inventory inventory, ProbeDevices(config, std::move(launch)));
  if (inventory.devices().empty()) return absl::NotFoundError("there is no device to run on");

  Descriptor changes(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK));
  if (!changes.valid()) return absl::ErrnoToStatus(errno, "eventfd");
  std::unique_ptr<Node> node(new Node(config, inventory, std::move(changes)));
  // Private daemons on several nodes may share a home folder, and none stays to run a queue.
  if (config.idle_exit_seconds > 0) return node;
  HETD_ASSIGN_OR_RETURN(
      node->store_, store::Store::Open(config.state_directory + "/store",
                                       [&accounts = node->accounts_](uid_t user) {
                                         const Quotas quotas = accounts.Of(user).quotas();
                                         return store::Allowance{quotas.disk, quotas.stored_jobs,
                                                                 quotas.retention_seconds};
                                       }));
  return node;
}

absl::StatusOr<store::Store*> Node::store() const {
  if (store_ != nullptr) return store_.get();
  return absl::PermissionDeniedError(
      "this daemon exits when idle, so it stores no jobs; start a hetd that stays, and give its "
      "address");
}

Node::Node(Config config, v1::Inventory inventory, Descriptor changes)
    : config_(std::move(config)),
      inventory_(std::move(inventory)),
      changes_(std::move(changes)),
      accounts_(config_.rules, config_.memory_limit),
      names_(accounts_, [this] { NoteChange(); }),
      arbiter_(inventory_,
               {OwnCgroupLimits().cores, static_cast<double>(config_.idle_release_seconds)}),
      pages_(inventory_, OwnCgroupLimits().cores),
      spares_(config_.spare_executors,
              [this](uid_t user) -> Spares::Started {
                HETD_ASSIGN_OR_RETURN(internal::Launch launch,
                                      LaunchFor(config_, absl::StrCat(user)));
                *launch.mutable_inventory() = inventory_;
                return ExecutorProcess::Start(config_.executor_path, launch);
              }),
      guard_(arbiter_, [this] { return FailingDevices(); }) {
  arbiter_.Start();
  if (config_.share_gpus ||
      std::ranges::count(inventory_.devices(), "cuda", &v1::Device::backend) == 0)
    return;
  gpu_watch_.emplace(arbiter_, inventory_.devices_size(), [this]() -> Spares::Started {
    HETD_ASSIGN_OR_RETURN(internal::Launch launch, LaunchFor(config_, "probe"));
    *launch.mutable_inventory() = inventory_;
    launch.set_watch(true);
    return ExecutorProcess::Start(config_.executor_path, launch);
  });
}

void Node::Reload() {
  absl::StatusOr<Rules> rules = Rules::Read(config_.path);
  if (!rules.ok()) {
    Log(Severity::kError, "weights and quotas not reloaded", {{"error", rules.status().message()}});
    return;
  }
  accounts_.Apply(*std::move(rules));
  Log(Severity::kInfo, "weights and quotas reloaded");
}

absl::Status Node::MayLoad(uid_t user) const {
  if (inventory_.is_confined() || user == geteuid() || config_.unconfined_code)
    return absl::OkStatus();
  return absl::PermissionDeniedError(
      "this node's kernel lacks Landlock or seccomp, so only the daemon's own user may bring code; "
      "an administrator can set unconfined_code");
}

uint64_t Node::FailingDevices() {
  const absl::StatusOr<v1::Inventory> now = Diagnose(geteuid());
  uint64_t failing = 0;
  for (int i = 0; i < inventory_.devices_size(); ++i) {
    const v1::Device& device = inventory_.devices(i);
    const auto names_it = [&](const auto& entry) { return IsAbout(entry, device); };
    // A probe that hangs or dies clears no accelerator.
    if (now.ok() ? std::ranges::any_of(now->unavailable(), names_it) : !device.is_host())
      failing |= scheduler::Only(i);
  }
  return failing;
}

void Node::HoldAbsentDevices(const v1::Inventory& of_executor) {
  for (int i = 0; i < inventory_.devices_size(); ++i) {
    if (std::ranges::count(of_executor.unavailable(), inventory_.devices(i).name(),
                           &v1::UnavailableBackend::device) == 0)
      continue;
    arbiter_.SetHold(i, "failing", true);
    guard_.Suspect(scheduler::Only(i));
  }
}

absl::StatusOr<v1::Inventory> Node::Diagnose(uid_t user) {
  const std::lock_guard lock(diagnosis_mutex_);
  if (Clock::now() < diagnosis_expiry_ && !accounts_.IsAdministrator(user)) return diagnosis_;
  HETD_ASSIGN_OR_RETURN(internal::Launch launch, LaunchFor(config_, "probe"));
  diagnosis_ = DiagnoseDevices(config_, std::move(launch), inventory_);
  diagnosis_expiry_ = Clock::now() + kDiagnosisLife;
  return diagnosis_;
}

void Node::NoteChange() const { eventfd_write(changes_.get(), 1); }

absl::StatusOr<v1::OpenJobResponse> Node::OpenJob(uid_t user, const v1::OpenJobRequest& request,
                                                  std::string id) {
  HETD_RETURN_IF_ERROR(CheckRequest(request));
  Account& account = accounts_.Of(user);
  HETD_RETURN_IF_ERROR(account.CountRunTime(0, SteadySeconds()));
  Job::Parts parts{.last_buffer_id = last_buffer_id_,
                   .names = names_,
                   .may_load = MayLoad(user),
                   .on_finished = [this] { NoteChange(); },
                   .pages = &pages_};
  HETD_ASSIGN_OR_RETURN(parts.permit, account.OpenJob());
  {
    const std::lock_guard lock(mutex_);
    if (refusing_) return Draining();
    // A stored job's last attempt may still be winding up.
    if (jobs_.contains(id)) id.clear();
    ++starting_;
  }
  const absl::Cleanup started = [this] {
    const std::lock_guard lock(mutex_);
    --starting_;
    NoteChange();
  };
  if (id.empty()) {
    HETD_ASSIGN_OR_RETURN(id, UnguessableId());
  }
  HETD_ASSIGN_OR_RETURN(std::unique_ptr<ExecutorProcess> executor, spares_.Take(user));
  HoldAbsentDevices(executor->ready().inventory());
  parts.executor = std::move(executor);
  HETD_ASSIGN_OR_RETURN(parts.admitted, arbiter_.Admit(account, request.job_class()));
  const auto job = std::make_shared<Job>(std::move(parts));

  v1::OpenJobResponse response;
  response.set_job(id);
  response.set_expiry_seconds(request.expiry_seconds() == 0
                                  ? kDefaultExpirySeconds
                                  : std::min(request.expiry_seconds(), kLongestExpirySeconds));
  *response.mutable_inventory() = inventory_;
  response.set_executor_pid(job->executor_pid());
  v1::JobStatus label;
  label.set_id(id);
  label.set_name(request.name());
  label.set_user(account.name());
  label.set_job_class(request.job_class());
  Log(Severity::kInfo, "job opened",
      {{"job", id},
       {"user", account.name()},
       {"name", request.name()},
       {"executor", job->executor_pid()}});

  const std::lock_guard lock(mutex_);
  if (refusing_) return Draining();
  jobs_.emplace(
      id, Entry{user, job, std::chrono::seconds(response.expiry_seconds()), std::move(label)});
  return response;
}

absl::StatusOr<std::shared_ptr<Job>> Node::Use(uid_t user, const std::string& id) {
  const std::lock_guard lock(mutex_);
  if (const auto entry = jobs_.find(id); entry != jobs_.end() && entry->second.user == user) {
    ++entry->second.holders;
    const std::shared_ptr<Job>& job = entry->second.job;
    return std::shared_ptr<Job>(job.get(), [this, id, job](Job*) { LetGo(id); });
  }
  for (const Ended& ended : ended_) {
    if (ended.status.id() == id && ended.user == user) return ended.cause;
  }
  return absl::NotFoundError("there is no such job");
}

void Node::LetGo(const std::string& id) {
  const std::lock_guard lock(mutex_);
  const auto entry = jobs_.find(id);
  if (entry == jobs_.end() || --entry->second.holders > 0) return;
  entry->second.last_held = Clock::now();
  NoteChange();
}

Node::Clock::time_point Node::Sweep() {
  eventfd_t ignored = 0;
  eventfd_read(changes_.get(), &ignored);

  Clock::time_point next = names_.Sweep();
  std::vector<std::shared_ptr<Job>> finished;  // Destroyed after the lock is released.
  const std::lock_guard lock(mutex_);
  for (auto position = jobs_.begin(); position != jobs_.end();) {
    Entry& entry = position->second;
    const bool is_finished = entry.job->finished();
    NoteLosses(entry);
    // Nothing tells when a job loses a device, or when its client holds up its end.
    next = std::min(next, Clock::now() + kWatchPeriod);
    if (is_finished) {
      Remember(entry);
      finished.push_back(std::move(entry.job));
      position = jobs_.erase(position);
      continue;
    }
    if (!entry.ending_since && !entry.job->cause().ok()) entry.ending_since = Clock::now();
    if (entry.ending_since && Clock::now() >= *entry.ending_since + kWatchPeriod)
      entry.job->DropDeafClients();
    if (entry.holders == 0) {
      const Clock::time_point due = entry.last_held + entry.expiry;
      if (due > Clock::now()) {
        next = std::min(next, due);
      } else {
        entry.job->End(absl::DeadlineExceededError("the job expired"));
      }
    }
    ++position;
  }
  return next;
}

void Node::NoteLosses(Entry& entry) {
  const uint64_t lost =
      entry.job->lost_devices() & (~uint64_t{0} >> (64 - inventory_.devices_size()));
  guard_.Suspect(lost & ~std::exchange(entry.lost_devices, lost));
}

void Node::Remember(const Entry& entry) {
  v1::JobStatus status = Describe(entry);
  absl::Status cause = status.has_error() ? wire::ToStatus(status.error()) : entry.job->cause();
  Log(status.state() == "failed" ? Severity::kWarning : Severity::kInfo, "job ended",
      {{"job", status.id()},
       {"user", status.user()},
       {"state", status.state()},
       {"cause", cause.message()},
       {"cpu_seconds", status.cpu_seconds()},
       {"queued_seconds", status.queued_seconds()}});
  ++endings_[{status.user(), status.state()}];
  ended_.push_back({entry.user, std::move(cause), std::move(status)});
  if (ended_.size() > kEndingsKept) ended_.pop_front();
  if (!refusing_) spares_.Hasten(entry.user);
}

bool Node::HasJobs() {
  const std::lock_guard lock(mutex_);
  return !jobs_.empty() || starting_ > 0;
}

void Node::RefuseNewJobs() {
  const std::lock_guard lock(mutex_);
  refusing_ = true;
}

void Node::EndAllJobs(const absl::Status& cause) {
  const std::lock_guard lock(mutex_);
  for (const auto& [id, entry] : jobs_) entry.job->End(cause);
}

}  // namespace hetd::daemon
