// The arbiter's division of cores, accelerators, device memory and queued tasks, and whether
// cores are left for carrying requests.
#include <algorithm>
#include <utility>

#include "scheduler/device.h"
#include "server/daemon/arbiter.h"

namespace hetd::daemon {
namespace {

using scheduler::FairShare;
using scheduler::Has;
using scheduler::Only;

constexpr double kInteractiveWeight = 8;
constexpr double kBackgroundWeight = 1.0 / 16;

// Making a context again takes about as long.
constexpr double kShortIdle = 1;
// Some drivers promise more memory than they have, and refuse nothing.
constexpr double kCrowded = 0.9;
// In seconds. It bridges the gaps between a user's short jobs.
constexpr double kContentionLasts = 0.5;

FairShare::Claim ClaimOf(const Seat& seat, int wanted, int held) {
  const double of_class = seat.job_class == v1::JOB_CLASS_INTERACTIVE  ? kInteractiveWeight
                          : seat.job_class == v1::JOB_CLASS_BACKGROUND ? kBackgroundWeight
                                                                       : 1;
  return {seat.account.user(),
          seat.number,
          seat.quotas.weight * std::min(of_class, 1.0),
          of_class,
          wanted,
          held};
}

// What one user's jobs have on a device.
struct Holding {
  int64_t bytes = 0;
  int64_t busy_jobs = 0;
};

}  // namespace

void Arbiter::Divide() {
  for (int device = 0; device < inventory_.devices_size(); ++device) {
    if (device == host_) {
      DivideCores();
    } else {
      DivideAccelerator(device);
    }
  }
  for (Seat* seat : busy_) Lease(*seat);
}

void Arbiter::DivideCores() {
  std::vector<FairShare::Claim> claims;
  claims.reserve(busy_.size());
  for (const Seat* seat : busy_) {
    claims.push_back(
        ClaimOf(*seat, std::min(seat->cores_wanted, seat->occupant.most_cores), seat->cores));
  }
  const int units = Has(in_service_, host_) ? static_cast<int>(owners_.size()) : 0;
  const std::vector<int> given = shares_[host_].Divide(units, claims);
  if (std::ranges::equal(busy_, given, {}, &Seat::cores)) return;

  std::vector<int> jobs(owners_.size(), CoreMap::kNobody);
  for (int job = 0; job < std::ssize(busy_); ++job) {
    if (std::exchange(busy_[job]->cores, given[job]) == 0) continue;
    for (size_t core = 0; core < owners_.size(); ++core) {
      if (owners_[core] == busy_[job]) jobs[core] = job;
    }
  }
  std::ranges::transform(core_map_.Assign(given, jobs), owners_.begin(), [this](int job) {
    return job == CoreMap::kNobody ? nullptr : busy_[job];
  });
}

void Arbiter::DivideAccelerator(int device) {
  std::vector<FairShare::Claim> claims;
  claims.reserve(busy_.size());
  for (const Seat* seat : busy_) {
    // A turn is of no use without a context, and would hold up the job that is in the way.
    const bool wants =
        Has(seat->uses & ~seat->demand().refused_devices.load(), device) && !seat->is_stopped;
    claims.push_back(ClaimOf(*seat, wants ? 1 : 0, Has(seat->turns, device) ? 1 : 0));
  }
  const std::vector<int> given = shares_[device].Divide(Has(in_service_, device) ? 1 : 0, claims);
  for (size_t i = 0; i < busy_.size(); ++i) {
    busy_[i]->turns = (busy_[i]->turns & ~Only(device)) | (given[i] > 0 ? Only(device) : 0);
  }
}

// A job may also use what it has shown no need of, since that is the only way to show one: an
// accelerator, or one more core. An idle job has everything, to tidy up with.
void Arbiter::Lease(Seat& seat) {
  const bool has_cores = host_ >= 0 && Has(in_service_, host_);
  std::vector<bool> cores(owners_.size());
  bool may_grow = seat.cores > 0 && seat.cores == seat.cores_wanted;
  for (size_t core = 0; core < owners_.size() && has_cores; ++core) {
    const Seat* const owner = owners_[core];
    cores[core] = !seat.is_busy || owner == &seat || owner == nullptr || owner->is_asleep;
    may_grow &= owner != nullptr;
  }
  // The next after its own, which is likely to share their cache.
  const size_t own = std::ranges::find(owners_, &seat) - owners_.begin();
  for (size_t i = 0; i < cores.size() && may_grow; ++i) {
    const size_t core = (own + i) % cores.size();
    may_grow = cores[core];
    cores[core] = true;
  }
  const int before =
      std::exchange(seat.cores_leased, static_cast<int>(std::ranges::count(cores, true)));
  if (seat.cores_leased > before) seat.is_settled = false;

  seat.lease().in_service = in_service_;
  const uint64_t accelerators =
      in_service_ & (seat.turns | ~seat.uses) & ~(host_ >= 0 ? Only(host_) : 0);
  // An idle job's workers need waking only for what a cancelled run has left in their queues.
  if (seat.Write(cores, accelerators) && (seat.is_busy || before == 0))
    seat.lease().AnnounceGrowth();

  const bool stops = has_cores && busy_.size() > 1 && seat.cores_leased == 0 && Overruns(seat);
  if (std::exchange(seat.is_stopped, stops) != stops) seat.occupant.stop(stops);
}

void Arbiter::DivideMemory(int device, double now) {
  if (device == host_) return;
  const auto capacity = static_cast<int64_t>(inventory_.devices(device).memory_bytes());
  std::map<uid_t, Holding> by_user;
  Holding all;
  bool is_short = false;
  for (const auto& seat : seats_) {
    const int64_t refusals = seat->demand().refusals[device].load();
    is_short |= std::exchange(seat->refusals_seen[device], refusals) != refusals && seat->is_busy;
    for (Holding* holding : {&all, &by_user[seat->account.user()]}) {
      holding->bytes += BytesOn(*seat, device);
      holding->busy_jobs += Has(seat->uses, device) ? 1 : 0;
    }
  }
  is_short |= all.busy_jobs > 0 &&
              static_cast<double>(all.bytes) > kCrowded * static_cast<double>(capacity);

  for (const auto& seat : seats_) {
    const Quotas& quotas = seat->quotas;
    const Holding& own = by_user[seat->account.user()];
    const bool uses = Has(seat->uses, device);
    const int64_t most = std::min({capacity, quotas.job_device_memory,
                                   quotas.device_memory / std::max<int64_t>(own.busy_jobs, 1)});
    const bool yields = is_short || own.bytes > quotas.device_memory ||
                        (!seat->is_busy && now > seat->idle_since + long_idle_);
    int64_t keeps = most;
    if (!Has(in_service_, device) || (yields && !uses)) {
      keeps = 0;
    } else if (is_short) {
      keeps = std::min(most, capacity / all.busy_jobs);
    }
    // Its pool may hold what its tiles no longer do.
    const bool sheds =
        BytesOn(*seat, device) > keeps ||
        (keeps == 0 && seat->shed_seen[device] != seat->demand().busy_time[device].load());
    seat->lease().most_bytes[device] = most;
    seat->lease().shed_to[device] = sheds ? keeps : -1;
    if (!sheds) continue;
    seat->shed_seen[device] = seat->demand().busy_time[device].load();
    seat->lease().Poke();
  }
}

// A context takes hundreds of megabytes, which are wanted sooner on a device that is out of
// service, or on which another job waits to make its own.
void Arbiter::CloseIdleDevices(double now) {
  uint64_t wanted = ~in_service_;
  for (const auto& seat : seats_) {
    const uint64_t refused = seat->demand().refused_devices.load();
    if (refused != 0) seat->lease().Poke();  // So that it asks again, even once it is idle.
    if (seat->is_busy) wanted |= refused;
  }
  for (const auto& seat : seats_) {
    const uint64_t open = seat->demand().open_devices.load();
    const double patience = (open & wanted) != 0 ? std::min(kShortIdle, long_idle_) : long_idle_;
    const bool closes = open != 0 && !seat->is_busy && now > seat->idle_since + patience;
    seat->lease().should_close_devices = closes;
    if (closes) seat->lease().Poke();
  }
}

void Arbiter::DivideQueues() {
  const auto queued = [](const Seat& seat) {
    return std::clamp<int64_t>(seat.demand().queued_tasks.load(), 0, int64_t{1} << 40);
  };
  std::map<uid_t, int64_t> by_user;
  for (const auto& seat : seats_) by_user[seat->account.user()] += queued(*seat);
  for (const auto& seat : seats_) {
    const int64_t of_others = std::max<int64_t>(by_user[seat->account.user()] - queued(*seat), 0);
    seat->lease().most_queued_tasks =
        std::min(seat->quotas.job_queued_tasks, seat->quotas.queued_tasks - of_others);
  }
}

// A stream of requests keeps about two cores busy, between its client, the daemon and its executor.
void Arbiter::JudgeContention(double now) {
  const Account* first = nullptr;
  bool has_several_users = false;
  size_t active = 0;
  for (const auto& seat : seats_) {
    if (seat->active_until <= now) continue;
    if (active++ == 0) first = &seat->account;
    has_several_users |= &seat->account != first;
  }
  if (has_several_users && 2 * active > owners_.size()) contended_until_ = now + kContentionLasts;
  for (const auto& seat : seats_) seat->lease().is_contended = now < contended_until_;
}

}  // namespace hetd::daemon
