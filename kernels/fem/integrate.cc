#include "kernels/fem/integrate.h"

#include <algorithm>
#include <limits>
#include <memory>
#include <utility>

#include "absl/strings/str_cat.h"
#include "base/fem/checks.h"
#include "kernels/fem/declared.h"
#include "kernels/fem/integration/variants.h"
#include "kernels/prepared/host_steps.h"

namespace hetd::fem {
namespace {

using scheduler::Call;
using scheduler::Machine;
using scheduler::TaskStream;
using scheduler::Tile;
using enum scheduler::Access;

// From this many cells on, a request is worth tuning for.
constexpr int64_t kLarge = 500'000;
// A device with several batches in flight copies one while it computes another.
constexpr int64_t kBatchesForEachDevice = 16, kMinBatch = 2048, kMaxBatch = 1 << 17;

// `shapes` is null for a kind of cell that has an unrolled kernel.
Call Batch(const CellTiles& all, scheduler::Buffer* shapes, int64_t first, int64_t count,
           bool is_large) {
  const auto part = [&](const Tile& tile) { return tile.Cols(first, count); };
  const bool shares_table = all.sets || all.coefficients.cols() == 1;
  const Tile table = shares_table ? all.coefficients : part(all.coefficients);
  const auto sets = all.sets ? std::optional(part(*all.sets)) : std::nullopt;
  if (shapes == nullptr) {
    return IntegrateBatch(part(all.matrices), part(all.loads), part(all.volumes), all.points,
                          part(all.cells), table, sets, is_large);
  }
  return IntegrateTabulatedBatch(part(all.matrices), part(all.loads), part(all.volumes), all.points,
                                 part(all.cells), table, Tile::Of(*shapes), sets,
                                 all.element->dimension, is_large);
}

std::shared_ptr<scheduler::Buffer> ShapesOf(const Element& element, scheduler::ElementType type) {
  if (IsUnrolled(element)) return nullptr;
  auto buffer = scheduler::Buffer::Scratch("shapes", type, ShapeRows(element.nodes),
                                           std::ssize(element.samples));
  WriteShapes(element, type, buffer->At(Tile::Of(*buffer).rect));
  return buffer;
}

// Only the host has a use for the results, so they start home at once.
Call BringHome(const Call& batch) {
  Call call{.action = std::make_unique<scheduler::HostAction>()};
  for (const TileAt at : {kMatrices, kLoads, kVolumes})
    call.operands.push_back({batch.tile(at), kRead});
  return call;
}

template <typename Real>
std::optional<BadCell> FindBadCellIn(absl::Span<const Real> volumes) {
  const Real* const bad = std::ranges::find_if(volumes, [](Real volume) { return !(volume > 0); });
  if (bad == volumes.end()) return std::nullopt;
  return BadCell{bad - volumes.begin(), *bad < 0};
}

// A bad cell fails the matrices and the loads. The volumes stay, to show which it is.
TaskStream IntegrateAndJudge(CellTiles tiles, Machine machine) {
  co_yield scheduler::Group(IntegrateInBatches(tiles, tiles.cells.cols(), machine));
  std::optional<BadCell> bad;
  Call judge = Inspect(tiles.volumes, [&](const absl::StatusOr<std::byte*>& address) {
    if (address.ok()) bad = FindBadCell(tiles.volumes);
  });
  co_yield std::move(judge);
  if (!bad) co_return;
  const absl::Status verdict = absl::InvalidArgumentError(
      absl::StrCat("cell ", bad->index,
                   bad->has_stray_index ? " has an index out of range" : " is tangled or flat"));
  co_yield Fail(tiles.matrices, verdict);
  co_yield Fail(tiles.loads, verdict);
}

}  // namespace

absl::Status CheckCounts(int64_t coordinates, int64_t cells_or_sets) {
  if (std::max(coordinates, cells_or_sets) <= std::numeric_limits<int32_t>::max())
    return absl::OkStatus();
  return absl::InvalidArgumentError("there may be at most 2^31 - 1 coordinates, cells or sets");
}

absl::Status CheckCells(int64_t dimension, int64_t nodes, int64_t points, int64_t cells_or_sets) {
  if (Element::Find(dimension, nodes) != nullptr) return CheckCounts(3 * points, cells_or_sets);
  if (nodes >= 100)
    return absl::InvalidArgumentError(absl::StrCat("no cell has ", nodes, " nodes"));
  return CheckCellType(nodes + (dimension == 2 ? 100 : 0)).status();
}

TaskStream IntegrateInBatches(CellTiles tiles, int64_t request_cells, Machine machine) {
  const int64_t cells = tiles.cells.cols();
  // The CPU's workers share one task.
  const int64_t batches = kBatchesForEachDevice * (machine.accelerators + 1);
  const int64_t size =
      machine.accelerators == 0
          ? cells
          : std::clamp(request_cells / batches / kMinBatch * kMinBatch, kMinBatch, kMaxBatch);
  const auto shapes = ShapesOf(*tiles.element, tiles.loads.type());
  for (int64_t first = 0; first < cells; first += size) {
    Call batch =
        Batch(tiles, shapes.get(), first, std::min(size, cells - first), request_cells >= kLarge);
    Call home = BringHome(batch);
    co_yield std::move(batch);
    if (machine.accelerators > 0) co_yield std::move(home);
  }
}

std::optional<BadCell> FindBadCell(const Tile& volumes) {
  return volumes.type() == scheduler::ElementType::kF32
             ? FindBadCellIn(prepared::ElementsOf<const float>(volumes))
             : FindBadCellIn(prepared::ElementsOf<const double>(volumes));
}

absl::Status Run(const IntegrateBatchArgs& args, const scheduler::Launch& launch) {
  return IntegrateTuned(launch, *Element::Find(3, launch.tiles[kCells].rows), args.is_large);
}

absl::Status Run(const IntegrateTabulatedBatchArgs& args, const scheduler::Launch& launch) {
  return IntegrateTuned(launch, *Element::Find(args.dimension, launch.tiles[kCells].rows),
                        args.is_large);
}

TaskStream Expand(IntegrateArgs args, Machine machine) {
  return IntegrateAndJudge({Element::Find(args.dimension, args.cells.rows()), args.matrices,
                            args.loads, args.volumes, args.points, args.cells, args.coefficients},
                           machine);
}

TaskStream Expand(IntegrateBySetArgs args, Machine machine) {
  return IntegrateAndJudge(
      {Element::Find(args.dimension, args.cells.rows()), args.matrices, args.loads, args.volumes,
       args.points, args.cells, args.coefficients, args.sets},
      machine);
}

}  // namespace hetd::fem
