// A pass on an accelerator: a launch for each stage, with a work-item for each cell or link.
#include <algorithm>
#include <array>
#include <cstring>
#include <type_traits>
#include <vector>

#include "absl/strings/str_cat.h"
#include "base/rounding.h"
#include "base/status_macros.h"
#include "kernels/backends/real_prelude.h"
#include "kernels/lbm/pass.h"

namespace hetd::lbm {
namespace {

using scheduler::ElementType;
using scheduler::Launch;
using scheduler::PlacedTile;
using Arguments = std::vector<scheduler::LaunchArgument>;

constexpr int64_t kGroupSize = 128;
constexpr int64_t kMaxLayers = 65535;  // In one launch: CUDA's limit on the second axis.

constexpr char kMoments[] =
#include "moments.cl.inc"
    ;
constexpr char kCollide[] =
#include "collide.cl.inc"
    ;
constexpr char kWorkItems[] =
#include "work_items.cl.inc"
    ;
constexpr char kLinks[] =
#include "links.cl.inc"
    ;
constexpr char kStepKernels[] =
#include "step_kernels.cl.inc"
    ;
// Where cells lie, and how work-items find them.
constexpr const char* kBox[] = {
#include "box.cl.inc"
    ,
#include "box_kernels.cl.inc"
};
constexpr const char* kSparse[] = {
#include "sparse.cl.inc"
    ,
#include "sparse_kernels.cl.inc"
};

absl::StatusOr<scheduler::Program*> Load(const Launch& launch, const Pass& pass) {
  static const auto& sources = *[] {
    auto* const all = new std::array<std::string, 16>;
    for (int kind = 0; kind < std::ssize(*all); ++kind) {
      (*all)[kind] = DeviceSource((kind & 2) != 0 ? ElementType::kF64 : ElementType::kF32,
                                  (kind & 1) != 0 ? 19 : 9, (kind & 4) != 0, (kind & 8) != 0);
    }
    return all;
  }();
  const Shape& shape = pass.shape;
  const int kind = (shape.directions == 19 ? 1 : 0) + (shape.type == ElementType::kF64 ? 2 : 0) +
                   (shape.is_sparse ? 4 : 0) + (pass.has_local_rates ? 8 : 0);
  return launch.device.Load(absl::StrCat("lbm.", kind), sources[kind]);
}

// The offset that the first column of the tile's buffer would have.
int64_t OffsetOfOrigin(const PlacedTile& tile) {
  return tile.offset - tile.origin_col * tile.stride;
}

template <typename Real>
class Launcher {
 public:
  Launcher(const Launch& launch, const Pass& pass, scheduler::Program& program)
      : launch_(launch), pass_(pass), parts_(PartsOf(pass, launch)), program_(program) {}

  absl::Status TakeSteps() const {
    const int64_t layers = std::ssize(parts_) * parts_[0].layers();
    const Region region = pass_.kind == Pass::Kind::kBody   ? Region::Body({0, layers})
                          : pass_.kind == Pass::Kind::kSeam ? Region::Seam(layers / 2, layers)
                                                            : Region::Whole(layers);
    // A ring needs no seam here, so all its steps are one pass.
    for (int64_t number = 0; number <= Stage::CountFor(pass_.steps()); ++number)
      HETD_RETURN_IF_ERROR(TakeStage(Stage::Of(number, 0, pass_.steps()), region.At(number)));
    return CheckStabilityLater();
  }

  absl::Status Measure() const {
    const PlacedTile& fields = launch_.tiles[0];
    return ForEachRun({0, parts_[0].layers()}, [&](const Part&, Range run, Arguments& arguments) {
      const int64_t offset = pass_.shape.is_sparse ? OffsetOfOrigin(fields)
                                                   : fields.offset + run.first * fields.stride;
      arguments.insert(arguments.end(), {fluid().memory, fluid().offset, Datum(0), fields.memory,
                                         offset, fields.stride});
      return Start("measure", items_in_layer(), run.size(), arguments);
    });
  }

 private:
  Real Datum(int64_t step) const { return pass_.DatumBefore(step); }
  Real Offset(int64_t step) const { return pass_.OffsetBefore(step); }
  const PlacedTile& fluid() const { return launch_.tiles[1]; }
  int64_t items_in_layer() const {
    return pass_.shape.is_sparse ? kChunk * pass_.limits.chunks : pass_.shape.flags_in_layer();
  }

