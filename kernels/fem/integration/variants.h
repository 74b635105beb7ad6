// The task that integrates a batch of cells, and the ways in which it can run.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "base/fem/coefficients.h"
#include "scheduler/operation/autotuner.h"

namespace hetd::fem {

// Each tile has a compact column for each cell, point or set of coefficients. Without kSets, the
// table has one column for all cells or one for each. A cell's volume becomes 0 if it is inverted
// or flat, and −1 if one of its indices is out of range.
enum TileAt : uint8_t { kMatrices, kLoads, kVolumes, kPoints, kCells, kTable, kSets };

// The knobs, in their order. Each device has the first two, and the CPU no more.
enum KnobAt : uint8_t { kOrder, kStores, kTableSpace, kGeometrySpace, kGroup };
// What the outermost loop runs over. Only a prism has levels, and they are its first choice.
enum Order : uint8_t { kByPoints, kByRows, kByLevels };
inline Order OrderOf(int64_t nodes, const scheduler::Tuning& tuning) {
  return static_cast<Order>((tuning[kOrder] + (nodes == 6 ? kByLevels : 0)) % 3);
}
inline constexpr int kGroupSizes[] = {64, 32, 128};

// For each kind of cell and each precision.
const std::vector<scheduler::Tunable>& Tunables();

// Integrates in the best way that is known for the device. If none is and `may_tune`, it tunes
// first.
absl::Status IntegrateTuned(const scheduler::Launch& launch, bool may_tune);

// on_host.cc, on_device.cc and tuning.cc.
absl::Status IntegrateOnHost(const scheduler::Launch& launch, const scheduler::Tuning& tuning);
absl::Status IntegrateOnDevice(const scheduler::Launch& launch, const scheduler::Tuning& tuning);
std::string DeviceSource(scheduler::ElementType type, int nodes, const scheduler::Tuning& tuning);
absl::StatusOr<std::unique_ptr<scheduler::TuningProblem>> PrepareTuningProblem(
    const scheduler::Launch& launch, scheduler::ElementType type, int nodes);

inline absl::Status Integrate(const scheduler::Launch& launch, const scheduler::Tuning& tuning) {
  return (launch.device.info().is_host ? IntegrateOnHost : IntegrateOnDevice)(launch, tuning);
}

}  // namespace hetd::fem
