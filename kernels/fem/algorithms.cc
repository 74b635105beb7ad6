#include "kernels/fem/algorithms.h"

#include <algorithm>
#include <limits>
#include <utility>

#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "kernels/backends/cpu/backend.h"
#include "kernels/fem/variants.h"
#include "scheduler/placement/machine.h"

namespace hetd::fem {
namespace {

using scheduler::Call;
using scheduler::ElementType;
using scheduler::Kernel;
using scheduler::Machine;
using scheduler::Tile;
using Address = absl::StatusOr<std::byte*>;
using enum scheduler::Access;

// From this many cells on, a request is worth tuning for.
constexpr int64_t kLarge = 500'000;
// A device with several batches in flight copies one while it computes another.
constexpr int64_t kBatchesForEachDevice = 16, kMinBatch = 2048, kMaxBatch = 1 << 17;

double Flops(const Call& call) {
  const auto nodes = static_cast<double>(call.tile(kLoads).rows());
  return static_cast<double>(call.tile(kLoads).cols()) * nodes * (250 + nodes * (50 + 7 * nodes));
}

absl::Status Check(Call& call) {
  const int64_t nodes = call.tile(kCells).rows(), cells = call.tile(kCells).cols();
  const int64_t sets = call.tile(kTable).cols(), points = call.tile(kPoints).cols();
  const ElementType type =
      IsReal(call.tile(kPoints).type()) ? call.tile(kPoints).type() : ElementType::kF64;
  if (nodes != 4 && nodes != 6 && nodes != 8) {
    return absl::InvalidArgumentError(absl::StrCat("a cell has 4, 6 or 8 nodes, not ", nodes));
  }
  if (std::max({3 * points, sets, cells}) > std::numeric_limits<int32_t>::max()) {
    return absl::InvalidArgumentError("there may be at most 2^31 - 1 coordinates, cells or sets");
  }
  const bool has_sets = call.operands.size() > kSets;
  if (has_sets) HETD_RETURN_IF_ERROR(CheckCompact(call, kSets, ElementType::kI32, 1, cells));
  HETD_RETURN_IF_ERROR(
      CheckCompact(call, kTable, type, kCoefficients, has_sets || sets == 1 ? sets : cells));
  HETD_RETURN_IF_ERROR(CheckCompact(call, kPoints, type, 3, points));
  HETD_RETURN_IF_ERROR(CheckCompact(call, kCells, ElementType::kI32, nodes, cells));
  HETD_RETURN_IF_ERROR(CheckCompact(call, kMatrices, type, nodes * nodes, cells));
  HETD_RETURN_IF_ERROR(CheckCompact(call, kLoads, type, nodes, cells));
  return CheckCompact(call, kVolumes, type, 1, cells);
}

Call Batch(const Call& request, int64_t first, int64_t count) {
  static const auto& kernel = *new Kernel{
      .name = "integrate_batch",
      .uses_team = true,
      .flops = Flops,
      .variants = {{cpu::kBackendName, IntegrateBatch}, {Kernel::kPortable, IntegrateBatch}}};
  const bool is_large = request.tile(kCells).cols() >= kLarge;
  Call call{&kernel, request.operands, {scheduler::Scalar::Integer(is_large ? 1 : 0)}};
  const bool shares_table = call.operands.size() > kSets || call.tile(kTable).cols() == 1;
  for (size_t at = 0; at < call.operands.size(); ++at) {
    if (at == kPoints || (at == kTable && shares_table)) continue;
    call.operands[at].tile = call.tile(at).Cols(first, count);
  }
  return call;
}

// Only the host has a use for the results, so they start home at once.
Call BringHome(const Call& batch) {
  Call call{.action = std::make_unique<scheduler::HostAction>()};
  for (const TileAt at : {kMatrices, kLoads, kVolumes})
    call.operands.push_back({batch.tile(at), kRead});
  return call;
}

template <typename Real>
absl::Status JudgeVolumes(const std::byte* address, int64_t cells) {
  const auto* const volumes = reinterpret_cast<const Real*>(address);
  const Real* const bad =
      std::find_if(volumes, volumes + cells, [](Real volume) { return !(volume > 0); });
  if (bad == volumes + cells) return absl::OkStatus();
  return absl::InvalidArgumentError(absl::StrCat(
      "cell ", bad - volumes, *bad < 0 ? " has an index out of range" : " is tangled or flat"));
}

scheduler::TaskStream Batches(Call request, Machine machine) {
  const int64_t cells = request.tile(kCells).cols();
  // The CPU's workers share one task.
  const int64_t batches = kBatchesForEachDevice * (machine.accelerators + 1);
  const int64_t size =
      machine.accelerators == 0
          ? cells
          : std::clamp(cells / batches / kMinBatch * kMinBatch, kMinBatch, kMaxBatch);
  for (int64_t first = 0; first < cells; first += size) {
    Call batch = Batch(request, first, std::min(size, cells - first));
    Call home = BringHome(batch);
    co_yield std::move(batch);
    if (machine.accelerators > 0) co_yield std::move(home);
  }

  absl::Status verdict;
  const Tile volumes = request.tile(kVolumes);
  Call judge = Inspect(volumes, [&](const Address& address) {
    const auto of_type =
        volumes.type() == ElementType::kF32 ? JudgeVolumes<float> : JudgeVolumes<double>;
    if (address.ok()) verdict = of_type(*address, cells);
  });
  co_yield std::move(judge);
  if (verdict.ok()) co_return;
  co_yield Fail(request.tile(kMatrices), verdict);
  co_yield Fail(request.tile(kLoads), verdict);
}

const Kernel* Declare(const char* name, bool has_sets) {
  auto* const kernel =
      new Kernel{.name = name,
                 .tiles = {{"matrices", kWrite},
                           {"loads", kWrite},
                           {"volumes", kWrite},
                           {"points", kRead},
                           {"cells", kRead},
                           {"coefficients", kRead}},
                 .check = Check,
                 .flops = Flops,
                 .expand = [](const Call& call, const Machine& machine) {
                   return Batches({call.kernel, call.operands, call.scalars}, machine);
                 }};
  if (has_sets) kernel->tiles.push_back({"sets", kRead});
  return kernel;
}

}  // namespace

std::vector<const Kernel*> Algorithms() {
  static const auto& kernels =
      *new std::vector{Declare("integrate", false), Declare("integrate_by_set", true)};
  return kernels;
}

}  // namespace hetd::fem
