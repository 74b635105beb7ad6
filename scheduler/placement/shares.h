// For algorithms that keep each part of their data on one device: who gets how much.
#pragma once

#include <cstdint>
#include <vector>

#include "scheduler/device/element_type.h"
#include "scheduler/operation/kernel.h"
#include "scheduler/operation/work.h"
#include "scheduler/placement/machine.h"

namespace hetd::scheduler {

// Those of the run that can compute in `type`.
std::vector<int> AbleDevices(const Machine& machine, ElementType type);

// The run's devices that are worth cutting this work up for. If its policy predicts, that leaves
// out all but the best of those that are the same cores.
std::vector<int> UsefulDevices(const Machine& machine, const Kernel& kernel, const Work& work);

// The most that a part should take. OpenCL limits an allocation, and data that a device cannot hold
// has to pass through it.
int64_t MaxPartBytes(const Machine& machine, int device);

// What placement knows of one device.
struct Candidate {
  double seconds(int64_t parts) const { return parts == 0 ? 0 : fixed + parts * each; }

  double each;       // Seconds for a part.
  int64_t room;      // In parts.
  double fixed = 0;  // Seconds that it loses if it has any.
};

// How many of `parts` each gets, so that the last to finish does so soonest. Room counts for as
// long as any has some.
std::vector<int64_t> Apportion(int64_t parts, const std::vector<Candidate>& candidates);

// Equal parts, over each of which a kernel passes again and again.
struct Parts {
  int64_t count;
  int64_t bytes_each;
  const Kernel& kernel;
  Work work;                // Of one pass over all of them.
  double passes;            // Still to come, as far as that is known.
  double shared_bytes = 0;  // What a device needs from its neighbours in each pass.
};

// For each part one of `devices`, whose parts are adjacent. `places` is the latest result or empty,
// and stays unless moving the data is clearly worth it. If the run's policy does not predict, the
// shares are equal.
void PlaceParts(const Parts& parts, const std::vector<int>& devices, const Machine& machine,
                std::vector<int>& places);

}  // namespace hetd::scheduler
