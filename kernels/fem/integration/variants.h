// The task that integrates a batch of cells, and the ways in which it can run.
#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "base/fem/coefficients.h"
#include "base/fem/element.h"
#include "scheduler/operation/autotuner.h"

namespace hetd::fem {

// Each tile has a compact column for each cell, point or set of coefficients. Without kSets, the
// table has one column for all cells or one for each. A cell's volume becomes 0 if it is inverted
// or flat, and −1 if one of its indices is out of range.
enum TileAt : uint8_t { kMatrices, kLoads, kVolumes, kPoints, kCells, kTable, kSets };

// Linear tetrahedra, prisms and hexahedra have unrolled kernels. The others share one kernel, which
// takes a table of their shape functions as a further tile, ahead of the sets.
inline bool IsUnrolled(const Element& element) {
  return element.dimension == 3 && element.order == 1 && element.figure != Figure::kPyramid;
}
inline constexpr int kShapes = kSets;
// That table has a column for each quadrature point: Shapes, and then the weight.
constexpr int ShapeRows(int nodes) { return 4 * nodes + 1; }
void WriteShapes(const Element& element, scheduler::ElementType type, std::byte* table);

// The unrolled kernels' knobs, in their order. Each device has the first two, and the CPU no more.
enum KnobAt : uint8_t { kOrder, kStores, kTableSpace, kGeometrySpace, kGroup };
// What the outermost loop runs over. Only a prism has levels, and they are its first choice.
enum Order : uint8_t { kByPoints, kByRows, kByLevels };
inline Order OrderOf(int64_t nodes, const scheduler::Tuning& tuning) {
  return static_cast<Order>((tuning[kOrder] + (nodes == 6 ? kByLevels : 0)) % 3);
}
inline constexpr int kGroupSizes[] = {64, 32, 128};

// The tabulated kernel's knobs. The CPU has only the first.
enum TabulatedKnobAt : uint8_t { kKept, kTabulatedGroup };
// For how many quadrature points at a time it keeps the coefficients.
inline int KeptSamples(const Element& element, const scheduler::Tuning& tuning) {
  constexpr int kParts[] = {1, 2, 4};
  const int parts = kParts[tuning[kKept]];
  return (static_cast<int>(element.samples.size()) + parts - 1) / parts;
}

// For f32 and then for f64, one for each kind of cell.
const std::vector<scheduler::Tunable>& UnrolledTunables();
const std::vector<scheduler::Tunable>& TabulatedTunables();

absl::Status Integrate(const scheduler::Launch& launch, const Element& element,
                       const scheduler::Tuning& tuning);
// Integrates in the best way that is known for the device. If none is and `may_tune`, it tunes
// first.
absl::Status IntegrateTuned(const scheduler::Launch& launch, const Element& element, bool may_tune);

// on_host.cc, tabulated_on_host.cc, on_device.cc and tuning.cc.
absl::Status IntegrateUnrolledOnHost(const scheduler::Launch& launch,
                                     const scheduler::Tuning& tuning);
absl::Status IntegrateTabulatedOnHost(const scheduler::Launch& launch, const Element& element,
                                      const scheduler::Tuning& tuning);
absl::Status IntegrateOnDevice(const scheduler::Launch& launch, const Element& element,
                               const scheduler::Tuning& tuning);
std::string DeviceSource(scheduler::ElementType type, const Element& element,
                         const scheduler::Tuning& tuning);
absl::StatusOr<std::unique_ptr<scheduler::TuningProblem>> PrepareTuningProblem(
    const scheduler::Launch& launch, scheduler::ElementType type, const Element& element);

}  // namespace hetd::fem
