#include "kernels/sparse/multigrid/product.h"

#include <vector>

#include "kernels/backends/cpu/backend.h"
#include "scheduler/memory/coherence.h"
#include "scheduler/operation/kernel.h"

namespace hetd::sparse::multigrid {

using scheduler::Call;
using scheduler::Kernel;
using scheduler::Scalar;
using scheduler::Tile;

Call Product::Task() const {
  constexpr auto kOnHost = [](const scheduler::Launch& launch) {
    return MultiplyOnHost(launch.tiles, launch.scalars, *launch.team);
  };
  static const auto& kernel = *new Kernel{
      .name = "multigrid_product",
      .uses_team = true,
      .flops = [](const Call& call) { return 2.0 * call.tile(kValuesAt).rect.size(); },
      .variants = {{cpu::kBackendName, kOnHost}, {Kernel::kPortable, MultiplyOnDevice}}};
  Call call{.kernel = &kernel,
            .scalars = {Scalar::Integer(m->height), Scalar::Integer(m->width), Scalar::Real(alpha),
                        Scalar::Real(beta), Scalar::Real(gamma), Scalar::Real(scale)}};
  call.operands = {{out, scheduler::Access::kWrite},
                   {Tile::Of(*m->slices)},
                   {Tile::Of(*m->offsets)},
                   {Tile::Of(*m->values)},
                   {in}};
  if (u) call.operands.push_back({*u});
  if (v) call.operands.push_back({*v});
  return call;
}

absl::Status Product::RunNow(scheduler::Team& team) const {
  const Call call = Task();
  std::vector<scheduler::PlacedTile> tiles;
  tiles.reserve(call.operands.size());
  for (const scheduler::Operand& operand : call.operands)
    tiles.push_back(scheduler::Coherence::PlaceOnHost(operand.tile));
  return MultiplyOnHost(tiles, call.scalars, team);
}

}  // namespace hetd::sparse::multigrid
