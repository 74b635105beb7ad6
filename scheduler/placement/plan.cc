#include "scheduler/placement/plan.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <map>
#include <utility>

#include "absl/strings/str_cat.h"
#include "scheduler/operation/kernel.h"
#include "scheduler/placement/cost_model.h"
#include "scheduler/placement/explanation.h"

namespace hetd::scheduler {
namespace {

constexpr double kNever = std::numeric_limits<double>::infinity();

// The next five are fitted to simulations of LU on the built-in nodes.

// A further device must promise this much, since schedules differ by chance by a few percent.
constexpr double kMinGain = 1.05;
// Of the copies in and out, the part that computing does not hide.
constexpr double kExposedCopies = 0.25;
// Of the copy that a stage shares, the part that is not hidden: the path often stays on one device.
constexpr double kExposedHop = 0.5;
// On an accelerator, a stage's path also waits for this part of a task that has been launched, and
// for so many launches.
constexpr double kTasksInTheWay = 0.5;
constexpr double kLaunchesInTheWay = 10;

// Like the greatest, and a little more when they are close, as they never overlap perfectly.
double Overlapped(double a, double b, double c) {
  const auto fourth = [](double x) { return x * x * x * x; };
  return std::sqrt(std::sqrt(fourth(a) + fourth(b) + fourth(c)));
}

// Predicts an outline's time on one set of devices.
class Estimator {
 public:
  enum class Basis : uint8_t { kRates, kLearned };

  Estimator(const Machine& machine, DeviceSet devices, Basis basis)
      : machine_(machine), model_(*machine.model), devices_(devices), basis_(basis) {
    for (const int device : Each(devices)) {
      if (device != model_.host()) launch_ = std::max(launch_, model_.rates(device).task_seconds);
      if (model_.SpaceOf(device) == kHostSpace) continue;
      link_bytes_ += model_.rates(device).link_bytes;
      pin_bytes_ = std::max(pin_bytes_, model_.rates(device).pin_bytes);
      room_ += static_cast<double>(machine.RoomOn(device));
    }
  }

  double Seconds(const Outline& outline) {
    const double spilt = link_bytes_ > 0 ? std::max(1 - room_ / outline.bytes_in, 0.0) : 0;
    double seconds = outline.opening ? Times(*outline.opening).second : 0;
    for (const Outline::Stage& stage : outline.stages) {
      const double hop = kExposedHop * Hop(stage.shared_bytes);
      double work = 0, path = hop, bytes = 0, last = 0;
      for (const Outline::Batch& batch : stage.batches) {
        const auto [each, fastest] = Times(batch);
        if (each == kNever) return kNever;
        work += batch.count * each;
        path += batch.on_path * fastest;
        last = fastest;
        bytes += batch.count * batch.work.bytes;
        // Nothing overlaps the very first task.
        if (seconds == 0) seconds = std::min(batch.on_path, 1.0) * (fastest - each);
      }
      if (launch_ > 0) path += kTasksInTheWay * last + kLaunchesInTheWay * launch_;
      const double links = hop + (spilt > 0 ? spilt * bytes / 2 / link_bytes_ : 0);
      seconds += stage.times * Overlapped(work, path, links);
    }
    // Pages are pinned once for all the devices, while earlier ones are uploaded.
    const double in_bytes = pin_bytes_ > 0 ? std::min(link_bytes_, pin_bytes_) : link_bytes_;
    const double copies =
        link_bytes_ > 0 ? outline.bytes_in / in_bytes + outline.bytes_out / link_bytes_ : 0;
    double startup = 0;
    for (const int device : Each(basis_ == Basis::kLearned ? devices_ : 0)) {
      startup = std::max(startup, model_.Startup(device));
    }
    return startup + std::max(seconds + kExposedCopies * copies, copies);
  }

 private:
  // The seconds that a task adds when all the devices share the batch, and that one takes at least.
  std::pair<double, double> Times(const Outline::Batch& batch) {
    CostModel::Costs& costs = CostsOf(*batch.kernel);
    double rate = 0, fastest = kNever;
    // The host comes last, since a core that takes longer than the others need for all is no help.
    const DeviceSet host = model_.host() != kNoDevice ? Only(model_.host()) : 0;
    for (const DeviceSet part : {devices_ & ~host, devices_ & host}) {
      for (const int device : Each(part)) {
        // Two tasks must fit, so that one's copies overlap the other's kernel.
        if (model_.SpaceOf(device) != kHostSpace &&
            batch.tile_bytes > machine_.RoomOn(device) / 2) {
          continue;
        }
        const double seconds = basis_ == Basis::kRates ? model_.Nominal(costs, batch.work, device)
                                                       : model_.Seconds(costs, batch.work, device);
        fastest = std::min(fastest, seconds);
        if (part == host && seconds * rate > batch.count) continue;
        rate += (basis_ == Basis::kRates ? model_.NominalLanes(costs, device)
                                         : model_.Lanes(costs, device)) /
                (seconds * (part == host ? batch.work.cores() : 1));
      }
    }
    return {rate > 0 ? 1 / rate : kNever, fastest};
  }

