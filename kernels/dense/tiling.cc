#include "kernels/dense/tiling.h"

#include <bit>
#include <limits>
#include <utility>

#include "base/rounding.h"

namespace hetd::dense {
namespace {

// No side of a matrix is longer, and sums of such edges cannot overflow.
constexpr int64_t kMaxEdge = std::numeric_limits<int32_t>::max();

}  // namespace

std::vector<int64_t> EdgesFor(int64_t n, int64_t wanted) {
  // Multiples of the register blocks of common GEMM kernels.
  constexpr int64_t kEdges[] = {64, 96, 128, 192, 256, 384, 512, 768, 1024, 1536, 2048, 3072, 4096};
  if (wanted > 0) return {std::min(wanted, kMaxEdge)};
  std::vector<int64_t> edges;
  // For a device with little memory. In a small matrix, waking workers would
  // dominate.
  if (n > 256) edges = {16, 32, 48};
  for (const int64_t edge : kEdges) {
    edges.push_back(edge);
    if (edge >= n) break;
  }
  return edges;
}

int64_t EdgeLike(Planner planner, const scheduler::Tile& a, int64_t wanted,
                 scheduler::Machine machine) {
  machine.explanation = nullptr;
  return wanted > 0 ? std::min(wanted, kMaxEdge) : planner(a, 0, machine).tile;
}

scheduler::TaskStream Follow(scheduler::Plan plan, scheduler::Machine machine,
                             scheduler::TaskStream stream) {
  machine.Announce("plan.tile", scheduler::Scalar::Integer(plan.tile));
  scheduler::Group group(std::move(stream), {.preferred = plan.devices});
  co_yield std::move(group);
}

int64_t SlabColumns(const scheduler::Tile& b, const scheduler::Machine& machine) {
  constexpr int64_t kUnit = 48, kFewest = 192, kMost = 2048;
  const int64_t slabs =
      2 * std::max(machine.accelerators > 0 ? machine.accelerators : machine.cores, 1);
  return std::clamp(RoundUp(CeilDiv(b.cols(), slabs), kUnit), kFewest, kMost);
}

int64_t ChunkElements(int64_t size, const scheduler::Machine& machine) {
  // Enough to hide a task's cost behind its memory traffic.
  if (machine.accelerators == 0) return 1 << 17;
  // A GPU reads the least of these in the time of a launch. With a few chunks in flight, one's
  // launch or upload is hidden behind the others' kernels.
  constexpr uint64_t kChunks = 4;
  return std::clamp<int64_t>(std::bit_ceil(size / kChunks), 1 << 20, 1 << 25);
}

}  // namespace hetd::dense
