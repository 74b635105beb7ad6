#include "kernels/dense/panel_task.h"

#include <algorithm>
#include <array>

#include "absl/container/inlined_vector.h"
#include "base/status_macros.h"
#include "kernels/dense/counts.h"
#include "scheduler/operation/gang.h"
#include "scheduler/operation/launch.h"

namespace hetd::dense {
namespace {

using scheduler::Kernel;
using scheduler::Launch;
using scheduler::Scalar;
using scheduler::Work;

// The update, the factorisation and the packing.
constexpr int kParts = 3;

// Its tiles are those of its parts in order, and so are its scalars, after a header: the cores, and
// each part's count of tiles and of scalars. A part that is left out has no tiles.
struct PanelKernel : Kernel {
  std::array<const Kernel*, kParts> parts;
};

struct Part {
  template <typename List>
  auto TilesIn(const List& tiles) const {
    return absl::MakeConstSpan(tiles).subspan(first_tile, tile_count);
  }

  const Kernel* kernel;
  size_t first_tile;
  size_t tile_count;
  absl::Span<const Scalar> scalars;
};

absl::InlinedVector<Part, kParts> PartsOf(const Kernel& kernel, absl::Span<const Scalar> scalars) {
  absl::InlinedVector<Part, kParts> parts;
  size_t tile = 0, scalar = 1 + 2 * kParts;
  for (int i = 0; i < kParts; ++i) {
    const size_t tile_count = scalars[1 + 2 * i].integer();
    const size_t scalar_count = scalars[2 + 2 * i].integer();
    if (tile_count == 0) continue;
    parts.push_back({static_cast<const PanelKernel&>(kernel).parts[i], tile, tile_count,
                     scalars.subspan(scalar, scalar_count)});
    tile += tile_count;
    scalar += scalar_count;
  }
  return parts;
}

Call CallOf(const Part& part, const Call& whole) {
  const auto operands = part.TilesIn(whole.operands);
  return {.kernel = part.kernel,
          .operands = {operands.begin(), operands.end()},
          .scalars = {part.scalars.begin(), part.scalars.end()}};
}

double Flops(const Call& call) {
  double flops = 0;
  for (const Part& part : PartsOf(*call.kernel, call.scalars)) {
    flops += part.kernel->flops(CallOf(part, call));
  }
  return flops;
}

// The first part brings the panel from memory. The others find it in the cores' caches, if it fits.
void Refine(const Call& call, Work& work) {
  const auto cores = static_cast<int>(call.scalars[0].integer());
  work.on_cores = {.cores = cores};
  for (const Part& part : PartsOf(*call.kernel, call.scalars)) {
    scheduler::CoreWork counts = *WorkOf(CallOf(part, call)).on_cores;
    const auto bytes = static_cast<double>(call.tile(part.first_tile).bytes());
    if (part.first_tile > 0 && bytes <= cores * counts::kCacheBytes) {
      counts.streamed_bytes = 0;
      counts.moved_bytes = std::max(counts.moved_bytes - bytes, 0.0);
    }
    *work.on_cores += counts;
  }
}

absl::Status RunParts(const Launch& launch) {
  const auto cores = static_cast<int>(launch.scalars[0].integer());
  return scheduler::Gang::Run(*launch.team, cores, [&](scheduler::Gang& gang) {
    for (const Part& part : PartsOf(*launch.kernel, launch.scalars)) {
      Launch own = launch;
      own.tiles = part.TilesIn(launch.tiles);
      own.scalars = part.scalars;
      own.kernel = part.kernel;
      own.team = &gang;
      HETD_RETURN_IF_ERROR(VariantFor(*part.kernel, launch.device.info())(own));
    }
    return absl::OkStatus();
  });
}

PanelKernel DefinePanel(const Kernel& update, const Kernel& factor) {
  return {{.name = factor.name,
           .version = "gang",
           .flops = Flops,
           .refine = Refine,
           .variants = declared::OnHost(RunParts)},
          {&update, &factor, &PackKernel()}};
}

const PanelKernel& KernelFor(const Kernel* factor) {
  static const auto* const kKernels = new std::array{
      DefinePanel(LuUpdateKernel(), GetrfPanelKernel()), DefinePanel(GemmtKernel(), PotrfKernel()),
      DefinePanel(LarfbKernel(), GeqrfKernel())};
  return *std::ranges::find(*kKernels, factor, [](const PanelKernel& k) { return k.parts[1]; });
}

}  // namespace

Call PanelTask(const PanelCalls& calls, int cores) {
  const Call none;
  const std::array<const Call*, kParts> parts = {calls.update ? &*calls.update : &none,
                                                 &calls.factor, calls.pack ? &*calls.pack : &none};
  Call task{.kernel = &KernelFor(calls.factor.kernel), .scalars = {Scalar::Integer(cores)}};
  for (const Call* part : parts) {
    task.scalars.push_back(Scalar::Integer(std::ssize(part->operands)));
    task.scalars.push_back(Scalar::Integer(std::ssize(part->scalars)));
  }
  for (const Call* part : parts) {
    task.operands.insert(task.operands.end(), part->operands.begin(), part->operands.end());
    task.scalars.insert(task.scalars.end(), part->scalars.begin(), part->scalars.end());
  }
  return task;
}

}  // namespace hetd::dense
