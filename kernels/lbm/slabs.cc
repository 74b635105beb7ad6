#include "kernels/lbm/slabs.h"

#include <algorithm>

#include "base/rounding.h"
#include "scheduler/placement/cost_model.h"
#include "scheduler/placement/shares.h"

namespace hetd::lbm {
namespace {

// Each seam loads four layers a second time, so slabs should be thick. These are in layers.
constexpr int64_t kVeryThick = 128;
constexpr int64_t kThick = 32;
constexpr int64_t kFairlyThick = 16;
constexpr int64_t kThin = 8;

constexpr int64_t kMaxSlabsPerCore = 4;
constexpr int64_t kMinSlabCells = 4096;  // Fewer take less time than a task's own costs.

// Enough for devices' shares to follow their speeds closely.
constexpr int64_t kUnitsForEachDevice = 8;
// An accelerator with neighbours works on some of its slabs while the others' halos travel.
constexpr int64_t kMaxSlabsPerAccelerator = 4;
// A launch on this many cells keeps the fastest GPU for about 200 µs, which hides its start and its
// tail.
constexpr int64_t kMinAcceleratorCells = 1 << 22;

}  // namespace

// Cores share the strips of a slab, so thin slabs are made only if some core would otherwise have
// no strip. While slabs stay fairly thick, it aims at two strips for each core, since the last
// strip of a slab keeps the neighbouring slabs waiting.
int64_t SlabsForCores(const Shape& shape, int64_t layers, int64_t cores) {
  const int64_t strips = StripsOf(shape);
  const int64_t thick = std::min(
      cores * std::clamp(layers / cores / kVeryThick, 1L, kMaxSlabsPerCore), layers / kThick);
  const int64_t for_two_strips =
      strips > 1 ? std::min(CeilDiv(2 * cores, strips), layers / kFairlyThick) : 0;
  const int64_t wanted = std::max({thick, for_two_strips, CeilDiv(cores, strips)});
  return std::max(
      std::min({wanted, layers / kThin, layers * shape.cells_in_layer() / kMinSlabCells}), 1L);
}

Slabs::Slabs(const Shape& shape, int64_t layers, int64_t wanted, const scheduler::Kernel& pass,
             double flops, const scheduler::Machine& machine, const CellSet* cells)
    : machine_(machine),
      pass_(pass),
      shape_(shape),
      cells_(cells),
      layers_(layers),
      layer_bytes_(shape.populations_in_layer() * SizeOf(shape.type) +
                   shape.flags_in_layer() * int64_t{sizeof(int32_t)}),
      work_{.flops = flops,
            .bytes = 2.0 * static_cast<double>(layers * layer_bytes_),
            .is_f64 = shape.type == scheduler::ElementType::kF64},
      devices_(UsefulDevices(machine, pass, work_)),
      units_are_slabs_(wanted > 0) {
  units_ = std::clamp<int64_t>(wanted > 0 ? wanted : DefaultUnits(), 1, max_count());
}

// Where to cut some layers into `count` parts of equal work, with both ends.
std::vector<int64_t> Slabs::EdgesOf(Range layers, int64_t count) const {
  const auto cells_before = [&](int64_t layer) {
    return cells_ != nullptr ? cells_->FirstCellOfLayer(layer) : layer;
  };
  const int64_t first = cells_before(layers.first), cells = cells_before(layers.end) - first;
  std::vector<int64_t> edges = {layers.first};
  for (int64_t i = 1; i < count; ++i) {
    int64_t edge = edges.back() + 2 * kMinDepth;
    const int64_t last = layers.end - (count - i) * 2 * kMinDepth;
    while (edge < last && cells_before(edge + 1) <= first + i * cells / count) ++edge;
    edges.push_back(edge);
  }
  edges.push_back(layers.end);
  return edges;
}

// On the CPU, four steps in a pass leave memory's speed behind. Small layers take more, as long as
// they fit a core's own cache, which makes their tasks fewer. An accelerator takes one step in a
// launch, and would gain nothing.
int64_t Slabs::ChooseDepth() const {
  constexpr int64_t kUsualDepth = 4, kMaxDepth = 8, kCacheBytes = 512 << 10;
  int64_t depth = (kMaxDepth + 1) * layer_bytes_ <= kCacheBytes ? kMaxDepth : kUsualDepth;
  for (const Slab& slab : slabs_) {
    if ((slab.devices & machine_.model->accelerators()) != 0) return kMinDepth;
    depth = std::min(depth, slab.layers.size() / 8 * 2);
  }
  return std::max(depth, kMinDepth);
}

int64_t Slabs::FewestSlabsThatFit(int64_t layers, int device) const {
  return CeilDiv(layers * layer_bytes_, MaxPartBytes(machine_, device));
}

int64_t Slabs::DefaultUnits() const {
  const int64_t device_count = std::ssize(devices_);
  int64_t count = std::min({device_count > 1 ? kUnitsForEachDevice * device_count : 1,
                            layers_ / kThin, layers_ * shape_.cells_in_layer() / kMinSlabCells});
  count = std::max(count, device_count);
  for (const int device : devices_) count = std::max(count, FewestSlabsThatFit(layers_, device));
  return count;
}

int64_t Slabs::SlabsFor(Range share, int device) const {
  // A sparse lattice's share has as many cells as this many of its mean layers.
  const int64_t layers =
      cells_ == nullptr
          ? share.size()
          : CeilDiv(cells_->FirstCellOfLayer(share.end) - cells_->FirstCellOfLayer(share.first),
                    shape_.cells_in_layer());
  const int64_t overlapping =
      std::min(layers * shape_.cells_in_layer() / kMinAcceleratorCells, kMaxSlabsPerAccelerator);
  const int64_t count =
      device == machine_.model->host()
          ? SlabsForCores(shape_, layers, machine_.cores)
          : std::max(FewestSlabsThatFit(layers, device), share.size() < layers_ ? overlapping : 1);
  return std::max(std::min(count, share.size() / (2 * kMinDepth)), 1L);
}

bool Slabs::AreOnOneAccelerator() const {
  return devices(0) == devices(count() - 1) && (devices(0) & ~machine_.model->accelerators()) == 0;
}

void Slabs::Place(double passes) {
  slabs_.clear();
  if (devices_.empty()) {
    slabs_.push_back({{0, layers_}, scheduler::kAllDevices});
    return;
  }
  const int64_t unit_bytes = (layers_ / units_ + 1) * layer_bytes_;
  PlaceParts(
      {units_, unit_bytes, pass_, work_, passes, static_cast<double>(2 * kMinDepth * layer_bytes_)},
      devices_, machine_, device_of_unit_);
  const std::vector<int64_t> units = EdgesOf({0, layers_}, units_);
  for (int64_t unit = 0, end = 0; unit < units_; unit = end) {
    const int device = device_of_unit_[unit];
    for (end = unit + 1; !units_are_slabs_ && end < units_ && device_of_unit_[end] == device;)
      ++end;
    const Range share = {units[unit], units[end]};
    const std::vector<int64_t> edges =
        EdgesOf(share, units_are_slabs_ ? 1 : SlabsFor(share, device));
    for (size_t i = 1; i < edges.size(); ++i)
      slabs_.push_back({{edges[i - 1], edges[i]}, scheduler::Only(device)});
  }
  depth_ = ChooseDepth();
}

}  // namespace hetd::lbm
