#include "client/sdk/lattice_geometry.h"

#include <algorithm>
#include <functional>
#include <utility>

#include "base/lattice_arrays.h"
#include "base/status_macros.h"
#include "client/sdk/prepared.h"
#include "hetd/operations/lbm.h"

namespace hetd {
namespace internal {
namespace {

// A table with a column of convert(item) for each item, or none if there is no item.
template <typename Element>
absl::StatusOr<std::optional<Buffer>> CreateTable(const Job& job, const char* name,
                                                  const auto& items, const auto& convert) {
  using Record = decltype(convert(items[0]));
  if (items.empty()) return std::nullopt;
  HETD_ASSIGN_OR_RETURN(Buffer table, job.CreateMatrix<Element>(lbm::kRowsOf<Record, Element>,
                                                                std::ssize(items), {.name = name}));
  HETD_ASSIGN_OR_RETURN(const View<Element> view, table.Overwrite<Element>());
  std::transform(items.begin(), items.end(), RecordsOf<Record>(view).begin(), convert);
  return table;
}

lbm::SurfaceRecord RecordOf(const Surface& surface, const Geometry& geometry) {
  const auto flag = [](bool is_set) { return is_set ? 1.0 : 0.0; };
  return {.kind = static_cast<double>(surface.kind),
          .velocity = surface.velocity,
          .density = surface.density,
          .has_flow_rate = flag(surface.flow_rate.has_value()),
          .flow_rate = surface.flow_rate.value_or(0),
          .is_measured = flag(surface.is_measured),
          .is_listed = flag(geometry.refine || surface.profile),
          .proximal_resistance = surface.windkessel.proximal,
          .compliance = surface.windkessel.compliance,
          .distal_resistance = surface.windkessel.distal,
          .keeps_shear = flag(surface.keeps_shear),
          .stabilises_backflow = flag(surface.stabilises_backflow),
          .holds_pressure = flag(surface.holds_pressure)};
}

// The executor refuses a crossing that `refine` has spoilt, so no profile need see it.
lbm::BoundaryRecord RunCallbacks(const lbm::CrossingRecord& listed, const Geometry& geometry) {
  const auto& [cell, step, side, default_surface, can_interpolate] = listed;
  Crossing crossing{
      {cell[0], cell[1], cell[2]}, {step[0], step[1], step[2]}, side, default_surface, 0.5};
  if (geometry.refine) geometry.refine(crossing);
  lbm::BoundaryRecord record{static_cast<double>(crossing.surface), crossing.distance, 1};
  if (crossing.surface < 0 || crossing.surface >= std::ssize(geometry.surfaces) ||
      !(crossing.distance >= 0 && crossing.distance <= 1)) {
    return record;
  }
  const Surface& surface = geometry.surfaces[crossing.surface];
  if (!surface.profile) return record;
  const double distance =
      surface.kind == Surface::Kind::kWall && can_interpolate != 0 ? crossing.distance : 0.5;
  Vector3 point;
  for (int axis = 0; axis < 3; ++axis) point[axis] = cell[axis] + 0.5 + distance * step[axis];
  record.factor = surface.profile(point);
  return record;
}

// Calls visit(run) on each run of fluid in a mask.
void ForEachRunOf(const std::vector<uint8_t>& solid, const Cell& extent, const auto& visit) {
  for (int64_t row = 0; row < extent[1] * extent[2]; ++row) {
    const auto start = solid.begin() + row * extent[0], end = start + extent[0];
    for (auto first = std::find(start, end, 0); first != end;) {
      const auto last = std::find_if(first, end, std::identity());
      visit(CellRun{{first - start, row % extent[1], row / extent[1]}, last - first});
      first = std::find(last, end, 0);
    }
  }
}

// In the order of z, y and x.
absl::StatusOr<lbm::CellSet> FluidOf(const Cell& extent, const Geometry& geometry) {
  std::vector<lbm::RunRecord> runs;
  const auto add = [&](const CellRun& run) {
    const auto narrow = [](int64_t value) {
      return std::in_range<int32_t>(value) ? static_cast<int32_t>(value) : -1;
    };
    runs.push_back(
        {narrow(run.first[2]), narrow(run.first[1]), narrow(run.first[0]), narrow(run.length)});
  };
  if (!geometry.fluid.empty()) {
    if (!geometry.solid.empty())
      return absl::InvalidArgumentError("a geometry gives its solid cells or its fluid, not both");
    std::ranges::for_each(geometry.fluid, add);
  } else if (static_cast<double>(geometry.solid.size()) ==
             static_cast<double>(extent[0] * extent[1]) * static_cast<double>(extent[2])) {
    ForEachRunOf(geometry.solid, extent, add);
  } else {
    return absl::InvalidArgumentError(
        "a lattice that stores only its fluid needs the runs of that fluid, or a mask of its size");
  }
  return lbm::CellSet::Create(extent, lbm::Axes(), runs);
}

// A full box takes its fluid as a mask.
absl::StatusOr<std::vector<uint8_t>> SolidAround(const Cell& extent, const Geometry& geometry) {
  HETD_ASSIGN_OR_RETURN(const lbm::CellSet fluid, FluidOf(extent, geometry));
  std::vector<uint8_t> solid(extent[0] * extent[1] * extent[2], 1);
  for (const auto& [z, y, x, length] : fluid.runs())
    std::fill_n(solid.begin() + x + extent[0] * (y + extent[1] * z), length, 0);
  return solid;
}

// Returns how many crossings the geometry lists.
absl::StatusOr<int64_t> SendArrays(const Job& job, const LatticeSpec& spec,
                                   const Geometry& geometry, const StoredFluid* fluid,
                                   const Buffer& handle) {
  const std::vector<int64_t>& size = spec.size;
  std::vector<uint8_t> around;
  if (fluid == nullptr && !geometry.fluid.empty()) {
    HETD_ASSIGN_OR_RETURN(around, SolidAround(spec.extent(), geometry));
  }
  HETD_RETURN_IF_ERROR(lbm::CheckSurfaceCount(std::ssize(geometry.surfaces)));
  const auto surface_record = [&](const Surface& surface) { return RecordOf(surface, geometry); };
  const auto cell_record = [](uint8_t is_solid) { return int32_t{is_solid}; };
  const auto cut_record = [](const Cut& cut) { return lbm::CutRecord{cut.cell, cut.step}; };
  HETD_ASSIGN_OR_RETURN(const auto surfaces,
                        CreateTable<double>(job, "surfaces", geometry.surfaces, surface_record));
  HETD_ASSIGN_OR_RETURN(
      const auto solid,
      CreateTable<int32_t>(job, "solid", around.empty() ? geometry.solid : around, cell_record));
  HETD_ASSIGN_OR_RETURN(const auto cuts,
                        CreateTable<int64_t>(job, "cuts", geometry.cuts, cut_record));
  const absl::Span<const lbm::RunRecord> all_runs = fluid != nullptr
                                                        ? absl::MakeConstSpan(fluid->cells.runs())
                                                        : absl::Span<const lbm::RunRecord>();
  const auto run_record = [](const lbm::RunRecord& run) { return run; };
  HETD_ASSIGN_OR_RETURN(const auto runs, CreateTable<int32_t>(job, "fluid", all_runs, run_record));
  const auto [x_low, x_high, y_low, y_high, z_low, z_high] = geometry.sides;
  const Run run = job.Submit(LbmGeometry(
      handle, *surfaces, solid, cuts, runs, size[0], size[1], size.size() > 2 ? size[2] : 0, x_low,
      x_high, y_low, y_high, z_low, z_high, fluid != nullptr ? fluid->cells.axes().layer : 1));
  HETD_RETURN_IF_ERROR(run.Wait());
  return run.report().integer_results.at("lbm.crossings");
}

}  // namespace

absl::StatusOr<std::shared_ptr<const StoredFluid>> FluidToStore(const LatticeSpec& spec,
                                                                const Geometry& geometry) {
  if (spec.storage == Storage::kBox) return nullptr;
  HETD_ASSIGN_OR_RETURN(const lbm::CellSet fluid, FluidOf(spec.extent(), geometry));
  if (fluid.size() == 0) return absl::InvalidArgumentError("every cell is solid");
  // Many small layers fit the cache, and can be shared evenly.
  const auto longest = std::max_element(spec.size.rbegin(), spec.size.rend());
  const auto axis = static_cast<int>(spec.size.rend() - longest - 1);
  return std::make_shared<const StoredFluid>(
      fluid.Reordered(lbm::Axes::WithLayersAlong(spec.dimensions(), axis)),
      std::ssize(LatticeDirections(spec.dimensions())));
}

absl::StatusOr<PreparedGeometry> PrepareGeometry(const Job& job, const LatticeSpec& spec,
                                                 const Geometry& geometry,
                                                 const StoredFluid* fluid) {
  HETD_ASSIGN_OR_RETURN(const Buffer handle, job.CreateBuffer(HandleSpec("geometry")));
  HETD_ASSIGN_OR_RETURN(const int64_t count, SendArrays(job, spec, geometry, fluid, handle));
  if (count == 0) return PreparedGeometry{handle};

  HETD_ASSIGN_OR_RETURN(const Buffer crossings,
                        job.CreateMatrix<int32_t>(lbm::kRowsOf<lbm::CrossingRecord, int32_t>, count,
                                                  {.name = "crossings"}));
  HETD_RETURN_IF_ERROR(job.Submit(LbmCrossings(handle, crossings)).Wait());
  HETD_ASSIGN_OR_RETURN(const View<const int32_t> listed, crossings.Read<int32_t>());
  const auto answer = [&](const lbm::CrossingRecord& one) { return RunCallbacks(one, geometry); };
  HETD_ASSIGN_OR_RETURN(
      const auto boundary,
      CreateTable<double>(job, "boundary", RecordsOf<const lbm::CrossingRecord>(listed), answer));
  return PreparedGeometry{handle, boundary};
}

}  // namespace internal

Storage BestStorage(const LatticeSpec& spec, const Geometry& geometry) {
  // Short runs, as in a porous sample, leave most of each vector empty.
  constexpr double kMaxFluidFraction = 0.5, kMinRunLength = 8;
  const auto is_slip = [](const Surface& surface) { return surface.kind == Surface::Kind::kSlip; };
  if (std::ranges::any_of(geometry.surfaces, is_slip)) return Storage::kBox;
  if (!geometry.fluid.empty()) return Storage::kFluid;
  if (geometry.solid.empty() || !lbm::CheckSize(spec.size).ok()) return Storage::kBox;
  const absl::StatusOr<lbm::CellSet> fluid = internal::FluidOf(spec.extent(), geometry);
  if (!fluid.ok() || fluid->size() == 0) return Storage::kBox;
  const auto cells = static_cast<double>(fluid->size());
  return cells <= kMaxFluidFraction * static_cast<double>(geometry.solid.size()) &&
                 cells >= kMinRunLength * static_cast<double>(fluid->runs().size())
             ? Storage::kFluid
             : Storage::kBox;
}

}  // namespace hetd
