// For algorithms that keep each part of their data on one device: who gets how much.
#pragma once

#include <cstdint>
#include <vector>

#include "scheduler/element_type.h"
#include "scheduler/kernel.h"

namespace hetd::scheduler {

// Those of the run that can compute in `type`.
std::vector<int> AbleDevices(const Machine& machine, ElementType type);

// The most that a part should take. OpenCL limits an allocation, and data that a device cannot hold
// has to pass through it.
int64_t MostBytesInAPart(const DeviceInfo& device);

// What placement knows of one device.
struct Candidate {
  double speed;  // 0 if it has not been measured.
  int64_t room;  // In parts.
};

// How many of `parts` each gets, so that the last to finish does so soonest. One that has not been
// measured counts as the fastest, and so is tried. Room counts for as long as any has some.
std::vector<int64_t> Apportion(int64_t parts, const std::vector<Candidate>& candidates);

// For each part one of `devices`, by the speeds that `kernel` has shown. A device's are adjacent.
std::vector<int> PlaceParts(int64_t parts, int64_t bytes_each, const std::vector<int>& devices,
                            const Machine& machine, const Kernel& kernel);

}  // namespace hetd::scheduler
