// How a lattice's layers are cut into slabs, and which device keeps each.
#pragma once

#include <cstdint>
#include <vector>

#include "kernels/lbm/lattice.h"
#include "kernels/lbm/pass.h"
#include "scheduler/kernel.h"

namespace hetd::lbm {

// The cuts depend on the sizes and the devices alone, so that replicas serve the next request too.
class Slabs {
 public:
  // `wanted` is 0 to leave the number open. A slab has at least 2 * kHalo layers, or all.
  // `pass` is the kernel of the passes, and `flops` its work on the whole lattice.
  Slabs(const Shape& shape, int64_t layers, int64_t wanted, const scheduler::Kernel& pass,
        double flops, const scheduler::Machine& machine);

  int64_t count() const { return count_; }
  Range layers(int64_t slab) const {
    return {slab * layers_ / count_, (slab + 1) * layers_ / count_};
  }
  bool has_choice() const { return devices_.size() > 1; }

  // Gives each slab a device for so many passes, by the cost model. A device's slabs are adjacent.
  void Place(double passes);
  scheduler::DeviceSet place(int64_t slab) const {
    return places_.empty() ? scheduler::kAllDevices : scheduler::Only(places_[slab]);
  }

 private:
  int64_t UsualCount() const;

  scheduler::Machine machine_;
  const scheduler::Kernel& pass_;
  int64_t layers_;
  int64_t layer_bytes_;
  scheduler::Work work_;
  std::vector<int> devices_;  // Those that are worth having slabs.
  std::vector<int> places_;
  int64_t cells_;
  int64_t count_;
};

}  // namespace hetd::lbm