  // The slowest way from the first device to another.
  double Hop(double bytes) const {
    const DeviceSet accelerators = devices_ & model_.accelerators();
    if (accelerators == 0) return 0;
    const int first = model_.SpaceOf(std::countr_zero(accelerators));
    double seconds = 0;
    for (const int device : Each(accelerators)) {
      const int space = model_.SpaceOf(device);
      if (space == first) continue;
      const Rates& rates = model_.rates(device);
      const bool is_direct =
          space != kHostSpace && first != kHostSpace && model_.Reaches(device, first);
      seconds = std::max(seconds, is_direct ? rates.link_seconds + bytes / rates.peer_bytes
                                            : 2 * (rates.link_seconds + bytes / rates.link_bytes));
    }
    return seconds;
  }

  CostModel::Costs& CostsOf(const Kernel& kernel) {
    for (const auto& [known, costs] : costs_) {
      if (known == &kernel) return *costs;
    }
    return *costs_.emplace_back(&kernel, &model_.Of(kernel)).second;
  }

  const Machine& machine_;
  CostModel& model_;
  const DeviceSet devices_;
  const Basis basis_;
  double launch_ = 0;
  double link_bytes_ = 0;
  double pin_bytes_ = 0;
  double room_ = 0;
  absl::InlinedVector<std::pair<const Kernel*, CostModel::Costs*>, 4> costs_;
};

// The kind of task that does most of the work.
const Outline::Batch& BulkOf(const Outline& outline) {
  const auto& batches = outline.stages.front().batches;
  return batches.empty() ? *outline.opening : batches.back();
}

// The cores alone; one accelerator, two, and so on, of each make and then of any, the fastest
// first; and all together.
std::vector<DeviceSet> SetsToWeigh(const Machine& machine, const Outline::Batch& bulk) {
  CostModel& model = *machine.model;
  DeviceSet able = 0;
  for (const int device : Each(machine.usable)) {
    if (!bulk.work.is_f64 || model.info(device).has_f64) able |= Only(device);
  }
  if (!machine.predicts || able == 0) return {able != 0 ? able : machine.usable};

  CostModel::Costs& costs = model.Of(*bulk.kernel);
  able = model.Contenders(costs, bulk.work, able);
  std::vector<DeviceSet> sets;
  const DeviceSet cores = able & ~model.accelerators();
  if (cores != 0) sets.push_back(cores);
  std::vector<std::pair<double, int>> by_speed;
  for (const int device : Each(able & ~cores)) {
    by_speed.emplace_back(model.Nominal(costs, bulk.work, device), device);
  }
  std::ranges::sort(by_speed);
  // Each make alone comes first, so that a further one must beat it.
  std::map<std::string, DeviceSet> makes;
  for (const auto& [seconds, device] : by_speed) {
    sets.push_back(makes[model.info(device).model] |= Only(device));
  }
  DeviceSet set = 0;
  for (const auto& [seconds, device] : by_speed) {
    set |= Only(device);
    if (std::ranges::count(sets, set) == 0) sets.push_back(set);
  }
  if (cores != 0 && set != 0) sets.push_back(able);
  return sets;
}

}  // namespace

Outline::Batch::Batch(const Call& sample, double tasks, double tasks_on_path)
    : kernel(sample.kernel), work(WorkOf(sample)), count(tasks), on_path(tasks_on_path) {
  for (const Operand& operand : sample.operands) tile_bytes += operand.tile.bytes();
}

Plan ChoosePlan(const Machine& machine, const std::string& name, absl::Span<const int64_t> tiles,
                absl::FunctionRef<std::optional<Outline>(int64_t, const Machine&)> outline) {
  Explanation* const explanation = machine.explanation;
  if (tiles.size() == 1 && std::popcount(machine.usable) < 2 && explanation == nullptr) {
    return {tiles.front(), machine.usable};
  }

  // An outline may depend on whether there are accelerators, and on nothing else of the set.
  using Candidates = std::vector<std::pair<int64_t, Outline>>;
  std::array<Candidates, 2> candidates;
  const auto candidates_for = [&](const Machine& narrowed) -> const Candidates& {
    Candidates& known = candidates[narrowed.accelerators > 0 ? 1 : 0];
    if (!known.empty()) return known;
    for (const int64_t tile : tiles) {
      if (auto made = outline(tile, narrowed)) known.emplace_back(tile, *std::move(made));
    }
    return known;
  };
  const Candidates& of_all = candidates_for(machine);
  const Outline::Batch bulk = BulkOf(of_all[of_all.size() / 2].second);

  Plan best{tiles.front(), machine.usable};
  double least = kNever;
  std::string others;
  for (const DeviceSet set : SetsToWeigh(machine, bulk)) {
    const Candidates& of_set = candidates_for(machine.With(set));
    Estimator by_rates(machine, set, Estimator::Basis::kRates);
    std::pair<double, size_t> choice(kNever, 0);
    for (size_t i = 0; i < of_set.size(); ++i) {
      choice = std::min(choice, {by_rates.Seconds(of_set[i].second), i});
    }
    const auto& [tile, chosen] = of_set[choice.second];
    const double seconds = Estimator(machine, set, Estimator::Basis::kLearned).Seconds(chosen);
    if (seconds * kMinGain < least) {
      least = seconds;
      best = {tile, set};
    }
    if (explanation == nullptr) continue;
    absl::StrAppend(&others, others.empty() ? "" : "; ",
                    seconds == kNever ? "no room" : ShortTime(seconds), " on ",
                    explanation->NamesOf(set), " with tile ", tile);
  }
  if (explanation != nullptr) {
    explanation->Note(absl::StrCat(name, ": tile ", best.tile, " on ",
                                   explanation->NamesOf(best.devices), ". Predicted: ", others));
  }
  return best;
}

}  // namespace hetd::scheduler
