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

// How many slabs the CPU makes of so many layers.
int64_t SlabsForCores(const Shape& shape, int64_t layers, int64_t cores);

// The layers are dealt to the devices in equal parts, and each device's share is then cut to suit
// it. The same shares give the same cuts, so that replicas serve the next request too.
class Slabs {
 public:
  // `wanted` is 0 to leave the number open. A slab has at least 2 * kHalo layers, or all.
  // `pass` is the kernel of the passes, and `flops` its work on the whole lattice.
  Slabs(const Shape& shape, int64_t layers, int64_t wanted, const scheduler::Kernel& pass,
        double flops, const scheduler::Machine& machine);

  bool has_choice() const { return devices_.size() > 1; }
  bool AreOnOneAccelerator() const;
  // The most slabs that any placement can have.
  int64_t max_count() const { return std::max<int64_t>(layers_ / (2 * kHalo), 1); }

  // Shares the layers out for so many passes, by the cost model. A device's slabs are adjacent.
  // Call it before the accessors below.
  void Place(double passes);

  int64_t count() const { return std::ssize(slabs_); }
  Range layers(int64_t slab) const { return slabs_[slab].layers; }
  scheduler::DeviceSet place(int64_t slab) const { return slabs_[slab].place; }

 private:
  struct Slab {
    Range layers;
    scheduler::DeviceSet place;
  };

  int64_t UsualParts() const;
  int64_t FewestThatFit(int64_t layers, int device) const;
  int64_t SlabsFor(int64_t layers, int device) const;

  scheduler::Machine machine_;
  const scheduler::Kernel& pass_;
  Shape shape_;
  int64_t layers_;
  int64_t layer_bytes_;
  scheduler::Work work_;
  std::vector<int> devices_;  // Those that are worth having slabs.
  bool parts_are_slabs_;
  int64_t parts_;
  std::vector<int> places_;  // Of the parts.
  std::vector<Slab> slabs_;
};

}  // namespace hetd::lbm
