#include "server/daemon/node/node.h"

#include <sys/eventfd.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <bit>
#include <cerrno>
#include <chrono>
#include <utility>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"
#include "base/clock.h"
#include "base/random_id.h"
#include "base/status_macros.h"
#include "proto/lane/lane.h"
#include "proto/wire.h"
#include "scheduler/device/device.h"
#include "server/daemon/devices/probe.h"
#include "server/daemon/system/log.h"

namespace hetd::daemon {
namespace {

constexpr uint32_t kDefaultExpirySeconds = 60;
constexpr uint32_t kLongestExpirySeconds = 24 * 60 * 60;
constexpr double kWatchPeriod = 1;
constexpr double kDiagnosisLife = 10;
constexpr size_t kEndingsKept = 256;
constexpr size_t kLongestCause = 1000;
// What a job takes of the daemon's before it has any buffer: descriptors for its executor, its
// lane and its output, and about as many threads and as much memory as its executor starts with.
constexpr int64_t kJobDescriptors = 9, kJobThreads = 16, kJobBytes = 16 << 20;

absl::Status Draining() { return absl::UnavailableError(wire::kDraining); }

absl::Status CheckRequest(const v1::OpenJobRequest& request) {
  if (v1::JobClass_IsValid(request.job_class())) return wire::CheckJobName(request.name());
  return absl::InvalidArgumentError("a job's class is interactive, normal or background");
}

// Every large buffer takes a descriptor.
int64_t RaiseDescriptorLimit() {
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_NOFILE, &limit);
  return sysconf(_SC_OPEN_MAX);
}

// The rest are for the daemon's own files, for spare executors, and for the pools of Connections.
int64_t DescriptorsForUsers(int64_t most) { return most - std::clamp<int64_t>(most / 4, 48, 2048); }

uint64_t AcceleratorsOf(const v1::Inventory& inventory) {
  uint64_t accelerators = 0;
  for (int i = 0; i < inventory.devices_size(); ++i) {
    if (!inventory.devices(i).is_host()) accelerators |= scheduler::Only(i);
  }
  return accelerators;
}

// For a v1::JobStatus or a v1::StoredJob.
void NoteEnd(Account& account, const auto& job) {
  account.CountEnd(job.state());
  Log(job.state() == "failed" ? Severity::kWarning : Severity::kInfo, "job ended",
      {{"job", job.id()},
       {"user", account.name()},
       {"state", job.state()},
       {"cause", job.error().message()},
       {"cpu_seconds", job.cpu_seconds()},
       {"queued_seconds", job.queued_seconds()}});
}

JobWatch::NodeFacts FactsOf(const v1::Inventory& inventory) {
  const auto host = std::ranges::find_if(inventory.devices(), &v1::Device::is_host);
  return {.cores = host == inventory.devices().end() ? 1 : static_cast<int>(host->workers()),
          .accelerators = std::popcount(AcceleratorsOf(inventory))};
}

}  // namespace

absl::StatusOr<std::unique_ptr<Node>> Node::Create(const Config& config) {
  const int64_t max_descriptors = RaiseDescriptorLimit();
  auto launcher = std::make_unique<Launcher>(config);
  HETD_ASSIGN_OR_RETURN(const v1::Inventory inventory, ProbeDevices(*launcher));
  if (inventory.devices().empty()) return absl::NotFoundError("there is no device to run on");

  Descriptor changes(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK));
  if (!changes.valid()) return absl::ErrnoToStatus(errno, "eventfd");
  std::unique_ptr<Node> node(
      new Node(std::move(launcher), inventory, std::move(changes), max_descriptors));
  // Private daemons on several nodes may share a home folder, and none stays to run a queue.
  if (config.idle_exit_seconds == 0 && config.exit_with == 0)
    HETD_RETURN_IF_ERROR(node->OpenStore());
  return node;
}

absl::Status Node::OpenStore() {
  store::Store::Hooks hooks;
  hooks.allowance_of = [this](uid_t user) {
    Account& account = accounts_.Of(user);
    const Quotas quotas = account.quotas();
    const Account::Measured& measured = account.measured();
    return store::Allowance{
        quotas.disk,      quotas.stored_jobs,    quotas.retention_seconds,
        config().reserve, measured.output_bytes, measured.temporary_bytes + measured.cache_bytes};
  };
  hooks.on_ended = [this](const store::Record& record) {
    NoteEnd(accounts_.Of(record.user()), record.job());
  };
  hooks.on_usage = [this](uid_t user, int64_t bytes) {
    accounts_.Of(user).measured().stored_bytes = bytes;
  };
  hooks.on_damaged_file = [](const absl::Status& damage) {
    Log(Severity::kError, "a stored file was set aside", {{"error", damage.message()}});
  };
  hooks.on_health_change = [](const absl::Status& health) {
    if (health.ok()) {
      Log(Severity::kInfo, "the store is healthy again");
    } else {
      Log(Severity::kError, "the store is not healthy", {{"error", health.message()}});
    }
  };
  HETD_ASSIGN_OR_RETURN(store_,
                        store::Store::Open(config().state_directory + "/store", std::move(hooks)));
  if (const int64_t files = store_->unaccounted_files(); files > 0) {
    Log(Severity::kWarning,
        "the store has files that its database knows nothing of, which stay; see hetd-admin check",
        {{"files", files}});
  }
  const auto serve = [this](StagedClient client) {
    const std::lock_guard lock(mutex_);
    staged_.push_back(std::move(client));
    NoteChange();
  };
  runner_ = std::make_unique<Runner>(
      StoredJobHost{*store_, accounts_, arbiter_, monitor_, *launcher_, serve});
  return absl::OkStatus();
}

