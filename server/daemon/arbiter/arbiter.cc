#include "server/daemon/arbiter/arbiter.h"

#include <fcntl.h>

#include <algorithm>
#include <chrono>
#include <numeric>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/status_macros.h"
#include "scheduler/device/device.h"
#include "server/daemon/system/log.h"
#include "server/daemon/system/shared_memory.h"
#include "server/limits/processes.h"
#include "server/limits/shortage.h"

namespace hetd::daemon {
namespace {

using scheduler::Each;
using scheduler::Has;
using scheduler::Only;

// Seconds between ticks: while jobs compete; between surveys of all jobs, which is also the tick of
// a lone one; and while every job is idle.
constexpr double kContestedTick = 0.01;
constexpr double kSurvey = 0.1;
constexpr double kIdleTick = 1;

// A task cannot be interrupted, so a job may go beyond its lease by this many CPU seconds for each
// core, before it is stopped whenever it is not its turn.
constexpr double kGrace = 0.25;
// The cores that an idle job may use, for its requests and views.
constexpr double kIdleAllowance = 0.1;
// The part of its cores that a job is charged for in any case. CPU clocks advance in steps, so 1
// would overcharge.
constexpr double kMinUse = 0.5;
// A job is active for so many seconds after it has opened, had work, or used this part of a core.
constexpr double kActiveSeconds = 5;
constexpr double kActiveUse = 0.01;

double AllowedCores(const Tenant& tenant) {
  return tenant.is_stopped ? 0 : kIdleAllowance + (tenant.is_busy ? tenant.cores_leased : 0);
}

absl::StatusOr<Mapping> MakePage(const char* name, size_t bytes, Mapping::Protection ours,
                                 Descriptor& theirs) {
  HETD_ASSIGN_OR_RETURN(theirs, CreateSharedMemory(name, bytes));
  HETD_ASSIGN_OR_RETURN(Mapping page, Mapping::Shared(theirs.get(), bytes, ours));
  // From here on, a page that the daemon writes can be written through its mapping alone.
  HETD_RETURN_IF_ERROR(
      SealForGood(theirs, ours == Mapping::Protection::kReadWrite ? F_SEAL_FUTURE_WRITE : 0));
  return page;
}

}  // namespace

Arbiter::Arbiter(v1::Inventory inventory, Options options)
    : inventory_(std::move(inventory)),
      clock_(std::move(options.clock)),
      long_idle_(options.long_idle),
      shares_(inventory_.devices_size()),
      holds_(inventory_.devices_size()) {
  for (int device = 0; device < inventory_.devices_size(); ++device) {
    in_service_ |= Only(device);
    if (!inventory_.devices(device).is_host()) continue;
    host_ = device;
    const v1::Device& host = inventory_.devices(device);
    core_map_ = CoreMap({host.worker_nodes().begin(), host.worker_nodes().end()},
                        {host.worker_caches().begin(), host.worker_caches().end()});
    const auto cores = static_cast<int>(host.workers());
    owners_.resize(std::clamp(options.max_cores, 0, std::min<int>(cores, link::kMaxCores)));
  }
}

Arbiter::~Arbiter() {
  if (!thread_.joinable()) return;
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
  }
  needed_.notify_one();
  thread_.join();
}

void Arbiter::Start() { thread_ = std::thread(&Arbiter::Run, this); }

void Arbiter::Run() {
  std::unique_lock lock(mutex_);
  while (!stopping_) {
    if (tenants_.empty()) {
      needed_.wait(lock);
    } else if (const double wait = next_tick_ - clock_(); wait > 0) {
      needed_.wait_for(lock, std::chrono::duration<double>(wait));
    } else {
      lock.unlock();
      Tick();
      lock.lock();
    }
  }
}

