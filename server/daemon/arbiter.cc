#include "server/daemon/arbiter.h"

#include <fcntl.h>

#include <algorithm>
#include <chrono>
#include <numeric>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/status_macros.h"
#include "scheduler/device.h"
#include "server/daemon/log.h"
#include "server/daemon/shared_memory.h"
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
constexpr double kLeastUse = 0.5;
// A job is active for so many seconds after it has opened, had work, or used this part of a core.
constexpr double kActiveSeconds = 5;
constexpr double kActiveUse = 0.01;

double AllowedCores(const Seat& seat) {
  return seat.is_stopped ? 0 : kIdleAllowance + (seat.is_busy ? seat.cores_leased : 0);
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
    owners_.resize(std::clamp(options.most_cores, 0, std::min<int>(cores, link::kMaxCores)));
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
  for (double scanned_at = 0; !stopping_;) {
    if (seats_.empty()) {
      needed_.wait(lock);
    } else if (const double wait = next_tick_ - clock_(); wait > 0) {
      needed_.wait_for(lock, std::chrono::duration<double>(wait));
    } else {
      // Only a job's own code, or its compiler, starts processes.
      std::set<pid_t> leaders;
      if (clock_() >= scanned_at + kIdleTick) {
        for (const auto& seat : seats_) {
          if (seat->has_own_code) leaders.insert(seat->occupant.process);
        }
      }
      lock.unlock();
      const std::map<pid_t, double> offspring = limits::CpuSecondsOfOffspring(leaders);
      Tick();
      lock.lock();
      if (!leaders.empty()) scanned_at = clock_();
      for (const auto& seat : seats_) {
        const auto found = offspring.find(seat->occupant.process);
        if (found == offspring.end()) continue;
        const double more = found->second - std::exchange(seat->offspring_seen, found->second);
        seat->unbilled += std::max(more, 0.0);
      }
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
  const auto seat = std::make_shared<Seat>(++last_number_, account, job_class, std::move(lease),
                                           std::move(demand));
  seat->quotas = account.quotas();
  seat->idle_since = seat->sampled_at = clock_();
  seat->active_until = clock_() + kActiveSeconds;
  for (auto& bytes : seat->lease().shed_to) bytes = -1;
  seats_.push_back(seat);
  Lease(*seat);
  for (int device = 0; device < inventory_.devices_size(); ++device) DivideMemory(device, clock_());
  DivideQueues();
  JudgeContention(clock_());
  if (seats_.size() == 1) needed_.notify_one();
  admitted.ticket = std::make_unique<Ticket>(*this, seat);
  return admitted;
}

void Arbiter::Tick() {
  const std::lock_guard lock(mutex_);
  const double now = clock_();
  const bool surveys = now >= surveyed_at_ + kSurvey - kContestedTick / 2;
  for (const auto& seat : seats_) {
    if (!surveys && !seat->is_busy) continue;
    Sample(*seat, now);
    Enforce(*seat);
    SetBusy(*seat, seat->HasWork() || Overruns(*seat), now);
  }
  Divide();
  if (surveys) {
    surveyed_at_ = now;
    for (const auto& seat : seats_) seat->quotas = seat->account.quotas();
    for (int device = 0; device < inventory_.devices_size(); ++device) DivideMemory(device, now);
    CloseIdleDevices(now);
    DivideQueues();
    JudgeContention(now);
    for (Seat* seat : busy_) seat->lease().Poke();
  }
  next_tick_ = now + (busy_.size() > 1 ? kContestedTick : busy_.empty() ? kIdleTick : kSurvey);
}

// Cores are charged by the CPU time that Linux has counted, so fairness does not rest on the
// executor's word, nor on how promptly it leaves a core. A task that blocks pays for its core too.
void Arbiter::Sample(Seat& seat, double now) {
  const double passed = now - std::exchange(seat.sampled_at, now);
  const uid_t user = seat.account.user();
  const link::DemandPage& demand = seat.demand();
  double cpu = std::exchange(seat.unbilled, 0);
  if (const double total =
          seat.occupant.process != 0 ? limits::CpuSeconds(seat.occupant.process) : 0;
      total > 0) {
    cpu += total - std::exchange(seat.cpu_seen, total);
  }
  seat.used.cpu += cpu;
  if (seat.is_busy || cpu > kActiveUse * std::max(passed, kSurvey))
    seat.active_until = now + kActiveSeconds;
  if (host_ >= 0) {
    const double held = seat.is_asleep ? 0 : kLeastUse * seat.cores * passed;
    shares_[host_].Charge(user, seat.number, std::max(cpu, held));
    const double allowed = std::exchange(seat.allowed, 0) + AllowedCores(seat) * passed;
    const double most = 4 * kGrace * static_cast<double>(owners_.size());
    seat.overrun = std::clamp(seat.overrun + cpu - allowed, 0.0, most);
    // Unless some of its leased workers sleep, nobody knows how many more it could use.
    const int awake = std::clamp(demand.awake[host_].load(), 0, link::kMaxCores);
    const bool has_spare =
        std::exchange(seat.is_settled, true) && awake < seat.cores_leased && !Overruns(seat);
    seat.cores_wanted = has_spare ? std::max(awake, 1) : link::kMaxCores;
    seat.is_asleep = has_spare && awake == 0;
  }
  if (!seat.is_busy) return;

  for (const int device : Each(seat.lease().accelerators.load())) {
    if (Has(seat.turns, device)) shares_[device].Charge(user, seat.number, passed);
    const int64_t busy = demand.busy_time[device].load();
    const bool is_used = std::exchange(seat.busy_seen[device], busy) != busy ||
                         demand.awake[device].load() > 0 || Has(demand.backlogged.load(), device);
    seat.uses = is_used ? seat.uses | Only(device) : seat.uses & ~Only(device);
  }
  CountRunningTasks(seat, passed);
  seat.used.run += passed;
  if (seat.IsQueued()) seat.used.queued += passed;
}

// The executor counts a task when it ends, and one may never end. Its workers are awake meanwhile.
void Arbiter::CountRunningTasks(Seat& seat, double seconds) const {
  const std::array<double, 64> claimed = seat.Total().busy;
  for (int device = 0; device < inventory_.devices_size(); ++device) {
    const int workers =
        device == host_ ? static_cast<int>(inventory_.devices(device).workers()) : 1;
    const int awake =
        seat.is_stopped ? 0 : std::clamp(seat.demand().awake[device].load(), 0, workers);
    seat.used.busy[device] =
        std::max(seat.used.busy[device] + seconds * awake / workers, claimed[device]);
  }
}

bool Arbiter::Overruns(const Seat& seat) const {
  return seat.overrun > kGrace * static_cast<double>(owners_.size());
}

void Arbiter::Enforce(Seat& seat) {
  const double unbilled = seat.used.run - std::exchange(seat.run_billed, seat.used.run);
  if (unbilled == 0) return;
  absl::Status status = seat.account.CountRunTime(unbilled, seat.sampled_at);
  // Waiting would not help one that has used most of a day's time by itself.
  if (!status.ok() && 2 * seat.used.run >= static_cast<double>(seat.quotas.daily_run_seconds))
    status = limits::TooMuchError(status.message());
  if (seat.used.run >= static_cast<double>(seat.quotas.job_run_seconds)) {
    status = limits::TooMuchError(absl::StrCat("the job has reached the limit job_run_seconds = ",
                                               seat.quotas.job_run_seconds));
  }
  if (!status.ok()) seat.occupant.end(status);
}

void Arbiter::SetBusy(Seat& seat, bool is_busy, double now) {
  if (seat.is_busy == is_busy) return;
  // Between ticks this is all that is counted, since reading a CPU clock would slow every request.
  if (seat.is_busy) seat.used.run += now - seat.sampled_at;
  for (const int device : Each(seat.turns))
    shares_[device].Charge(seat.account.user(), seat.number, now - seat.sampled_at);
  // A stream of short runs takes turns like one long run.
  const uint64_t uses = is_busy && now < seat.idle_since + kSurvey ? seat.last_used : 0;
  seat.last_used = std::exchange(seat.uses, uses);
  seat.allowed += AllowedCores(seat) * (now - seat.sampled_at);
  seat.sampled_at = seat.idle_since = now;
  seat.is_busy = is_busy;
  seat.cores = 0;
  seat.cores_wanted = link::kMaxCores;
  seat.is_asleep = false;
  seat.turns = 0;
  seat.lease().should_close_devices = false;
  if (std::exchange(seat.active_until, now + kActiveSeconds) <= now) JudgeContention(now);
  if (is_busy) {
    busy_.push_back(&seat);
    const double due = now + (busy_.size() > 1 ? kContestedTick : kSurvey);
    if (due < next_tick_) {
      next_tick_ = due;
      needed_.notify_one();
    }
    return;
  }
  std::erase(busy_, &seat);
  std::ranges::replace(owners_, &seat, nullptr);
  Lease(seat);
}

bool Arbiter::AnyBusy() {
  const std::lock_guard lock(mutex_);
  return std::ranges::any_of(busy_, &Seat::HasWork);
}

void Arbiter::SetHold(int device, const std::string& reason, bool is_held) {
  const std::lock_guard lock(mutex_);
  if (is_held ? !holds_[device].insert(reason).second : holds_[device].erase(reason) == 0) return;
  Log(Severity::kInfo, is_held ? "device held" : "device released",
      {{"device", inventory_.devices(device).name()}, {"reason", reason}});
  in_service_ = holds_[device].empty() ? in_service_ | Only(device) : in_service_ & ~Only(device);
  Divide();
  DivideMemory(device, clock_());
  for (const auto& seat : seats_) {
    Lease(*seat);
    seat->lease().AnnounceGrowth();  // So that queued tasks find another device.
  }
}

std::vector<pid_t> Arbiter::OccupantsOf(int device) {
  std::vector<pid_t> occupants;
  const std::lock_guard lock(mutex_);
  for (const auto& seat : seats_) {
    if (Has(seat->demand().open_devices.load(), device))
      occupants.push_back(seat->occupant.process);
  }
  return occupants;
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
    for (const auto& seat : seats_) {
      described.set_bytes_in_use(described.bytes_in_use() + BytesOn(*seat, device));
    }
  }
  std::set<uid_t> users;
  for (const Seat* seat : busy_) users.insert(seat->account.user());
  status.set_busy_jobs(busy_.size());
  status.set_busy_users(users.size());
}

std::map<uid_t, Usage> Arbiter::UsageByUser() {
  const std::lock_guard lock(mutex_);
  std::map<uid_t, Usage> usage = of_ended_jobs_;
  for (const auto& seat : seats_) usage[seat->account.user()] += seat->Total();
  return usage;
}

int64_t Arbiter::BytesOn(const Seat& seat, int device) const {
  return std::clamp<int64_t>(seat.demand().bytes[device].load(), 0,
                             static_cast<int64_t>(inventory_.devices(device).memory_bytes()));
}

std::string Arbiter::WaitsFor(const Seat& seat) const {
  if (seat.is_stopped) return "its turn: it was stopped for running beyond its lease";
  if (seat.demand().is_compiling.load() != 0) return "the compiler";
  if (!seat.is_busy) return "its client: it has no run in progress";
  uint64_t awaited = seat.demand().backlogged.load();
  if (host_ >= 0 && seat.cores_leased == 0) awaited |= Only(host_);
  for (int device = 0; device < inventory_.devices_size(); ++device) {
    const std::string& name = inventory_.devices(device).name();
    if (!Has(awaited, device)) continue;
    if (!holds_[device].empty()) return absl::StrCat(name, ", which is ", *holds_[device].begin());
    if (Has(seat.demand().refused_devices.load(), device)) {
      return name + ", where other processes leave no room for its context";
    }
    if (device == host_ ? seat.cores_leased == 0 : !seat.lease().HoldsAccelerator(device)) {
      return "its turn on " + name;
    }
  }
  return "";
}

void Arbiter::Ticket::Occupy(Occupant occupant) {
  const double cpu = limits::CpuSeconds(occupant.process);
  const std::lock_guard lock(arbiter_.mutex_);
  seat_->occupant = std::move(occupant);
  seat_->cpu_seen = cpu;
}

void Arbiter::Ticket::NoteSubmission() {
  const std::lock_guard lock(arbiter_.mutex_);
  ++seat_->submissions;
  if (seat_->quotas.queued_tasks != Quotas::kNoLimit) arbiter_.DivideQueues();
  if (seat_->is_busy || seat_->has_left) return;
  arbiter_.SetBusy(*seat_, true, arbiter_.clock_());
  arbiter_.Divide();
}

void Arbiter::Ticket::NoteOwnCode() {
  const std::lock_guard lock(arbiter_.mutex_);
  seat_->has_own_code = true;
}

void Arbiter::Ticket::Bill(double cpu_seconds) {
  const std::lock_guard lock(arbiter_.mutex_);
  seat_->unbilled += cpu_seconds;
}

bool Arbiter::Ticket::IsSqueezed() const {
  const std::lock_guard lock(arbiter_.mutex_);
  const Quotas& quotas = seat_->quotas;
  if (seat_->lease().most_queued_tasks < std::min(quotas.job_queued_tasks, quotas.queued_tasks) &&
      quotas.queued_tasks != Quotas::kNoLimit) {
    return true;
  }
  for (int device = 0; device < arbiter_.inventory_.devices_size(); ++device) {
    if (device == arbiter_.host_) continue;
    const auto capacity = static_cast<int64_t>(arbiter_.inventory_.devices(device).memory_bytes());
    const auto holds_some = [&](const auto& other) {
      return other != seat_ && arbiter_.BytesOn(*other, device) > 0;
    };
    if (seat_->lease().most_bytes[device] <
            std::min({capacity, quotas.job_device_memory, quotas.device_memory}) ||
        (seat_->demand().refusals[device] > 0 &&
         std::ranges::any_of(arbiter_.seats_, holds_some))) {
      return true;
    }
  }
  return false;
}

void Arbiter::Ticket::Review() {
  const std::lock_guard lock(arbiter_.mutex_);
  if (!seat_->is_busy || seat_->HasWork() || arbiter_.Overruns(*seat_)) return;
  arbiter_.SetBusy(*seat_, false, arbiter_.clock_());
  arbiter_.Divide();
}

void Arbiter::Ticket::Leave() {
  const std::lock_guard lock(arbiter_.mutex_);
  if (std::exchange(seat_->has_left, true)) return;
  // So that nobody gains by starting jobs that end between two ticks.
  const double now = arbiter_.clock_();
  arbiter_.Sample(*seat_, now);
  seat_->account.CountRunTime(seat_->used.run - seat_->run_billed, now).IgnoreError();
  seat_->occupant = {};
  arbiter_.SetBusy(*seat_, false, now);
  arbiter_.of_ended_jobs_[seat_->account.user()] += seat_->Total();
  for (scheduler::FairShare& share : arbiter_.shares_) {
    share.Forget(seat_->account.user(), seat_->number);
  }
  arbiter_.seats_.remove(seat_);
  arbiter_.Divide();
}

void Arbiter::Ticket::Describe(v1::JobStatus& status) const {
  const std::lock_guard lock(arbiter_.mutex_);
  const Seat& seat = *seat_;
  const Usage total = seat.Total();
  status.set_queued_seconds(total.queued);
  status.set_compiling_seconds(total.compiling);
  status.set_copying_seconds(total.copying);
  status.set_computing_seconds(
      std::max(std::reduce(total.busy.begin(), total.busy.end()) -
                   1e-6 * static_cast<double>(seat.demand().first_use_time.load()),
               0.0));
  status.set_cpu_seconds(total.cpu);
  if (seat.has_left) return;

  status.set_state(seat.IsQueued() ? "queued" : "running");
  status.set_waits_for(arbiter_.WaitsFor(seat));
  if (seat.is_busy && arbiter_.busy_.size() > 1 &&
      seat.cores < std::min<int64_t>(seat.cores_wanted, std::ssize(arbiter_.owners_))) {
    status.set_binding_limit(
        absl::StrCat("its fair share, at the user's weight of ", seat.quotas.weight));
  }
  status.set_cores(seat.cores);
  for (int device = 0; device < arbiter_.inventory_.devices_size(); ++device) {
    status.set_device_bytes(status.device_bytes() + arbiter_.BytesOn(seat, device));
    if (seat.is_busy && seat.lease().HoldsAccelerator(device)) {
      status.add_accelerators(arbiter_.inventory_.devices(device).name());
    }
  }
}

}  // namespace hetd::daemon
