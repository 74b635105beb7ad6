#include "scheduler/placement/cost_model.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

#include "scheduler/operation/kernel.h"

namespace hetd::scheduler {
namespace {

// The part of a job's time that may go on trying a device that it does not use.
constexpr double kTrialBudget = 0.005;

// A driver on the host's cores must beat an earlier device by this much, or noise would decide.
constexpr double kClearLead = 1.3;

// Shorter tasks are not added to the time spent, which all workers share.
constexpr double kMinSpent = 5e-5;
constexpr double kMaxSpent = 1e5;  // So that no wild prediction overflows the sum.
constexpr double kUseResolution = 1e-3;

}  // namespace

CostModel::CostModel(absl::Span<Device* const> devices, ModelData knowledge)
    : devices_(devices.size()) {
  knowledge.rates.resize(devices.size());
  for (int device = 0; device < std::ssize(devices); ++device) {
    Record& record = devices_[device];
    const DeviceInfo& own = *(record.info = &devices[device]->info());
    record.rates = knowledge.rates[device];
    record.peers = PeersOf(devices, device);
    all_ |= Only(device);
    if (own.is_host && host_ == kNoDevice) host_ = device;
    if (own.is_host || own.shares_cores) on_cores_ |= Only(device);
    for (int other = 0; other < std::ssize(devices); ++other) {
      if (other == device) continue;
      const DeviceInfo& theirs = devices[other]->info();
      if (theirs.backend == own.backend && theirs.model == own.model) record.twins |= Only(other);
    }
    SetLeased(device, own.workers);
  }
  for (MeasuredCurve& lesson : knowledge.lessons) {
    std::string subject = lesson.subject;
    stored_.emplace(std::move(subject), std::move(lesson));
  }
  // No kernel's name has a space. Most copies wait for others, which offers count separately.
  uploads_ = &Named("from host", Curve::Statistic::kLeast);
  downloads_ = &Named("to host", Curve::Statistic::kLeast);
  peer_copies_ = &Named("from peer", Curve::Statistic::kLeast);
}

CostModel::Costs& CostModel::Named(const std::string& subject, Curve::Statistic statistic) {
  const auto [entry, is_new] = costs_.try_emplace(subject, devices_.size());
  if (!is_new) return entry->second;
  for (Curve& curve : entry->second.curves_) curve.set_statistic(statistic);
  while (const auto stored = stored_.extract(subject)) {
    const MeasuredCurve& lesson = stored.mapped();
    for (const Curve::Class& saved : lesson.classes) {
      entry->second.curve(lesson.device, lesson.is_f64).Restore(saved);
    }
  }
  return entry->second;
}

CostModel::Costs& CostModel::Of(const Kernel& kernel) {
  const std::lock_guard lock(mutex_);
  Costs& costs = Named(kernel.version.empty() ? kernel.name : kernel.name + "@" + kernel.version,
                       Curve::Statistic::kMedian);
  if (kernel.uses_team && !costs.uses_team_) costs.uses_team_ = true;
  return costs;
}

int CostModel::NominalLanes(const Costs& costs, int device) const {
  return device == host_ && !costs.uses_team_ ? info(device).workers : 1;
}

int CostModel::Lanes(const Costs& costs, int device) const {
  return std::clamp(devices_[device].leased.load(std::memory_order_relaxed), 1,
                    NominalLanes(costs, device));
}

// The part of the device that a task has now.
double CostModel::Share(const Costs& costs, int device) const {
  if (device != host_) return 1;
  const int cores = costs.uses_team_ ? devices_[device].leased.load(std::memory_order_relaxed) : 1;
  return static_cast<double>(std::max(cores, 1)) / info(device).workers;
}

// The cores that a task can gather now.
int CostModel::GangOf(const Work& work, int device) const {
  if (device != host_) return 1;
  return std::clamp(devices_[device].leased.load(std::memory_order_relaxed), 1, work.cores());
}

double CostModel::NominalNow(const Costs& costs, const Work& work, int device) const {
  const double share = Share(costs, device);
  return device == host_ && work.cores() > 1
             ? scheduler::GangSeconds(work, rates(device), share, GangOf(work, device))
             : NominalSeconds(work, rates(device), share);
}

double CostModel::Nominal(const Costs& costs, const Work& work, int device) const {
  return NominalSeconds(work, rates(device), 1.0 / NominalLanes(costs, device));
}

// A device that has not run the kernel borrows from one that has, since a kernel that does more
// than its counts say does so everywhere.
double CostModel::Ratio(Costs& costs, const Work& work, int device, double nominal) const {
  if (const double own = costs.curve(device, work.is_f64).Ratio(nominal); own > 0) return own;
  const DeviceSet twins = devices_[device].twins;
  for (const DeviceSet lenders : {twins, all_ & ~twins & ~Only(device)}) {
    for (const int lender : Each(lenders)) {
      const double ratio = costs.curve(lender, work.is_f64).Ratio(Nominal(costs, work, lender));
      if (ratio > 0) return ratio;
    }
  }
  return 1;
}

double CostModel::Seconds(Costs& costs, const Work& work, int device) const {
  const double nominal = NominalNow(costs, work, device);
  return nominal * Ratio(costs, work, device, nominal);
}

double CostModel::GangSeconds(Costs& costs, const Work& work, int cores) const {
  return scheduler::GangSeconds(work, rates(host_), Share(costs, host_), cores) *
         Ratio(costs, work, host_, Nominal(costs, work, host_));
}

void CostModel::Learn(Costs& costs, const Work& work, int device, double seconds) {
  const double nominal = NominalNow(costs, work, device);
  Curve& curve = costs.curve(device, work.is_f64);
  curve.Learn(nominal, seconds);
  if (seconds < kMinSpent) return;
  // By the model, so that an outlier buys no trial.
  const int side_by_side =
      Lanes(costs, device) * std::max(std::popcount(started_.load() & accelerators()), 1);
  const double load = nominal * curve.Ratio(nominal) * GangOf(work, device) / side_by_side;
  spent_nanoseconds_.fetch_add(std::llround(1e9 * std::min(load, kMaxSpent)),
                               std::memory_order_relaxed);
  // Every worker reads the record, so it is not written for each task.
  std::atomic<double>& last_use = devices_[device].last_use;
  if (const double now = spent(); now > last_use.load(std::memory_order_relaxed) + kUseResolution) {
    last_use.store(now, std::memory_order_relaxed);
  }
}

CostModel::Link CostModel::LinkOf(int from, int to, double bytes) const {
  const int device = to == kHostSpace ? from : to;
  const Rates& own = rates(device);
  Costs& costs = to == kHostSpace ? *downloads_ : from == kHostSpace ? *uploads_ : *peer_copies_;
  return {costs.curve(device, /*is_f64=*/false),
          own.link_seconds + bytes / (&costs == peer_copies_ ? own.peer_bytes : own.link_bytes)};
}

double CostModel::Transfer(int from, int to, double bytes) const {
  if (from == to) return 0;
  if (from != kHostSpace && to != kHostSpace && !Reaches(to, from)) {
    return Transfer(from, kHostSpace, bytes) + Transfer(kHostSpace, to, bytes);
  }
  const Link link = LinkOf(from, to, bytes);
  const double ratio = link.curve.Ratio(link.nominal);
  return link.nominal * (ratio > 0 ? ratio : 1);
}

void CostModel::LearnTransfer(int from, int to, double bytes, double seconds) {
  const Link link = LinkOf(from, to, bytes);
  link.curve.Learn(link.nominal, seconds);
}

double CostModel::Startup(int device) const {
  const Record& record = devices_[device];
  if (IsStarted(device)) return 0;
  return std::max(record.rates.start_seconds - spent(), 0.0);
}

bool CostModel::ClaimTrial(int device, double loss) {
  Record& record = devices_[device];
  if (!IsStarted(device)) loss += record.rates.start_seconds;
  double last_use = record.last_use.load(std::memory_order_relaxed);
  const double now = spent();
  return loss < kTrialBudget * (now - last_use) &&
         record.last_use.compare_exchange_strong(last_use, now, std::memory_order_relaxed);
}

void CostModel::NoteUse(int device) {
  Record& record = devices_[device];
  if (!IsStarted(device)) started_.fetch_or(Only(device), std::memory_order_relaxed);
  record.last_use.store(spent(), std::memory_order_relaxed);
}

DeviceSet CostModel::Contenders(Costs& costs, const Work& work, DeviceSet devices) const {
  const DeviceSet rivals = devices & on_cores_;
  if (std::popcount(rivals) < 2) return devices;
  int best = kNoDevice;
  double least = std::numeric_limits<double>::infinity();
  for (const int device : Each(rivals)) {
    // With all of the host's cores, since a driver would take those too.
    const double nominal = Nominal(costs, work, device);
    const double load = Startup(device) +
                        nominal * Ratio(costs, work, device, nominal) / NominalLanes(costs, device);
    if (load * kClearLead >= least) continue;
    least = load;
    best = device;
  }
  return (devices & ~rivals) | Only(best);
}

void CostModel::SetLeased(int device, int workers) {
  std::atomic<int>& leased = devices_[device].leased;
  if (leased.load(std::memory_order_relaxed) == workers) return;
  leased.store(workers, std::memory_order_relaxed);
  if (workers > 0) {
    leased_.fetch_or(Only(device), std::memory_order_relaxed);
  } else {
    leased_.fetch_and(~Only(device), std::memory_order_relaxed);
  }
}

int CostModel::SpaceOf(int device) const {
  return device == host_ || info(device).memory_mode == MemoryMode::kInPlace ? kHostSpace : device;
}

std::vector<MeasuredCurve> CostModel::NewMeasurements() {
  const std::lock_guard lock(mutex_);
  std::vector<MeasuredCurve> lessons;
  for (auto& [subject, costs] : costs_) {
    for (const int device : Each(all_)) {
      for (const bool is_f64 : {false, true}) {
        Curve& curve = costs.curve(device, is_f64);
        if (curve.has_learned()) lessons.push_back({subject, device, is_f64, curve.Save()});
      }
    }
  }
  return lessons;
}

}  // namespace hetd::scheduler