absl::StatusOr<Arbiter::Admitted> Arbiter::Admit(Account& account, v1::JobClass job_class) {
  Admitted admitted;
  HETD_ASSIGN_OR_RETURN(Mapping lease,
                        MakePage("hetd-lease", sizeof(link::LeasePage),
                                 Mapping::Protection::kReadWrite, admitted.lease_page));
  HETD_ASSIGN_OR_RETURN(Mapping demand,
                        MakePage("hetd-demand", sizeof(link::DemandPage),
                                 Mapping::Protection::kReadOnly, admitted.demand_page));
  const std::lock_guard lock(mutex_);
  const auto tenant = std::make_shared<Tenant>(++last_number_, account, job_class, std::move(lease),
                                               std::move(demand));
  tenant->quotas = account.quotas();
  tenant->idle_since = tenant->sampled_at = clock_();
  tenant->active_until = clock_() + kActiveSeconds;
  for (auto& bytes : tenant->lease().shed_to) bytes = -1;
  tenants_.push_back(tenant);
  Lease(*tenant);
  for (int device = 0; device < inventory_.devices_size(); ++device) DivideMemory(device, clock_());
  PublishLimits();
  JudgeContention(clock_());
  if (tenants_.size() == 1) needed_.notify_one();
  admitted.ticket = std::make_unique<Ticket>(*this, tenant);
  return admitted;
}

void Arbiter::Tick() {
  const std::lock_guard lock(mutex_);
  const double now = clock_();
  const bool surveys = now >= surveyed_at_ + kSurvey - kContestedTick / 2;
  for (const auto& tenant : tenants_) {
    if (!surveys && !tenant->is_busy) continue;
    Sample(*tenant, now);
    Enforce(*tenant);
    SetBusy(*tenant, tenant->HasWork() || Overruns(*tenant), now);
  }
  Divide();
  if (surveys) {
    surveyed_at_ = now;
    for (const auto& tenant : tenants_) tenant->quotas = tenant->account.quotas();
    for (int device = 0; device < inventory_.devices_size(); ++device) DivideMemory(device, now);
    CloseIdleDevices(now);
    PublishLimits();
    JudgeContention(now);
    for (Tenant* tenant : busy_) tenant->lease().Poke();
  }
  next_tick_ = now + (busy_.size() > 1 ? kContestedTick : busy_.empty() ? kIdleTick : kSurvey);
}

// Cores are charged by the CPU time that Linux has counted, so fairness does not rest on the
// executor's word, nor on how promptly it leaves a core. A task that blocks pays for its core too.
void Arbiter::Sample(Tenant& tenant, double now) {
  const double passed = now - std::exchange(tenant.sampled_at, now);
  const uid_t user = tenant.account.user();
  const link::DemandPage& demand = tenant.demand();
  double cpu = std::exchange(tenant.unbilled, 0);
  if (const double total =
          tenant.control.process != 0 ? limits::CpuSeconds(tenant.control.process) : 0;
      total > 0) {
    cpu += total - std::exchange(tenant.cpu_seen, total);
  }
  tenant.used.cpu += cpu;
  if (tenant.is_busy || cpu > kActiveUse * std::max(passed, kSurvey))
    tenant.active_until = now + kActiveSeconds;
  if (host_ >= 0) {
    const double held = tenant.is_asleep ? 0 : kMinUse * tenant.cores * passed;
    shares_[host_].Charge(user, tenant.number, std::max(cpu, held));
    const double allowed = std::exchange(tenant.allowed, 0) + AllowedCores(tenant) * passed;
    const double most = 4 * kGrace * static_cast<double>(owners_.size());
    tenant.overrun = std::clamp(tenant.overrun + cpu - allowed, 0.0, most);
    // Unless some of its leased workers sleep, nobody knows how many more it could use.
    const int awake = std::clamp(demand.awake[host_].load(), 0, link::kMaxCores);
    const bool has_spare =
        std::exchange(tenant.is_settled, true) && awake < tenant.cores_leased && !Overruns(tenant);
    tenant.cores_wanted = has_spare ? std::max(awake, 1) : link::kMaxCores;
    tenant.is_asleep = has_spare && awake == 0;
  }
  if (!tenant.is_busy) return;

  for (const int device : Each(tenant.lease().accelerators.load())) {
    if (Has(tenant.turns, device)) shares_[device].Charge(user, tenant.number, passed);
    const int64_t busy = demand.busy_time[device].load();
    const bool is_used = std::exchange(tenant.busy_seen[device], busy) != busy ||
                         demand.awake[device].load() > 0 || Has(demand.backlogged.load(), device);
    tenant.uses = is_used ? tenant.uses | Only(device) : tenant.uses & ~Only(device);
  }
  CountRunningTasks(tenant, passed);
  tenant.used.run += passed;
  if (tenant.IsQueued()) tenant.used.queued += passed;
}

