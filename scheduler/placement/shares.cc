#include "scheduler/placement/shares.h"

#include <algorithm>
#include <limits>
#include <utility>

#include "absl/strings/str_cat.h"
#include "scheduler/placement/cost_model.h"
#include "scheduler/placement/explanation.h"

namespace hetd::scheduler {
namespace {

// Less than this may be noise.
constexpr double kMinGainFromSharing = 1.15;

// In each pass, devices that share the data wait for a few tasks of one another's.
constexpr double kExchangesInAPass = 4;

// Predicts one pass.
struct Timer {
  double Seconds(const std::vector<int64_t>& counts) const {
    double seconds = 0, exchange = 0;
    int previous = kNoDevice;
    for (size_t i = 0; i < counts.size(); ++i) {
      if (counts[i] > candidates[i].room) return std::numeric_limits<double>::infinity();
      if (counts[i] == 0) continue;
      seconds = std::max(seconds, candidates[i].seconds(counts[i]));
      const int neighbour = std::exchange(previous, devices[i]);
      if (neighbour == kNoDevice) continue;
      exchange = std::max(exchange, kExchangesInAPass * model.rates(devices[i]).task_seconds +
                                        model.Transfer(model.SpaceOf(neighbour),
                                                       model.SpaceOf(devices[i]), shared_bytes));
    }
    return seconds + exchange;
  }

  const CostModel& model;
  const std::vector<int>& devices;
  const std::vector<Candidate>& candidates;
  double shared_bytes;
};

void Explain(const Parts& parts, const std::vector<int>& devices,
             const std::vector<int64_t>& counts, const Machine& machine) {
  std::string line = absl::StrCat(parts.kernel.name, ": of ", parts.count, " parts");
  for (size_t i = 0; i < devices.size(); ++i) {
    absl::StrAppend(&line, ", ", counts[i], " on ", machine.model->info(devices[i]).name);
  }
  machine.explanation->Note(std::move(line));
}

}  // namespace

std::vector<int> AbleDevices(const Machine& machine, ElementType type) {
  std::vector<int> devices;
  for (const int device : Each(machine.usable)) {
    if (!NeedsF64(type) || machine.model->info(device).has_f64) devices.push_back(device);
  }
  return devices;
}

std::vector<int> UsefulDevices(const Machine& machine, const Kernel& kernel, const Work& work) {
  std::vector<int> devices =
      AbleDevices(machine, work.is_f64 ? ElementType::kF64 : ElementType::kF32);
  if (!machine.predicts) return devices;
  DeviceSet able = 0;
  for (const int device : devices) able |= Only(device);
  const DeviceSet useful = machine.model->Contenders(machine.model->Of(kernel), work, able);
  if (machine.explanation != nullptr && useful != able) {
    machine.explanation->Note(absl::StrCat(kernel.name, ": not on ",
                                           machine.explanation->NamesOf(able & ~useful),
                                           ": the same cores are faster as another device"));
  }
  std::erase_if(devices, [useful](int device) { return !Has(useful, device); });
  return devices;
}

int64_t MaxPartBytes(const Machine& machine, int device) {
  const int64_t room = machine.RoomOn(device);
  return device == machine.model->host() ? room
                                         : std::clamp<int64_t>(room / 4, 1, int64_t{2} << 30);
}

std::vector<int64_t> Apportion(int64_t parts, const std::vector<Candidate>& candidates) {
  std::vector<int64_t> counts(candidates.size());
  const auto cost = [&](size_t i) {
    return std::pair(counts[i] >= candidates[i].room, candidates[i].seconds(counts[i] + 1));
  };
  for (; parts > 0; --parts) {
    size_t best = 0;
    for (size_t i = 1; i < counts.size(); ++i) best = cost(i) < cost(best) ? i : best;
    ++counts[best];
  }
  return counts;
}

void PlaceParts(const Parts& parts, const std::vector<int>& devices, const Machine& machine,
                std::vector<int>& places) {
  CostModel& model = *machine.model;
  CostModel::Costs& costs = model.Of(parts.kernel);
  const auto count = static_cast<double>(parts.count);
  const Work part{parts.work.flops / count, parts.work.bytes / count, 0, parts.work.is_f64};
  std::vector<Candidate> candidates;
  std::vector<int64_t> now;
  for (const int device : devices) {
    now.push_back(std::ranges::count(places, device));
    Candidate& candidate = candidates.emplace_back(1, machine.RoomOn(device) / parts.bytes_each);
    if (!machine.predicts) continue;
    candidate.each = model.Load(costs, part, device);
    candidate.fixed = model.Startup(device) / parts.passes;
    const int space = model.SpaceOf(device);
    // Its first parts have to be brought, unless an earlier request has left them there.
    if (!model.IsStarted(device)) {
      const auto bytes = static_cast<double>(parts.bytes_each);
      const double pin_rate = space != kHostSpace ? model.rates(device).pin_bytes : 0;
      const double pinning = pin_rate > 0 ? bytes / pin_rate : 0;
      candidate.each += std::max(model.Transfer(kHostSpace, space, bytes), pinning) / parts.passes;
    }
    if (!Has(model.leased(), device)) candidate.room = 0;
  }

  const Timer timer{model, devices, candidates, parts.shared_bytes};
  std::vector<int64_t> counts = Apportion(parts.count, candidates);
  const auto consider = [&](DeviceSet set) {
    std::vector<Candidate> some = candidates;
    for (size_t i = 0; i < devices.size(); ++i) {
      if (!Has(set, devices[i])) some[i] = {std::numeric_limits<double>::infinity(), 0};
    }
    std::vector<int64_t> fewer = Apportion(parts.count, some);
    if (timer.Seconds(fewer) < kMinGainFromSharing * timer.Seconds(counts))
      counts = std::move(fewer);
  };
  if (machine.predicts) {
    // All the devices must clearly beat the accelerators, and those the best single device.
    consider(model.accelerators());
    std::pair<double, int> best(std::numeric_limits<double>::infinity(), devices.front());
    for (size_t i = 0; i < devices.size(); ++i) {
      if (candidates[i].room >= parts.count)
        best = std::min(best, {candidates[i].seconds(parts.count), devices[i]});
    }
    consider(Only(best.second));
  }
  if (!places.empty() &&
      (!machine.predicts || timer.Seconds(now) <= kMinGainFromSharing * timer.Seconds(counts)))
    return;

  places.clear();
  for (size_t i = 0; i < counts.size(); ++i) places.insert(places.end(), counts[i], devices[i]);
  if (machine.explanation != nullptr && devices.size() > 1)
    Explain(parts, devices, counts, machine);
}

}  // namespace hetd::scheduler