std::vector<StagedClient> Node::TakeStagedClients() {
  const std::lock_guard lock(mutex_);
  return std::exchange(staged_, {});
}

absl::StatusOr<store::Store*> Node::store() const {
  if (store_ != nullptr) return store_.get();
  return absl::PermissionDeniedError(
      "this daemon exits by itself, so it stores no jobs; start a hetd that stays, and give its "
      "address");
}

Node::Node(std::unique_ptr<Launcher> launcher, v1::Inventory inventory, Descriptor changes,
           int64_t max_descriptors)
    : launcher_(std::move(launcher)),
      inventory_(std::move(inventory)),
      changes_(std::move(changes)),
      accounts_(
          config().rules,
          {static_cast<int64_t>(std::min<uint64_t>(config().memory_limit, uint64_t{1} << 62)),
           DescriptorsForUsers(max_descriptors), config().reserve, FactsOf(inventory_).cores}),
      connections_(max_descriptors),
      names_(accounts_, [this] { NoteChange(); }),
      arbiter_(inventory_, {accounts_.resources().node.cores(),
                            static_cast<double>(config().idle_release_seconds)}),
      monitor_(accounts_,
               {.node = FactsOf(inventory_),
                .cache_of = [this](uid_t user) { return launcher_->CacheOf(absl::StrCat(user)); },
                .is_any_job_busy = [this] { return arbiter_.AnyBusy(); }}),
      pages_(inventory_, accounts_.resources().node.cores()),
      spares_(config().spare_executors,
              [this](uid_t user) {
                internal::Launch launch;
                *launch.mutable_inventory() = inventory_;
                return launcher_->Start(absl::StrCat(user), std::move(launch));
              }),
      guard_(arbiter_, [this] { return FailingDevices(); }) {
  arbiter_.Start();
  if (config().share_gpus ||
      std::ranges::count(inventory_.devices(), "cuda", &v1::Device::backend) == 0)
    return;
  gpu_watch_.emplace(arbiter_, inventory_.devices_size(), [this] {
    internal::Launch launch;
    *launch.mutable_inventory() = inventory_;
    launch.set_watch(true);
    return launcher_->Start(kProbe, std::move(launch));
  });
}

void Node::Reload() {
  absl::StatusOr<Rules> rules = Rules::Read(config().path);
  if (!rules.ok()) {
    Log(Severity::kError, "weights and quotas not reloaded", {{"error", rules.status().message()}});
    return;
  }
  accounts_.Apply(*std::move(rules));
  if (store_ != nullptr) store_->Wake();  // More stored jobs may run now.
  Log(Severity::kInfo, "weights and quotas reloaded");
}

absl::Status Node::MayLoad(uid_t user) const {
  if (inventory_.is_confined() || user == geteuid() || config().unconfined_code)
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
  if (SteadySeconds() < diagnosis_expiry_ && !accounts_.IsAdministrator(user)) return diagnosis_;
  diagnosis_ = DiagnoseDevices(*launcher_, inventory_);
  diagnosis_expiry_ = SteadySeconds() + kDiagnosisLife;
  return diagnosis_;
}

void Node::NoteChange() const { eventfd_write(changes_.get(), 1); }

void Node::TakeChanges() const {
  eventfd_t ignored = 0;
  eventfd_read(changes_.get(), &ignored);
}

