#include "kernels/dense/tiling.h"

#include <bit>
#include <cmath>

namespace hetd::dense {
namespace {

// A multiple of the register blocks of common GEMM kernels.
constexpr int64_t kGranule = 64;

int64_t Round(double edge, int64_t least, int64_t most) {
  return std::clamp<int64_t>(std::llround(edge / kGranule) * kGranule, least, most);
}

}  // namespace

int64_t FactorizationTile(int64_t n, const scheduler::Machine& machine) {
  const auto order = static_cast<double>(n);
  // An accelerator needs a large tile to fill it and to hide its launches.
  if (machine.accelerators > 0) return Round(order / 16, 128, 1024);
  // Wider panels make GEMM more efficient, and leave more of the work to the panel's single core.
  return Round(std::min(4 * std::sqrt(order), order / (2 * machine.cores)), 64, 384);
}

int64_t ChunkElements(int64_t size, const scheduler::Machine& machine) {
  // Enough to hide a task's cost behind its memory traffic.
  if (machine.accelerators == 0) return 1 << 17;
  // A GPU reads the least of these in the time of a launch. With a few chunks in flight, one's
  // launch or upload is hidden behind the others' kernels.
  constexpr uint64_t kChunks = 4;
  return std::clamp<int64_t>(std::bit_ceil(size / kChunks), 1 << 20, 1 << 25);
}

int64_t ProductTile(int64_t rows, int64_t cols, const scheduler::Machine& machine) {
  // Each block packs its operands again, so blocks are as large as still balances the load.
  constexpr int kBlocksEach = 4;
  const double blocks = kBlocksEach * std::max(machine.cores + 2 * machine.accelerators, 1);
  const double area = static_cast<double>(rows) * static_cast<double>(cols);
  return Round(std::sqrt(area / blocks), 192, 4096);
}

}  // namespace hetd::dense
