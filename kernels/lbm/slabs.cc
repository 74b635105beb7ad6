#include "kernels/lbm/slabs.h"

#include <algorithm>

#include "scheduler/shares.h"

namespace hetd::lbm {
namespace {

// Each seam loads four layers a second time, so slabs should be thick. More of them let a device
// work on its inner ones while halos travel, and let shares follow speeds closely.
constexpr int64_t kThick = 128;
constexpr int64_t kThin = 8;
constexpr int64_t kMostForACore = 4;
constexpr int64_t kForEachDevice = 8;
constexpr int64_t kLeastCells = 4096;  // Fewer take less time than a task's own costs.

}  // namespace

Slabs::Slabs(const Shape& shape, int64_t layers, int64_t wanted, const scheduler::Kernel& pass,
             double flops, const scheduler::Machine& machine)
    : machine_(machine),
      pass_(pass),
      layers_(layers),
      layer_bytes_(shape.populations_in_layer() * SizeOf(shape.type) +
                   shape.words_in_layer() * int64_t{sizeof(int32_t)}),
      work_{.flops = flops,
            .bytes = 2.0 * static_cast<double>(layers * layer_bytes_),
            .is_f64 = shape.type == scheduler::ElementType::kF64},
      devices_(UsefulDevices(machine, pass, work_)),
      cells_(layers * shape.cells_in_layer()) {
  count_ = std::max<int64_t>(std::min(wanted > 0 ? wanted : UsualCount(), layers / (2 * kHalo)), 1);
}

int64_t Slabs::UsualCount() const {
  const int64_t devices = std::ssize(devices_);
  const int64_t cores = machine_.cores;
  int64_t count = cores == 0 ? 1 : cores * std::clamp(layers_ / cores / kThick, 1L, kMostForACore);
  if (devices > 1) count = std::max(count, kForEachDevice * devices);
  count = std::max(std::min({count, layers_ / kThin, cells_ / kLeastCells}), devices);
  for (const int device : devices_) {
    const int64_t most = MostBytesInAPart(machine_, device);
    count = std::max(count, (layers_ * layer_bytes_ + most - 1) / most);
  }
  return count;
}

void Slabs::Place(double passes) {
  if (devices_.empty()) return;
  const int64_t slab_bytes = (layers_ / count_ + 1) * layer_bytes_;
  PlaceParts(
      {count_, slab_bytes, pass_, work_, passes, static_cast<double>(2 * kHalo * layer_bytes_)},
      devices_, machine_, places_);
}

}  // namespace hetd::lbm
