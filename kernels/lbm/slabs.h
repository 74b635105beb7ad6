// How a lattice's layers are cut into slabs, and which device keeps each.
#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include "kernels/lbm/layout.h"
#include "kernels/lbm/pass.h"
#include "scheduler/operation/kernel.h"
#include "scheduler/placement/machine.h"

namespace hetd::lbm {

// How many slabs the CPU cuts `layers` layers into.
int64_t SlabsForCores(const Shape& shape, int64_t layers, int64_t cores);

// The layers are first divided into units with equal numbers of cells, and each device is given a
// run of those. Each run is then cut into slabs that suit its device. The same runs give the same
// slabs, so that the devices' copies serve the next request too.
class Slabs {
 public:
  // `wanted` is 0 to leave the number open. A slab has at least 2 * kMinDepth layers, or all.
  // `pass` is the kernel of the passes, and `flops` its work on the whole lattice. `cells` are
  // those of a sparse lattice, and must outlive it.
  Slabs(const Shape& shape, int64_t layers, int64_t wanted, const scheduler::Kernel& pass,
        double flops, const scheduler::Machine& machine, const CellSet* cells = nullptr);

  bool has_several_devices() const { return devices_.size() > 1; }
  bool AreOnOneAccelerator() const;
  // The most slabs that any placement can have.
  int64_t max_count() const { return std::max<int64_t>(layers_ / (2 * kMinDepth), 1); }

  // Shares the layers out for this many passes, by the cost model. A device's slabs are adjacent.
  // Call it before the accessors below.
  void Place(double passes);

  int64_t count() const { return std::ssize(slabs_); }
  // The most steps in a pass.
  int64_t depth() const { return depth_; }
  Range layers(int64_t slab) const { return slabs_[slab].layers; }
  scheduler::DeviceSet devices(int64_t slab) const { return slabs_[slab].devices; }

 private:
  struct Slab {
    Range layers;
    scheduler::DeviceSet devices;
  };

  std::vector<int64_t> EdgesOf(Range layers, int64_t count) const;
  int64_t ChooseDepth() const;
  int64_t DefaultUnits() const;
  int64_t FewestSlabsThatFit(int64_t layers, int device) const;
  int64_t SlabsFor(Range share, int device) const;

  scheduler::Machine machine_;
  const scheduler::Kernel& pass_;
  Shape shape_;
  const CellSet* cells_;
  int64_t layers_;
  int64_t layer_bytes_;
  scheduler::Work work_;
  std::vector<int> devices_;  // Those that are worth having slabs.
  bool units_are_slabs_;      // The client has chosen their number.
  int64_t units_;
  std::vector<int> device_of_unit_;
  std::vector<Slab> slabs_;
  int64_t depth_ = kMinDepth;
};

}  // namespace hetd::lbm
