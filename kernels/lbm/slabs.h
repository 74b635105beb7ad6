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
  Slabs(const Shape& shape, int64_t layers, int64_t wanted, const scheduler::Machine& machine);

  int64_t count() const { return count_; }
  Range layers(int64_t slab) const {
    return {slab * layers_ / count_, (slab + 1) * layers_ / count_};
  }
  bool has_choice() const { return devices_.size() > 1; }

  // For each slab its device, by the speeds that `kernel` has shown. A device's slabs are adjacent.
  std::vector<scheduler::DeviceSet> Place(const scheduler::Kernel& kernel) const;

 private:
  int64_t UsualCount() const;

  scheduler::Machine machine_;
  std::vector<int> devices_;  // Those that can compute in the lattice's type.
  int64_t layers_;
  int64_t layer_bytes_;
  int64_t cells_;
  int64_t count_;
};

}  // namespace hetd::lbm