  absl::Status TakeStage(const Stage& stage, Range layers) const {
    if (stage.kind == Stage::Kind::kSwap)
      return OnLayers("swap_pairs", items_in_layer(), layers, {});
    if (stage.collides()) {
      const int64_t step = stage.step;
      const PlacedTile& report = launch_.tiles[0];
      HETD_RETURN_IF_ERROR(
          OnLinks("finish_reflection", layers, {stage.also_blocked(), Datum(step), Offset(step)}));
      HETD_RETURN_IF_ERROR(Interpolate(stage, layers, /*is_far=*/false));
      HETD_RETURN_IF_ERROR(
          OnLayers(stage.is_local() ? "local_step" : "streaming_step", items_in_layer(), layers,
                   {fluid().memory, fluid().offset, Datum(step), Datum(step) - Datum(step + 1),
                    report.memory, report.offset, static_cast<int32_t>(step + 1)}));
    }
    const int64_t next = stage.reflects_for;
    if (next == Stage::kNone) return absl::OkStatus();
    const auto inflow_factor = static_cast<Real>(pass_.inflow_factors[next]);
    HETD_RETURN_IF_ERROR(OnLinks("start_reflection", layers,
                                 {stage.also_blocked(), inflow_factor, Datum(next), Offset(next)}));
    return Interpolate(stage, layers, /*is_far=*/true);
  }

  absl::Status Interpolate(const Stage& stage, Range layers, bool is_far) const {
    if (!pass_.limits.has_walls) return absl::OkStatus();
    return OnLayers("interpolate", kGroupSize, layers,
                    {int32_t{stage.is_local()}, int32_t{is_far}});
  }

  // What box_kernels.cl calls LAYERS, for some layers of a part.
  Arguments LayersOfBox(size_t index, Range run) const {
    const Part& part = parts_[index];
    const int64_t each = part.layers(), layers = std::ssize(parts_) * each;
    Arguments arguments;
    for (const int64_t own : {run.first, run.first - 1, run.end}) {
      const int64_t layer = (static_cast<int64_t>(index) * each + own + layers) % layers;
      const PlacedTile& tile = *parts_[layer / each].populations;
      arguments.insert(arguments.end(), {tile.memory, tile.offset + layer % each * tile.stride});
    }
    const Shape& shape = pass_.shape;
    arguments.insert(
        arguments.end(),
        {part.flags->memory, part.flags->offset + run.first * part.flags->stride, run.size(),
         part.first_layer() + run.first, part.populations->stride, part.flags->stride, pass_.layers,
         static_cast<int32_t>(shape.rows), static_cast<int32_t>(shape.width),
         static_cast<int32_t>(shape.pitch()), shape.slips});
    return arguments;
  }

  // The same for sparse_kernels.cl. On a ring of one or two parts, the other lies on both sides.
  Arguments LayersOfSparse(size_t index, Range run) const {
    const Part& part = parts_[index];
    const PlacedTile& other = *parts_[parts_.size() - 1 - index].populations;
    return {part.populations->memory,
            OffsetOfOrigin(*part.populations),
            other.memory,
            other.offset + other.cols * other.stride,
            other.memory,
            other.offset,
            part.flags->memory,
            OffsetOfOrigin(*part.flags),
            run.size(),
            part.first_layer() + run.first,
            part.directory->memory,
            part.directory->offset,
            run.first,
            part.layers(),
            int32_t{pass_.axes.layer}};
  }

  // Cuts `layers` into runs that lie in one part and fit one launch. For each it calls
  // visit(part, the run's layers within the part, the arguments that begin every entry).
  template <typename Visit>
  absl::Status ForEachRun(Range layers, const Visit& visit) const {
    const int64_t each = parts_[0].layers();
    for (int64_t first = layers.first, end = 0; first < layers.end; first = end) {
      const int64_t index = first / each, own = first % each;
      end = std::min({layers.end, first - own + each, first + kMaxLayers});
      const Range run = {own, own + end - first};
      Arguments arguments =
          pass_.shape.is_sparse ? LayersOfSparse(index, run) : LayersOfBox(index, run);
      HETD_RETURN_IF_ERROR(visit(parts_[index], run, arguments));
    }
    return absl::OkStatus();
  }

  absl::Status Start(const char* entry, int64_t items, int64_t layers,
                     const Arguments& arguments) const {
    const int64_t groups = CeilDiv(items, kGroupSize);
    return launch_.queue.Launch(program_, entry, {{groups, layers, 1}, {kGroupSize, 1, 1}},
                                arguments);
  }

  absl::Status OnLayers(const char* entry, int64_t items, Range layers,
                        const Arguments& more) const {
    return ForEachRun(layers, [&](const Part&, Range run, Arguments& arguments) {
      arguments.insert(arguments.end(), more.begin(), more.end());
      return Start(entry, items, run.size(), arguments);
    });
  }

  absl::Status OnLinks(const char* entry, Range layers, const Arguments& more) const {
    return ForEachRun(layers, [&](const Part& part, Range, Arguments& arguments) {
      if (part.links == nullptr) return absl::OkStatus();
      arguments.insert(arguments.end(),
                       {part.links->memory, part.links->offset, part.values->memory,
                        part.values->offset, part.links->cols, fluid().memory, fluid().offset});
      arguments.insert(arguments.end(), more.begin(), more.end());
      return Start(entry, part.links->cols, 1, arguments);
    });
  }

