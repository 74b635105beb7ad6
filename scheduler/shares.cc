#include "scheduler/shares.h"

#include <algorithm>
#include <limits>
#include <utility>

namespace hetd::scheduler {

std::vector<int> AbleDevices(const Machine& machine, ElementType type) {
  std::vector<int> devices;
  for (int device = 0; device < std::ssize(machine.devices); ++device) {
    const bool is_able = type != ElementType::kF64 || machine.devices[device]->info().has_f64;
    if ((machine.usable & Only(device)) != 0 && is_able) devices.push_back(device);
  }
  return devices;
}

int64_t MostBytesInAPart(const DeviceInfo& device) {
  return device.is_host ? std::numeric_limits<int64_t>::max() / 2
                        : std::clamp<int64_t>(device.memory_bytes / 4, 1, int64_t{2} << 30);
}

std::vector<int64_t> Apportion(int64_t parts, const std::vector<Candidate>& candidates) {
  const double fastest = std::max(std::ranges::max(candidates, {}, &Candidate::speed).speed, 1.0);
  std::vector<int64_t> counts(candidates.size());
  const auto cost = [&](size_t i) {
    const double speed = candidates[i].speed > 0 ? candidates[i].speed : fastest;
    return std::pair(counts[i] >= candidates[i].room, static_cast<double>(counts[i] + 1) / speed);
  };
  for (; parts > 0; --parts) {
    size_t best = 0;
    for (size_t i = 1; i < counts.size(); ++i) best = cost(i) < cost(best) ? i : best;
    ++counts[best];
  }
  return counts;
}

std::vector<int> PlaceParts(int64_t parts, int64_t bytes_each, const std::vector<int>& devices,
                            const Machine& machine, const Kernel& kernel) {
  std::vector<Candidate> candidates;
  for (const int device : devices) {
    const DeviceInfo& info = machine.devices[device]->info();
    candidates.push_back({machine.speeds->Of(kernel, device),
                          info.is_host ? parts : info.memory_bytes / bytes_each});
  }
  const std::vector<int64_t> counts = Apportion(parts, candidates);
  std::vector<int> places;
  for (size_t i = 0; i < counts.size(); ++i) places.insert(places.end(), counts[i], devices[i]);
  return places;
}

}  // namespace hetd::scheduler
