#include "kernels/lbm/slabs.h"

#include <algorithm>
#include <utility>

namespace hetd::lbm {
namespace {

// Each seam loads four layers a second time, so slabs should be thick. More of them let a device
// work on its inner ones while halos travel, and let shares follow speeds closely.
constexpr int64_t kThick = 128;
constexpr int64_t kThin = 8;
constexpr int64_t kMostForACore = 4;
constexpr int64_t kForEachDevice = 8;
constexpr int64_t kLeastCells = 4096;             // Fewer take less time than a task's own costs.
constexpr int64_t kMostBytes = int64_t{2} << 30;  // OpenCL limits an allocation.

}  // namespace

std::vector<int64_t> Apportion(int64_t slabs, const std::vector<Candidate>& candidates) {
  const double fastest = std::max(std::ranges::max(candidates, {}, &Candidate::speed).speed, 1.0);
  std::vector<int64_t> counts(candidates.size());
  const auto cost = [&](size_t i) {
    const double speed = candidates[i].speed > 0 ? candidates[i].speed : fastest;
    return std::pair(counts[i] >= candidates[i].room, static_cast<double>(counts[i] + 1) / speed);
  };
  for (; slabs > 0; --slabs) {
    size_t best = 0;
    for (size_t i = 1; i < counts.size(); ++i) best = cost(i) < cost(best) ? i : best;
    ++counts[best];
  }
  return counts;
}

Slabs::Slabs(const Shape& shape, int64_t layers, int64_t wanted, const scheduler::Machine& machine)
    : machine_(machine),
      layers_(layers),
      layer_bytes_(shape.populations_in_layer() * SizeOf(shape.type) +
                   shape.words_in_layer() * int64_t{sizeof(int32_t)}),
      cells_(layers * shape.cells_in_layer()) {
  for (int device = 0; device < std::ssize(machine.devices); ++device) {
    const bool is_able =
        shape.type == scheduler::ElementType::kF32 || machine.devices[device]->info().has_f64;
    if ((machine.usable & scheduler::Only(device)) != 0 && is_able) devices_.push_back(device);
  }
  count_ = std::max<int64_t>(std::min(wanted > 0 ? wanted : UsualCount(), layers / (2 * kHalo)), 1);
}

int64_t Slabs::UsualCount() const {
  const int64_t devices = std::ssize(devices_);
  const int64_t cores = machine_.cores;
  int64_t count = cores == 0 ? 1 : cores * std::clamp(layers_ / cores / kThick, 1L, kMostForACore);
  if (devices > 1) count = std::max(count, kForEachDevice * devices);
  count = std::max(std::min({count, layers_ / kThin, cells_ / kLeastCells}), devices);
  for (const int device : devices_) {
    const scheduler::DeviceInfo& info = machine_.devices[device]->info();
    if (info.is_host) continue;
    // A lattice that the device cannot hold passes through it.
    const int64_t most = std::min(kMostBytes, info.memory_bytes / 4);
    count = std::max(count, (layers_ * layer_bytes_ + most - 1) / most);
  }
  return count;
}

std::vector<scheduler::DeviceSet> Slabs::Place(const scheduler::Kernel& kernel) const {
  if (!has_choice()) return std::vector(count_, scheduler::kAllDevices);
  const int64_t slab_bytes = (layers_ / count_ + 1) * layer_bytes_;
  std::vector<Candidate> candidates;
  for (const int device : devices_) {
    const scheduler::DeviceInfo& info = machine_.devices[device]->info();
    candidates.push_back({machine_.speeds->Of(kernel, device),
                          info.is_host ? count_ : info.memory_bytes / slab_bytes});
  }
  const std::vector<int64_t> counts = Apportion(count_, candidates);
  std::vector<scheduler::DeviceSet> places;
  for (size_t i = 0; i < counts.size(); ++i) {
    places.insert(places.end(), counts[i], scheduler::Only(devices_[i]));
  }
  return places;
}

}  // namespace hetd::lbm