  absl::Status CheckStabilityLater() const {
    const PlacedTile& tile = launch_.tiles[0];
    using Reals = std::array<Real, Instability::kReals>;
    return launch_.epilogue->CheckLater(
        *tile.memory, tile.offset * sizeof(Real), sizeof(Reals),
        [pass = pass_](const std::byte* bytes) {
          Reals report;
          std::memcpy(report.data(), bytes, sizeof report);
          const auto whole = [&](int i) { return static_cast<int64_t>(report[i]); };
          return pass.StatusOf({whole(0), report[1], report[2], {whole(3), whole(4), whole(5)}});
        });
  }

  const Launch& launch_;
  const Pass& pass_;
  const Parts parts_;
  scheduler::Program& program_;
};

template <typename Work>
absl::Status WithLauncher(const Launch& launch, Work work) {
  const Pass pass = Pass::Of(launch.tiles[0].type, launch.scalars);
  HETD_ASSIGN_OR_RETURN(scheduler::Program* const program, Load(launch, pass));
  return pass.shape.type == ElementType::kF32 ? work(Launcher<float>(launch, pass, *program))
                                              : work(Launcher<double>(launch, pass, *program));
}

}  // namespace

#define HETD_LBM_NAMED(name, value) {#name, value},
#define HETD_LBM_SAME(name) {#name, name}

std::string DeviceSource(ElementType type, int directions, bool is_sparse, bool has_local_rates) {
  const std::string prelude = backends::RealPrelude(
      type, {
                HETD_LBM_CONSTANTS(HETD_LBM_NAMED, directions){"kHasLocalRates", has_local_rates},
                {"kChunkInts", ChunkInts(directions)},
                HETD_LBM_SAME(kGroupSize),
                HETD_LBM_SAME(kSolid),
                HETD_LBM_SAME(kInlet),
                HETD_LBM_SAME(kOutlet),
                HETD_LBM_SAME(kDistance),
                HETD_LBM_SAME(kAmount),
                HETD_LBM_SAME(kOutgoing),
                HETD_LBM_SAME(kIncoming),
                HETD_LBM_SAME(kLinkValues),
                HETD_LBM_SAME(kKindShift),
                HETD_LBM_SAME(kKeepsShear),
                HETD_LBM_SAME(kStabilisesBackflow),
                HETD_LBM_SAME(kHoldsPressure),
                HETD_LBM_SAME(kLinkInts),
                HETD_LBM_SAME(kEvenRate),
                HETD_LBM_SAME(kOddRate),
                HETD_LBM_SAME(kForce),
                HETD_LBM_SAME(kViscousTime),
                HETD_LBM_SAME(kMagic),
                HETD_LBM_SAME(kSubgrid),
                HETD_LBM_SAME(kCurveScale),
                HETD_LBM_SAME(kCurve),
                HETD_LBM_SAME(kCurveTerms),
                HETD_LBM_SAME(kChunk),
                HETD_LBM_SAME(kChunkFirst),
                HETD_LBM_SAME(kChunkCells),
                HETD_LBM_SAME(kChunkAlong),
                HETD_LBM_SAME(kChunkRow),
                HETD_LBM_SAME(kChunkSources),
                HETD_LBM_SAME(kWallSlot),
                HETD_LBM_SAME(kWallLocalSource),
                HETD_LBM_SAME(kWallSource),
                HETD_LBM_SAME(kWallWeight),
                HETD_LBM_SAME(kWallInts),
                HETD_LBM_SAME(kWholeWeight),
                HETD_LBM_SAME(kStart),
                HETD_LBM_SAME(kPitch),
                HETD_LBM_SAME(kFirstCell),
                HETD_LBM_SAME(kCellCount),
                HETD_LBM_SAME(kFlags),
                HETD_LBM_SAME(kChunks),
                HETD_LBM_SAME(kChunkCount),
                HETD_LBM_SAME(kNearWalls),
                HETD_LBM_SAME(kNearCount),
                HETD_LBM_SAME(kFarWalls),
                HETD_LBM_SAME(kFarCount),
                HETD_LBM_SAME(kEntryValues),
            });
  const auto& [places, finders] = is_sparse ? kSparse : kBox;
  return absl::StrCat(prelude, kMoments, kCollide, places, kLinks, kWorkItems, finders,
                      kStepKernels);
}

absl::Status PassOnDevice(const Launch& launch) {
  return WithLauncher(launch, [](const auto& launcher) { return launcher.TakeSteps(); });
}

absl::Status MeasureOnDevice(const Launch& launch) {
  return WithLauncher(launch, [](const auto& launcher) { return launcher.Measure(); });
}

}  // namespace hetd::lbm
