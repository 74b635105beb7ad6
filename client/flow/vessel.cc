#include "client/flow/vessel.h"

#include <algorithm>
#include <cmath>
#include <memory>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "base/status_context.h"
#include "base/status_macros.h"
#include "client/flow/inlet_profile.h"
#include "client/flow/openings.h"
#include "client/flow/router.h"
#include "client/flow/thin_walls.h"
#include "client/flow/time_step.h"
#include "client/flow/voxels.h"

namespace hetd::flow {
namespace {

using formats::Triangle;

constexpr double kUsualResolution = 24;

// The cells that fit, so that the ends' caps lie on the lattice's faces or just beyond.
Cell ExtentOf(const Bounds& bounds, double spacing) {
  Cell extent;
  for (int axis = 0; axis < 3; ++axis) {
    extent[axis] = static_cast<int64_t>(std::clamp(bounds.side(axis) / spacing + 1e-3, 1.0, 1e18));
  }
  return extent;
}

// Four times the volume over the area: a long tube's diameter.
absl::StatusOr<double> TypicalDiameter(const std::vector<Triangle>& triangles) {
  constexpr double kSamples = 1 << 21, kMaxAlong = 1 << 12, kFewestAcross = 3;
  const Bounds bounds = BoundsOf(triangles);
  double spacing = std::max(std::cbrt(bounds.side(0) * bounds.side(1) * bounds.side(2) / kSamples),
                            bounds.longest() / kMaxAlong);
  double area = 0, diameter = 0;
  for (const auto& [a, b, c] : triangles) area += Length(Cross(Minus(b, a), Minus(c, a))) / 2;
  // A thin vessel that crosses a large box needs finer samples.
  while (std::isnormal(spacing)) {
    const Grid grid = Grid::Centred(bounds, spacing, ExtentOf(bounds, spacing));
    HETD_ASSIGN_OR_RETURN(ClosedMesh mesh, ClosedMesh::Create(triangles, grid));
    double cells = 0;
    for (const lbm::RunRecord& run : Voxels(std::move(mesh), grid.extent, 1).Inside())
      cells += run.length;
    diameter = 4 * (cells * std::pow(spacing, 3)) / area;
    if (diameter >= kFewestAcross * spacing || area > kSamples / 4 * spacing * spacing ||
        bounds.longest() > 8 * kMaxAlong * spacing)
      break;
    spacing /= 4;
  }
  if (std::isnormal(diameter)) return diameter;
  return absl::InvalidArgumentError("the surface encloses no volume");
}

// Of what lies within a grid, in cells. The rest is pressed flat on its sides.
double AreaWithin(const std::vector<Triangle>& triangles, const Grid& grid) {
  const Bounds box = {grid.corner, Moved(grid.corner, grid.extent, grid.spacing)};
  double area = 0;
  for (Triangle triangle : triangles) {
    for (Vector3& corner : triangle) {
      for (int axis = 0; axis < 3; ++axis)
        corner[axis] = std::clamp(corner[axis], box.low[axis], box.high[axis]);
    }
    area += Length(Cross(Minus(triangle[1], triangle[0]), Minus(triangle[2], triangle[0]))) / 2;
  }
  return area / (grid.spacing * grid.spacing);
}

// A vessel 0.4 wide may be an arteriole in millimetres or an artery in centimetres. Outside the
// range that is refused, only one unit gives a width that is usual in a scan.
absl::Status SetUnitsOfFile(const std::string& given, double diameter, Case& flow) {
  constexpr double kWidestInMetres = 0.05, kWidestInCentimetres = 5, kWidestInMillimetres = 100;
  flow.units.of_file = given;
  flow.units.are_guessed = given.empty();
  if (!given.empty()) return absl::OkStatus();
  if (diameter >= kWidestInMetres && diameter <= kWidestInCentimetres) {
    return absl::InvalidArgumentError(absl::StrFormat(
        "the vessel is about %.2g wide, which may be centimetres or millimetres%s: give --units",
        diameter, diameter < 0.2 ? ", or metres" : ""));
  }
  flow.units.of_file = diameter < kWidestInMetres ? "m" : "mm";
  if (diameter > kWidestInMillimetres) {
    flow.warnings.push_back(
        absl::StrFormat("%s: it is taken to be %.4g mm wide, which no blood vessel is; --units um "
                        "reads micrometres",
                        flow.name, diameter));
  }
  return absl::OkStatus();
}

// A pulse shears a layer at the wall that is the thinner, the higher Womersley's number.
double ResolutionFor(const std::optional<Pulse>& pulse) {
  constexpr double kCellsForWomersley = 3.3;
  return pulse ? std::ceil(kCellsForWomersley * pulse->WomersleyAtWall()) : 0;
}

absl::StatusOr<Grid> ChooseGrid(const Settings& settings, Bounds bounds, double diameter,
                                double needed_resolution) {
  const std::vector<double>& box = settings.vessel.box;
  for (int axis = 0; axis < 3 && !box.empty(); ++axis) {
    bounds.low[axis] = std::max(bounds.low[axis], box[axis]);
    bounds.high[axis] = std::min(bounds.high[axis], box[axis + 3]);
    if (bounds.side(axis) <= 0) return absl::InvalidArgumentError("--box holds none of the vessel");
  }
  double spacing = diameter / settings.vessel.resolution.value_or(kUsualResolution);
  // A state that was made at the usual resolution keeps it.
  if (!settings.vessel.resolution &&
      !std::ranges::equal(ExtentOf(bounds, spacing), settings.state_size)) {
    spacing = diameter / std::max(kUsualResolution, needed_resolution);
  }
  if (!settings.size.empty()) {
    if (settings.vessel.resolution || settings.size.size() != 3) {
      return absl::InvalidArgumentError("give either --resolution, or a --size of three extents");
    }
    spacing = 0;
    for (int axis = 0; axis < 3; ++axis) {
      spacing = std::max(spacing, bounds.side(axis) / static_cast<double>(settings.size[axis]));
    }
  }
  return Grid::Centred(bounds, spacing, ExtentOf(bounds, spacing));
}

absl::Status CheckOpenings(const std::vector<Opening>& openings, Case& flow) {
  constexpr double kFewestAcross = 6;
  if (openings.size() < 2) {
    return absl::InvalidArgumentError(absl::StrFormat(
        "no inlet reaches an outlet: the vessel has %s (%d fluid and %d solid cells). An end needs "
        "an open rim or a flat cap; otherwise cut it with --box, or with an [[opening]] in a case "
        "file",
        openings.empty() ? "no opening" : "only one opening", flow.fluid_cells(),
        flow.mask().cells() - flow.fluid_cells()));
  }
  const auto smallest = std::ranges::min_element(openings, {}, &Opening::area);
  if (smallest->diameter() < kFewestAcross - 0.5) {
    flow.warnings.push_back(absl::StrFormat(
        "opening %d is only %.1f cells wide, so its flow may be off by a tenth; raise --resolution",
        smallest - openings.begin() + 1, smallest->diameter()));
  }
  return absl::OkStatus();
}

// The box may well cut a piece off a branch that leaves it and comes back. A piece with an end of
// its own is more likely a branch that the scan or the cells have broken.
absl::Status CheckJoined(const std::vector<Opening>& openings, const Grid& grid, Case& flow) {
  for (const int64_t i : StrandedOpenings(flow.mask(), openings)) {
    const Opening& opening = openings[i];
    const std::string text = absl::StrFormat("no inlet reaches opening %d", i + 1);
    if (opening.is_on_side() || opening.given != nullptr) {
      flow.warnings.push_back(text + ", which is on a separate piece of the vessel");
      continue;
    }
    return absl::InvalidArgumentError(
        absl::StrCat(text,
                     ", since the vessel is in pieces. If a narrow part joins them, raise "
                     "--resolution. Otherwise ",
                     HowToClose(opening, grid)));
  }
  return absl::OkStatus();
}

void AddPorts(const std::vector<Opening>& openings, const Outlets& outlets, const Voxels& voxels,
              Case& flow) {
  const bool has_pressures =
      std::ranges::any_of(outlets.by_opening, [](auto& own) { return own.pressure.has_value(); });
  for (const Opening& opening : openings) {
    // SetOutlets completes those that have a pressure.
    Surface made{opening.is_inlet ? Surface::Kind::kInlet : Surface::Kind::kOutlet, opening.normal};
    made.stabilises_backflow = true;
    if (opening.is_inlet || has_pressures) made.profile = DevelopedProfile(opening, voxels);
    const int surface = flow.geometry.Add(made);
    flow.ports.push_back({opening.side, surface, opening.centre, opening.diameter(), opening.normal,
                          opening.is_inlet});
  }
  flow.geometry.sides.fill(Case::kObstacle);
}

// Gives the case its fluid, its walls and its ports. `width` is the typical diameter, in cells.
absl::StatusOr<FlowPath> Fill(const Settings& settings, const std::vector<Triangle>& triangles,
                              const Grid& grid, double width, bool has_thin_layer, Case& flow) {
  HETD_ASSIGN_OR_RETURN(ClosedMesh mesh, ClosedMesh::Create(triangles, grid));
  const auto voxels = std::make_shared<const Voxels>(std::move(mesh), grid.extent, 3);
  HETD_ASSIGN_OR_RETURN(CellSet fluid, CellSet::Create(grid.extent, lbm::Axes(), voxels->Inside()));
  flow.fluid = std::make_shared<const CellSet>(std::move(fluid));
  if (!settings.is_of_first_release)
    CutThinWalls(*voxels, FluidSide::kInside, flow.name, grid, flow);
  HETD_ASSIGN_OR_RETURN(std::vector<Opening> openings,
                        FindOpenings(settings, *voxels, grid, width, flow));
  HETD_RETURN_IF_ERROR(CheckOpenings(openings, flow));
  HETD_ASSIGN_OR_RETURN(Outlets outlets, AssignRoles(settings, openings));
  HETD_RETURN_IF_ERROR(CheckJoined(openings, grid, flow));
  AddPorts(openings, outlets, *voxels, flow);

  const Mask mask = flow.mask();
  const int64_t inlet = outlets.inlet;
  FlowPath path{
      std::move(outlets),
      std::max(openings[inlet].area / static_cast<double>(NarrowestSection(mask, openings, inlet)),
               1.0),
      MeasurePassage(mask, openings, inlet)};
  const auto router = std::make_shared<const Router>(voxels, std::move(openings));
  flow.geometry.refine = [router](Crossing& crossing) { router->Route(crossing); };
  flow.geometry.fluid.reserve(flow.fluid->runs().size());
  for (const auto& [z, y, x, length] : flow.fluid->runs())
    flow.geometry.fluid.push_back({{x, y, z}, length});
  flow.wall = FindWall(mask, *router, has_thin_layer);
  flow.surface = WallSurface::Of(triangles, voxels->mesh(), grid, *router);
  return path;
}

absl::Status Build(const Settings& settings, const std::vector<Triangle>& triangles, Case& flow) {
  HETD_ASSIGN_OR_RETURN(const double diameter, TypicalDiameter(triangles));
  HETD_RETURN_IF_ERROR(SetUnitsOfFile(settings.vessel.units, diameter, flow));
  const double metres = MetresIn(flow.units.of_file);
  const std::optional<Pulse> pulse = PulseOf(settings, diameter * metres);
  const double needed = ResolutionFor(pulse);
  HETD_ASSIGN_OR_RETURN(const Grid grid,
                        ChooseGrid(settings, BoundsOf(triangles), diameter, needed));
  if (diameter / grid.spacing < 0.9 * needed) {
    flow.warnings.push_back(absl::StrFormat(
        "the pulse shears too thin a layer for these cells: its wall shear stress needs "
        "--resolution %g",
        needed));
  }
  const double width = diameter / grid.spacing;
  flow.spec.size.assign(grid.extent.begin(), grid.extent.end());
  flow.spec.storage = settings.storage == "box" ? Storage::kBox : Storage::kFluid;
  const double box_cells = static_cast<double>(grid.extent[0]) * grid.extent[1] * grid.extent[2];
  HETD_RETURN_IF_ERROR(CheckMemory(
      flow.spec, std::min(AreaWithin(triangles, grid) * width / 4, box_cells), "--resolution"));
  flow.units.are_si = true;
  flow.units.length = grid.spacing * metres;
  flow.units.corner = Scaled(grid.corner, metres);

  HETD_ASSIGN_OR_RETURN(const FlowPath course,
                        Fill(settings, triangles, grid, width, pulse.has_value(), flow));
  return SetTimeStep(settings, course, pulse, flow);
}

}  // namespace

absl::Status MakeVessel(const Settings& settings, Case& flow) {
  if (!settings.preset.empty() || !settings.solid.empty() || !settings.force.empty() ||
      settings.speed || settings.length || settings.fit || !settings.balls.empty() ||
      std::ranges::any_of(settings.sides, [](const auto& side) { return side.has_value(); })) {
    return absl::InvalidArgumentError(
        "--vessel goes with no preset, solid, force, sides, --speed or --length");
  }
  HETD_RETURN_IF_ERROR(CheckRheology(settings.vessel));
  flow.name = settings.vessel.path;
  flow.runs_until_steady = true;
  HETD_ASSIGN_OR_RETURN(const std::vector<Triangle> triangles, formats::ReadStl(flow.name));
  return WithContext(flow.name, Build(settings, triangles, flow));
}

}  // namespace hetd::flow