// The executor counts a task when it ends, and one may never end. Its workers are awake meanwhile.
void Arbiter::CountRunningTasks(Tenant& tenant, double seconds) const {
  const std::array<double, 64> claimed = tenant.Total().busy;
  for (int device = 0; device < inventory_.devices_size(); ++device) {
    const int workers =
        device == host_ ? static_cast<int>(inventory_.devices(device).workers()) : 1;
    const int awake =
        tenant.is_stopped ? 0 : std::clamp(tenant.demand().awake[device].load(), 0, workers);
    tenant.used.busy[device] =
        std::max(tenant.used.busy[device] + seconds * awake / workers, claimed[device]);
  }
}

bool Arbiter::Overruns(const Tenant& tenant) const {
  return tenant.overrun > kGrace * static_cast<double>(owners_.size());
}

void Arbiter::Enforce(Tenant& tenant) {
  const double unbilled = tenant.used.run - std::exchange(tenant.run_billed, tenant.used.run);
  if (unbilled == 0) return;
  absl::Status status = tenant.account.CountRunTime(unbilled, tenant.sampled_at);
  // Waiting would not help one that has used most of a day's time by itself.
  if (!status.ok() && 2 * tenant.used.run >= static_cast<double>(tenant.quotas.daily_run_seconds))
    status = limits::TooMuchError(status.message());
  if (tenant.used.run >= static_cast<double>(tenant.quotas.job_run_seconds)) {
    status = limits::TooMuchError(absl::StrCat("the job has reached the limit job_run_seconds = ",
                                               tenant.quotas.job_run_seconds));
  }
  if (!status.ok()) tenant.control.end(status);
}

void Arbiter::SetBusy(Tenant& tenant, bool is_busy, double now) {
  if (tenant.is_busy == is_busy) return;
  // Between ticks this is all that is counted, since reading a CPU clock would slow every request.
  if (tenant.is_busy) tenant.used.run += now - tenant.sampled_at;
  for (const int device : Each(tenant.turns))
    shares_[device].Charge(tenant.account.user(), tenant.number, now - tenant.sampled_at);
  // A stream of short runs takes turns like one long run.
  const uint64_t uses = is_busy && now < tenant.idle_since + kSurvey ? tenant.last_used : 0;
  tenant.last_used = std::exchange(tenant.uses, uses);
  tenant.allowed += AllowedCores(tenant) * (now - tenant.sampled_at);
  tenant.sampled_at = tenant.idle_since = now;
  tenant.is_busy = is_busy;
  tenant.cores = 0;
  tenant.cores_wanted = link::kMaxCores;
  tenant.is_asleep = false;
  tenant.turns = 0;
  tenant.lease().should_close_devices = false;
  if (std::exchange(tenant.active_until, now + kActiveSeconds) <= now) JudgeContention(now);
  if (is_busy) {
    busy_.push_back(&tenant);
    const double due = now + (busy_.size() > 1 ? kContestedTick : kSurvey);
    if (due < next_tick_) {
      next_tick_ = due;
      needed_.notify_one();
    }
    return;
  }
  std::erase(busy_, &tenant);
  std::ranges::replace(owners_, &tenant, nullptr);
  Lease(tenant);
}

bool Arbiter::AnyBusy() {
  const std::lock_guard lock(mutex_);
  return std::ranges::any_of(busy_, &Tenant::HasWork);
}

void Arbiter::SetHold(int device, const std::string& reason, bool is_held) {
  const std::lock_guard lock(mutex_);
  if (is_held ? !holds_[device].insert(reason).second : holds_[device].erase(reason) == 0) return;
  Log(Severity::kInfo, is_held ? "device held" : "device released",
      {{"device", inventory_.devices(device).name()}, {"reason", reason}});
  in_service_ = holds_[device].empty() ? in_service_ | Only(device) : in_service_ & ~Only(device);
  Divide();
  DivideMemory(device, clock_());
  for (const auto& tenant : tenants_) {
    Lease(*tenant);
    tenant->lease().AnnounceGrowth();  // So that queued tasks find another device.
  }
}

