// The arbiter's division of cores, accelerators, device memory and queued tasks, and whether
// cores are left for carrying requests.
#include <algorithm>
#include <utility>

#include "scheduler/device/device.h"
#include "server/daemon/arbiter/arbiter.h"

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

FairShare::Claim ClaimOf(const Tenant& tenant, int wanted, int held) {
  const double of_class = tenant.job_class == v1::JOB_CLASS_INTERACTIVE  ? kInteractiveWeight
                          : tenant.job_class == v1::JOB_CLASS_BACKGROUND ? kBackgroundWeight
                                                                         : 1;
  return {tenant.account.user(),
          tenant.number,
          tenant.quotas.weight * std::min(of_class, 1.0),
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
  for (Tenant* tenant : busy_) Lease(*tenant);
}

void Arbiter::DivideCores() {
  std::vector<FairShare::Claim> claims;
  claims.reserve(busy_.size());
  for (const Tenant* tenant : busy_) {
    claims.push_back(
        ClaimOf(*tenant, std::min(tenant->cores_wanted, tenant->control.max_cores), tenant->cores));
  }
  const int units = Has(in_service_, host_) ? static_cast<int>(owners_.size()) : 0;
  const std::vector<int> given = shares_[host_].Divide(units, claims);
  if (std::ranges::equal(busy_, given, {}, &Tenant::cores)) return;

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
  for (const Tenant* tenant : busy_) {
    // A turn is of no use without a context, and would hold up the job that is in the way.
    const bool wants =
        Has(tenant->uses & ~tenant->demand().refused_devices.load(), device) && !tenant->is_stopped;
    claims.push_back(ClaimOf(*tenant, wants ? 1 : 0, Has(tenant->turns, device) ? 1 : 0));
  }
  const std::vector<int> given = shares_[device].Divide(Has(in_service_, device) ? 1 : 0, claims);
  for (size_t i = 0; i < busy_.size(); ++i) {
    busy_[i]->turns = (busy_[i]->turns & ~Only(device)) | (given[i] > 0 ? Only(device) : 0);
  }
}

// A job may also use what it has shown no need of, since that is the only way to show one: an
// accelerator, or one more core. An idle job has everything, to tidy up with.
void Arbiter::Lease(Tenant& tenant) {
  const bool has_cores = host_ >= 0 && Has(in_service_, host_);
  std::vector<bool> cores(owners_.size());
  bool may_grow = tenant.cores > 0 && tenant.cores == tenant.cores_wanted;
  for (size_t core = 0; core < owners_.size() && has_cores; ++core) {
    const Tenant* const owner = owners_[core];
    cores[core] = !tenant.is_busy || owner == &tenant || owner == nullptr || owner->is_asleep;
    may_grow &= owner != nullptr;
  }
  // The next after its own, which is likely to share their cache.
  const size_t own = std::ranges::find(owners_, &tenant) - owners_.begin();
  for (size_t i = 0; i < cores.size() && may_grow; ++i) {
    const size_t core = (own + i) % cores.size();
    may_grow = cores[core];
    cores[core] = true;
  }
  const int before =
      std::exchange(tenant.cores_leased, static_cast<int>(std::ranges::count(cores, true)));
  if (tenant.cores_leased > before) tenant.is_settled = false;

  // A lookout and a client that both spin would take a core from the others.
  tenant.lease().is_crowded = busy_.size() > 1 && 2 * busy_.size() > owners_.size();
  tenant.lease().in_service = in_service_;
  const uint64_t accelerators =
      in_service_ & (tenant.turns | ~tenant.uses) & ~(host_ >= 0 ? Only(host_) : 0);
  // An idle job's workers need waking only for what a cancelled run has left in their queues.
  if (tenant.Write(cores, accelerators) && (tenant.is_busy || before == 0))
    tenant.lease().AnnounceGrowth();

  const bool stops = has_cores && busy_.size() > 1 && tenant.cores_leased == 0 && Overruns(tenant);
  if (std::exchange(tenant.is_stopped, stops) != stops) tenant.control.stop(stops);
}

void Arbiter::DivideMemory(int device, double now) {
  if (device == host_) return;
  const auto capacity = static_cast<int64_t>(inventory_.devices(device).memory_bytes());
  std::map<uid_t, Holding> by_user;
  Holding all;
  bool is_short = false;
  for (const auto& tenant : tenants_) {
    const int64_t refusals = tenant->demand().refusals[device].load();
    is_short |=
        std::exchange(tenant->refusals_seen[device], refusals) != refusals && tenant->is_busy;
    for (Holding* holding : {&all, &by_user[tenant->account.user()]}) {
      holding->bytes += BytesOn(*tenant, device);
      holding->busy_jobs += Has(tenant->uses, device) ? 1 : 0;
    }
  }
  is_short |= all.busy_jobs > 0 &&
              static_cast<double>(all.bytes) > kCrowded * static_cast<double>(capacity);

  for (const auto& tenant : tenants_) {
    const Quotas& quotas = tenant->quotas;
    const Holding& own = by_user[tenant->account.user()];
    const bool uses = Has(tenant->uses, device);
    const int64_t most = std::min({capacity, quotas.job_device_memory,
                                   quotas.device_memory / std::max<int64_t>(own.busy_jobs, 1)});
    const bool yields = is_short || own.bytes > quotas.device_memory ||
                        (!tenant->is_busy && now > tenant->idle_since + long_idle_);
    int64_t keeps = most;
    if (!Has(in_service_, device) || (yields && !uses)) {
      keeps = 0;
    } else if (is_short) {
      keeps = std::min(most, capacity / all.busy_jobs);
    }
    // Its pool may hold what its tiles no longer do.
    const bool sheds =
        BytesOn(*tenant, device) > keeps ||
        (keeps == 0 && tenant->shed_seen[device] != tenant->demand().busy_time[device].load());
    tenant->lease().max_bytes[device] = most;
    tenant->lease().shed_to[device] = sheds ? keeps : -1;
    if (!sheds) continue;
    tenant->shed_seen[device] = tenant->demand().busy_time[device].load();
    tenant->lease().Poke();
  }
}

// A context takes hundreds of megabytes, which are wanted sooner on a device that is out of
// service, or on which another job waits to make its own.
void Arbiter::CloseIdleDevices(double now) {
  uint64_t wanted = ~in_service_;
  for (const auto& tenant : tenants_) {
    const uint64_t refused = tenant->demand().refused_devices.load();
    if (refused != 0) tenant->lease().Poke();  // So that it asks again, even once it is idle.
    if (tenant->is_busy) wanted |= refused;
  }
  for (const auto& tenant : tenants_) {
    const uint64_t open = tenant->demand().open_devices.load();
    const double patience = (open & wanted) != 0 ? std::min(kShortIdle, long_idle_) : long_idle_;
    const bool closes = open != 0 && !tenant->is_busy && now > tenant->idle_since + patience;
    tenant->lease().should_close_devices = closes;
    if (closes) tenant->lease().Poke();
  }
}

void Arbiter::PublishLimits() {
  const auto queued = [](const Tenant& tenant) {
    return std::clamp<int64_t>(tenant.demand().queued_tasks.load(), 0, int64_t{1} << 40);
  };
  std::map<uid_t, int64_t> by_user;
  for (const auto& tenant : tenants_) by_user[tenant->account.user()] += queued(*tenant);
  for (const auto& tenant : tenants_) {
    const int64_t of_others =
        std::max<int64_t>(by_user[tenant->account.user()] - queued(*tenant), 0);
    tenant->lease().max_queued_tasks =
        std::min(tenant->quotas.job_queued_tasks, tenant->quotas.queued_tasks - of_others);
    tenant->lease().max_memory =
        std::min(tenant->quotas.job_memory, tenant->account.memory().capacity());
    tenant->lease().is_timed = std::min(tenant->quotas.job_run_seconds,
                                        tenant->quotas.daily_run_seconds) != Quotas::kNoLimit;
  }
}

// A stream of requests keeps about two cores busy, between its client, the daemon and its executor.
void Arbiter::JudgeContention(double now) {
  const Account* first = nullptr;
  bool has_several_users = false;
  size_t active = 0;
  for (const auto& tenant : tenants_) {
    if (tenant->active_until <= now) continue;
    if (active++ == 0) first = &tenant->account;
    has_several_users |= &tenant->account != first;
  }
  if (has_several_users && 2 * active > owners_.size()) contended_until_ = now + kContentionLasts;
  for (const auto& tenant : tenants_) {
    tenant->lease().is_contended = now < contended_until_;
    tenant->lease().has_rivals = active > (tenant->active_until > now ? 1 : 0);
  }
}

}  // namespace hetd::daemon