absl::StatusOr<std::shared_ptr<Job>> Node::StartJob(std::shared_ptr<JobAccount> account,
                                                    v1::JobClass job_class, bool has_lane) {
  Account& user = account->user();
  HETD_RETURN_IF_ERROR(user.CountRequest(SteadySeconds()));
  HETD_RETURN_IF_ERROR(user.CountRunTime(0, SteadySeconds()));
  HETD_RETURN_IF_ERROR(user.CheckFreeMemory(kJobBytes));
  HETD_RETURN_IF_ERROR(account->threads().Take(kJobThreads).status());
  Job::Parts parts{.last_buffer_id = last_buffer_id_,
                   .names = names_,
                   .may_load = MayLoad(user.user()),
                   .on_finished = [this] { NoteChange(); },
                   .pages = &pages_,
                   .monitor = &monitor_,
                   .accelerators = AcceleratorsOf(inventory_)};
  HETD_ASSIGN_OR_RETURN(parts.permit, user.OpenJob());
  HETD_ASSIGN_OR_RETURN(parts.descriptors, account->TakeDescriptors(kJobDescriptors));
  if (has_lane) {
    HETD_ASSIGN_OR_RETURN(parts.lane, LaneMemory::Create());
  }
  HETD_ASSIGN_OR_RETURN(std::unique_ptr<ExecutorProcess> executor, spares_.Take(user.user()));
  HoldAbsentDevices(executor->ready().inventory());
  parts.executor = std::move(executor);
  HETD_ASSIGN_OR_RETURN(parts.admitted, arbiter_.Admit(user, job_class));
  parts.account = std::move(account);
  return std::make_shared<Job>(std::move(parts));
}

absl::StatusOr<v1::OpenJobResponse> Node::OpenJob(uid_t user, const v1::OpenJobRequest& request,
                                                  std::optional<StoredJobRef> stored) {
  HETD_RETURN_IF_ERROR(CheckRequest(request));
  {
    const std::lock_guard lock(mutex_);
    if (refusing_) return Draining();
    ++starting_;
  }
  const absl::Cleanup started = [this] {
    const std::lock_guard lock(mutex_);
    --starting_;
    NoteChange();
  };
  HETD_ASSIGN_OR_RETURN(const std::string id, UnguessableId());
  Account& account = accounts_.Of(user);
  const bool has_lane = request.lane_version() == lane::kVersion;
  const auto opened = StartJob(stored ? stored->account : std::make_shared<JobAccount>(account),
                               request.job_class(), has_lane);
  if (stored) stored->account->NoteRefusal(opened.status());
  HETD_RETURN_IF_ERROR(opened.status());
  const std::shared_ptr<Job>& job = *opened;

  v1::OpenJobResponse response;
  response.set_job(id);
  response.set_expiry_seconds(request.expiry_seconds() == 0
                                  ? kDefaultExpirySeconds
                                  : std::min(request.expiry_seconds(), kLongestExpirySeconds));
  *response.mutable_inventory() = inventory_;
  response.set_has_lane(has_lane);
  response.set_executor_pid(job->executor_pid());
  v1::JobStatus label;
  label.set_id(stored ? stored->id : id);
  label.set_name(request.name());
  label.set_user(account.name());
  label.set_job_class(request.job_class());
  Log(Severity::kInfo, "job opened",
      {{"job", label.id()},
       {"user", account.name()},
       {"name", request.name()},
       {"executor", job->executor_pid()}});

  const std::lock_guard lock(mutex_);
  if (refusing_) return Draining();
  jobs_.emplace(id, Entry{user, stored.has_value(), job,
                          static_cast<double>(response.expiry_seconds()), std::move(label)});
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
    if (ended.handle == id && ended.user == user) return ended.cause;
  }
  return absl::NotFoundError("there is no such job");
}

void Node::LetGo(const std::string& id) {
  const std::lock_guard lock(mutex_);
  const auto entry = jobs_.find(id);
  if (entry == jobs_.end() || --entry->second.holders > 0) return;
  entry->second.last_held = SteadySeconds();
  NoteChange();
}

double Node::Sweep() {
  double next = std::chrono::duration<double>(names_.Sweep().time_since_epoch()).count();
  std::vector<std::shared_ptr<Job>> finished;  // Destroyed after the lock is released.
  const std::lock_guard lock(mutex_);
  for (auto position = jobs_.begin(); position != jobs_.end();) {
    Entry& entry = position->second;
    const bool is_finished = entry.job->finished();
    NoteLosses(entry);
    // Nothing tells when a job loses a device, or when its client holds up its end.
    next = std::min(next, SteadySeconds() + kWatchPeriod);
    if (is_finished) {
      Remember(position->first, entry);
      finished.push_back(std::move(entry.job));
      position = jobs_.erase(position);
      continue;
    }
    if (!entry.ending_since && !entry.job->cause().ok()) entry.ending_since = SteadySeconds();
    if (entry.ending_since && SteadySeconds() >= *entry.ending_since + kWatchPeriod)
      entry.job->DropDeafClients();
    if (entry.holders == 0) {
      const double due = entry.last_held + entry.expiry_seconds;
      if (due > SteadySeconds()) {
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

// How a stored job has ended is for the store to say.
void Node::Remember(const std::string& handle, const Entry& entry) {
  v1::JobStatus status = Describe(entry);
  if (!entry.is_stored) NoteEnd(accounts_.Of(entry.user), status);
  const absl::Status cause = entry.job->cause();
  ended_.push_back({handle,
                    entry.user,
                    entry.is_stored,
                    entry.opened,
                    {cause.code(), wire::AsUtf8(cause.message().substr(0, kLongestCause))},
                    std::move(status)});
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
