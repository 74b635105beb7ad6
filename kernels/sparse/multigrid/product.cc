#include "kernels/sparse/multigrid/product.h"

#include <algorithm>
#include <vector>

#include "base/status_macros.h"
#include "kernels/backends/cpu/backend.h"
#include "scheduler/memory/coherence.h"
#include "scheduler/operation/kernel.h"

namespace hetd::sparse::multigrid {
namespace {

using scheduler::Access;
using scheduler::Call;
using scheduler::Kernel;
using scheduler::Launch;
using scheduler::Scalar;
using scheduler::Tile;

// A product's scalars. The first are the places of its tiles among the operands, or −1.
enum ScalarAt : uint8_t {
  kSlicesAt,
  kOffsetsAt,
  kValuesAt,
  kInAt,
  kUAt,
  kVAt,
  kOutAt,
  kHeightAt,
  kWidthAt,
  kReachAt,
  kAlphaAt,
  kBetaAt,
  kGammaAt,
  kScaleAt,
  kScalarsInProduct
};

// Appends the place of a tile, which becomes an operand if it is none yet.
void AddTile(const std::optional<Tile>& tile, Access access, Call& call) {
  if (!tile) {
    call.scalars.push_back(Scalar::Integer(-1));
    return;
  }
  auto* known = std::ranges::find_if(call.operands, [&](const scheduler::Operand& operand) {
    return operand.tile.buffer == tile->buffer && operand.tile.rect == tile->rect;
  });
  if (known == call.operands.end()) {
    known = call.operands.insert(known, {*tile, access});
  } else if (known->access == Access::kRead && Writes(access)) {
    known->access = Access::kReadWrite;
  }
  call.scalars.push_back(Scalar::Integer(known - call.operands.begin()));
}

double FlopsOf(const Call& call) {
  double flops = 0;
  for (size_t first = 0; first < call.scalars.size(); first += kScalarsInProduct)
    flops += 2.0 * call.tile(call.scalars[first + kValuesAt].integer()).rect.size();
  return flops;
}

absl::Status RunOnHost(const Launch& launch) {
  return MultiplyOnHost(ChainOf(launch.tiles, launch.scalars), *launch.team);
}

absl::Status RunOnDevice(const Launch& launch) {
  for (const PlacedProduct& product : ChainOf(launch.tiles, launch.scalars))
    HETD_RETURN_IF_ERROR(MultiplyOnDevice(product, launch));
  return absl::OkStatus();
}

}  // namespace

Call TaskOf(const Chain& chain) {
  static const auto& kernel =
      *new Kernel{.name = "multigrid_products",
                  .uses_team = true,
                  .flops = FlopsOf,
                  .variants = {{cpu::kBackendName, RunOnHost}, {Kernel::kPortable, RunOnDevice}}};
  Call call{.kernel = &kernel};
  call.scalars.reserve(chain.size() * kScalarsInProduct);
  for (const auto& [m, in, out, alpha, u, beta, v, gamma, scale] : chain) {
    for (const auto* buffer : {&m->slices, &m->offsets, &m->values})
      AddTile(Tile::Of(**buffer), Access::kRead, call);
    for (const auto& vector : {std::optional(in), u, v}) AddTile(vector, Access::kRead, call);
    AddTile(out, Access::kWrite, call);
    for (const int64_t size : {int64_t{m->height}, int64_t{m->width}, m->reach})
      call.scalars.push_back(Scalar::Integer(size));
    for (const double factor : {alpha, beta, gamma, scale})
      call.scalars.push_back(Scalar::Real(factor));
  }
  return call;
}

PlacedChain ChainOf(absl::Span<const scheduler::PlacedTile> tiles,
                    absl::Span<const Scalar> scalars) {
  PlacedChain chain;
  for (; !scalars.empty(); scalars.remove_prefix(kScalarsInProduct)) {
    const auto tile = [&](ScalarAt at) {
      return scalars[at].integer() < 0 ? nullptr : &tiles[scalars[at].integer()];
    };
    chain.push_back({tile(kOutAt), tile(kSlicesAt), tile(kOffsetsAt), tile(kValuesAt), tile(kInAt),
                     tile(kUAt), tile(kVAt), static_cast<int>(scalars[kHeightAt].integer()),
                     static_cast<int>(scalars[kWidthAt].integer()), scalars[kReachAt].integer(),
                     scalars[kAlphaAt].real(), scalars[kBetaAt].real(), scalars[kGammaAt].real(),
                     scalars[kScaleAt].real()});
  }
  return chain;
}

absl::Status RunNow(const Chain& chain, scheduler::Team& team) {
  const Call call = TaskOf(chain);
  std::vector<scheduler::PlacedTile> tiles;
  tiles.reserve(call.operands.size());
  for (const scheduler::Operand& operand : call.operands)
    tiles.push_back(scheduler::Coherence::PlaceOnHost(operand.tile));
  return MultiplyOnHost(ChainOf(tiles, call.scalars), team);
}

}  // namespace hetd::sparse::multigrid