std::vector<pid_t> Arbiter::ExecutorsOn(int device) {
  std::vector<pid_t> executors;
  const std::lock_guard lock(mutex_);
  for (const auto& tenant : tenants_) {
    if (Has(tenant->demand().open_devices.load(), device))
      executors.push_back(tenant->control.process);
  }
  return executors;
}

void Arbiter::Describe(v1::NodeStatus& status) {
  Usage all;
  for (const auto& [user, usage] : UsageByUser()) all += usage;
  const std::lock_guard lock(mutex_);
  for (int device = 0; device < inventory_.devices_size(); ++device) {
    v1::DeviceStatus& described = *status.add_devices();
    described.set_name(inventory_.devices(device).name());
    described.set_hold(absl::StrJoin(holds_[device], ", "));
    described.set_busy_seconds(all.busy[device]);
    described.set_memory_bytes(inventory_.devices(device).memory_bytes());
    for (const auto& tenant : tenants_) {
      described.set_bytes_in_use(described.bytes_in_use() + BytesOn(*tenant, device));
    }
  }
  std::set<uid_t> users;
  for (const Tenant* tenant : busy_) users.insert(tenant->account.user());
  status.set_busy_jobs(busy_.size());
  status.set_busy_users(users.size());
}

std::map<uid_t, Usage> Arbiter::UsageByUser() {
  const std::lock_guard lock(mutex_);
  std::map<uid_t, Usage> usage = of_ended_jobs_;
  for (const auto& tenant : tenants_) usage[tenant->account.user()] += tenant->Total();
  return usage;
}

int64_t Arbiter::BytesOn(const Tenant& tenant, int device) const {
  return std::clamp<int64_t>(tenant.demand().bytes[device].load(), 0,
                             static_cast<int64_t>(inventory_.devices(device).memory_bytes()));
}

std::string Arbiter::WaitsFor(const Tenant& tenant) const {
  if (tenant.is_stopped) return "its turn: it was stopped for running beyond its lease";
  if (tenant.demand().is_compiling.load() != 0) return "the compiler";
  if (!tenant.is_busy) return "its client: it has no run in progress";
  uint64_t awaited = tenant.demand().backlogged.load();
  if (host_ >= 0 && tenant.cores_leased == 0) awaited |= Only(host_);
  for (int device = 0; device < inventory_.devices_size(); ++device) {
    const std::string& name = inventory_.devices(device).name();
    if (!Has(awaited, device)) continue;
    if (!holds_[device].empty()) return absl::StrCat(name, ", which is ", *holds_[device].begin());
    if (Has(tenant.demand().refused_devices.load(), device)) {
      return name + ", where other processes leave no room for its context";
    }
    if (device == host_ ? tenant.cores_leased == 0 : !tenant.lease().HoldsAccelerator(device)) {
      return "its turn on " + name;
    }
  }
  return "";
}

void Arbiter::Ticket::Attach(JobControl control) {
  const double cpu = limits::CpuSeconds(control.process);
  const std::lock_guard lock(arbiter_.mutex_);
  tenant_->control = std::move(control);
  tenant_->cpu_seen = cpu;
}

void Arbiter::Ticket::NoteSubmission() {
  const std::lock_guard lock(arbiter_.mutex_);
  ++tenant_->submissions;
  if (tenant_->quotas.queued_tasks != Quotas::kNoLimit) arbiter_.PublishLimits();
  if (tenant_->is_busy || tenant_->has_left) return;
  arbiter_.SetBusy(*tenant_, true, arbiter_.clock_());
  arbiter_.Divide();
}

void Arbiter::Ticket::Bill(double cpu_seconds) {
  const std::lock_guard lock(arbiter_.mutex_);
  tenant_->unbilled += cpu_seconds;
}

bool Arbiter::Ticket::IsLimitedByOtherJobs() const {
  const std::lock_guard lock(arbiter_.mutex_);
  const Quotas& quotas = tenant_->quotas;
  if (tenant_->lease().max_queued_tasks < std::min(quotas.job_queued_tasks, quotas.queued_tasks) &&
      quotas.queued_tasks != Quotas::kNoLimit) {
    return true;
  }
  for (int device = 0; device < arbiter_.inventory_.devices_size(); ++device) {
    if (device == arbiter_.host_) continue;
    const auto capacity = static_cast<int64_t>(arbiter_.inventory_.devices(device).memory_bytes());
    const auto holds_some = [&](const auto& other) {
      return other != tenant_ && arbiter_.BytesOn(*other, device) > 0;
    };
    if (tenant_->lease().max_bytes[device] <
            std::min({capacity, quotas.job_device_memory, quotas.device_memory}) ||
        (tenant_->demand().refusals[device] > 0 &&
         std::ranges::any_of(arbiter_.tenants_, holds_some))) {
      return true;
    }
  }
  return false;
}

bool Arbiter::Ticket::HasOtherJobAPool() const {
  const std::lock_guard lock(arbiter_.mutex_);
  return std::ranges::any_of(arbiter_.tenants_, [this](const auto& other) {
    return other != tenant_ && other->demand().has_pool.load() != 0;
  });
}

void Arbiter::Ticket::Review() {
  const std::lock_guard lock(arbiter_.mutex_);
  if (!tenant_->is_busy || tenant_->HasWork() || arbiter_.Overruns(*tenant_)) return;
  arbiter_.SetBusy(*tenant_, false, arbiter_.clock_());
  arbiter_.Divide();
}

void Arbiter::Ticket::Leave() {
  const std::lock_guard lock(arbiter_.mutex_);
  if (std::exchange(tenant_->has_left, true)) return;
  // So that nobody gains by starting jobs that end between two ticks.
  const double now = arbiter_.clock_();
  arbiter_.Sample(*tenant_, now);
  tenant_->account.CountRunTime(tenant_->used.run - tenant_->run_billed, now).IgnoreError();
  tenant_->control = {};
  arbiter_.SetBusy(*tenant_, false, now);
  arbiter_.of_ended_jobs_[tenant_->account.user()] += tenant_->Total();
  for (scheduler::FairShare& share : arbiter_.shares_) {
    share.Forget(tenant_->account.user(), tenant_->number);
  }
  arbiter_.tenants_.remove(tenant_);
  arbiter_.Divide();
}

void Arbiter::Ticket::Describe(v1::JobStatus& status) const {
  const std::lock_guard lock(arbiter_.mutex_);
  const Tenant& tenant = *tenant_;
  const Usage total = tenant.Total();
  status.set_queued_seconds(total.queued);
  status.set_compiling_seconds(total.compiling);
  status.set_copying_seconds(total.copying);
  status.set_computing_seconds(
      std::max(std::reduce(total.busy.begin(), total.busy.end()) -
                   1e-6 * static_cast<double>(tenant.demand().first_use_time.load()),
               0.0));
  status.set_cpu_seconds(total.cpu);
  if (tenant.has_left) return;

  status.set_state(tenant.IsQueued() ? "queued" : "running");
  status.set_waits_for(arbiter_.WaitsFor(tenant));
  if (tenant.is_busy && arbiter_.busy_.size() > 1 &&
      tenant.cores < std::min<int64_t>(tenant.cores_wanted, std::ssize(arbiter_.owners_))) {
    status.set_binding_limit(
        absl::StrCat("its fair share, at the user's weight of ", tenant.quotas.weight));
  }
  status.set_cores(tenant.cores);
  for (int device = 0; device < arbiter_.inventory_.devices_size(); ++device) {
    status.set_device_bytes(status.device_bytes() + arbiter_.BytesOn(tenant, device));
    if (tenant.is_busy && tenant.lease().HoldsAccelerator(device)) {
      status.add_accelerators(arbiter_.inventory_.devices(device).name());
    }
  }
}

}  // namespace hetd::daemon
