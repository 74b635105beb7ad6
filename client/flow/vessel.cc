#include "client/flow/vessel.h"

#include <algorithm>
#include <cmath>
#include <memory>
#include <numbers>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "base/status_macros.h"
#include "client/flow/openings.h"
#include "client/flow/voxels.h"

namespace hetd::flow {
namespace {

using formats::Triangle;
using std::numbers::pi;

constexpr double kBloodViscosity = 3.5e-3, kBloodDensity = 1060;
constexpr double kUsualResolution = 24, kUsualRe = 100;
constexpr char kCutAdvice[] = "--box cuts the vessel so that its ends lie on faces";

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
  constexpr double kSamples = 1 << 21, kMostAlong = 1 << 12;
  const Bounds bounds = Bounds::Of(triangles);
  const double spacing =
      std::max(std::cbrt(bounds.side(0) * bounds.side(1) * bounds.side(2) / kSamples),
               bounds.longest() / kMostAlong);
  double volume = 0, area = 0;
  if (std::isnormal(spacing)) {
    const Grid grid = Grid::Centred(bounds, spacing, ExtentOf(bounds, spacing));
    HETD_ASSIGN_OR_RETURN(ClosedMesh mesh, ClosedMesh::Create(triangles, grid));
    const std::vector<uint8_t> inside = Voxels(std::move(mesh), grid.extent, 1).Inside();
    volume = static_cast<double>(std::ranges::count(inside, 1)) * std::pow(spacing, 3);
  }
  for (const auto& [a, b, c] : triangles) {
    area += Length(Cross(Moved(b, a, -1.0), Moved(c, a, -1.0))) / 2;
  }
  if (std::isnormal(volume / area)) return 4 * volume / area;
  return absl::InvalidArgumentError("the surface encloses no volume");
}

// No blood vessel is 0.2 m wide, and few that are scanned are narrower than 0.05 mm.
absl::StatusOr<double> MetresPerUnit(const std::string& units, double diameter) {
  if (!units.empty()) return units == "m" ? 1 : units == "cm" ? 1e-2 : units == "mm" ? 1e-3 : 1e-6;
  if (diameter >= 0.2 || diameter <= 0.05) return diameter >= 0.2 ? 1e-3 : 1;
  return absl::InvalidArgumentError(absl::StrFormat(
      "the vessel is about %.2g wide, which may be metres or millimetres: give --units", diameter));
}

absl::StatusOr<Grid> ChooseGrid(const Settings& settings, Bounds bounds, double diameter) {
  const std::vector<double>& box = settings.vessel.box;
  for (int axis = 0; axis < 3 && !box.empty(); ++axis) {
    bounds.low[axis] = std::max(bounds.low[axis], box[axis]);
    bounds.high[axis] = std::min(bounds.high[axis], box[axis + 3]);
    if (bounds.side(axis) <= 0) return absl::InvalidArgumentError("--box holds none of the vessel");
  }
  double spacing = diameter / settings.vessel.resolution.value_or(kUsualResolution);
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

Port PortOf(const Opening& opening) {
  const auto area = static_cast<double>(opening.cells.size());
  Vector3 centre = Moved(Vector3(), Outward(opening.side), 0.5);
  for (const Cell& cell : opening.cells) centre = Moved(centre, CentreOf(cell), 1 / area);
  return {opening.side, /*surface=*/0, centre, std::sqrt(4 * area / pi)};
}

Surface InletOf(const Opening& opening, const Voxels& voxels) {
  Surface inlet{Surface::Kind::kInlet, Moved(Vector3(), Outward(opening.side), -1.0)};
  inlet.profile = [speeds = DevelopedProfile(opening, voxels),
                   inward = inlet.velocity](const Vector3& point) {
    double speed = 0;
    ForEachNeighbour(Moved(point, inward, 0.5), [&](const Cell& cell, double weight) {
      if (const auto found = speeds.find(cell); found != speeds.end()) {
        speed += weight * found->second;
      }
    });
    return speed;
  };
  return inlet;
}

// Sends a link through an opening, or measures it to the wall.
struct Router {
  void operator()(Crossing& crossing) const {
    Cell step = crossing.step;
    for (int side = 0; side < 6; ++side) {
      if (Dot(step, Outward(side)) <= 0) continue;
      const auto own = surfaces.find({side, crossing.cell});
      if (own == surfaces.end()) continue;
      // Beyond an opening the wall is taken to run straight on.
      step[side / 2] = 0;
      if (surfaces.contains({side, Moved(crossing.cell, step, 1)})) {
        crossing.surface = own->second;
        return;
      }
    }
    if (const auto hit = voxels->Cast(crossing.cell, step)) crossing.distance = hit->distance;
  }

  std::shared_ptr<const Voxels> voxels;
  absl::flat_hash_map<std::pair<int, Cell>, int> surfaces;  // Of the openings' sides and cells.
};

struct Entrance {
  Port port;
  double narrowing;  // Its area over the least one downstream.
};

absl::StatusOr<Entrance> AddOpenings(const VesselSettings& settings,
                                     const std::shared_ptr<const Voxels>& voxels, Case& flow) {
  const std::vector<Opening> openings = FindOpenings(flow.mask(), *voxels);
  const int64_t count = std::ssize(openings);
  if (count < 2) {
    const int64_t solid = std::ranges::count(flow.geometry.solid, 1);
    return absl::InvalidArgumentError(absl::StrFormat(
        "no inlet reaches an outlet: the vessel has %s on the box's faces (%d fluid and %d solid "
        "cells); %s",
        count == 0 ? "no opening" : "only one opening", flow.mask().cells() - solid, solid,
        kCutAdvice));
  }
  // Ends of one size differ by a few cells, and then the first is the inlet.
  const auto area = [](const Opening& opening) { return std::ssize(opening.cells); };
  const int64_t largest = area(std::ranges::max(openings, {}, area));
  const auto is_large = [&](const Opening& opening) { return 20 * area(opening) >= 19 * largest; };
  const int64_t inlet = settings.inlet
                            ? *settings.inlet - 1
                            : std::ranges::find_if(openings, is_large) - openings.begin();
  if (inlet >= count) {
    return absl::InvalidArgumentError(absl::StrCat("--inlet: there are ", count, " openings"));
  }
  Router router{voxels};
  for (int64_t i = 0; i < count; ++i) {
    Port& port = flow.ports.emplace_back(PortOf(openings[i]));
    port.surface = flow.geometry.Add(i == inlet ? InletOf(openings[i], *voxels)
                                                : Surface{Surface::Kind::kOutlet});
    for (const Cell& cell : openings[i].cells) router.surfaces[{port.side, cell}] = port.surface;
  }
  flow.geometry.sides.fill(Case::kObstacle);
  flow.geometry.refine = std::move(router);
  return Entrance{flow.ports[inlet], static_cast<double>(area(openings[inlet])) /
                                         static_cast<double>(Throat(flow.mask(), openings, inlet))};
}

void WarnOfClosedEnds(const ClosedMesh& mesh, const Grid& grid, Case& flow) {
  for (const ClosedMesh::Hole& hole : mesh.holes) {
    const auto is_near = [&](const Port& port) {
      return Length(Moved(port.centre, hole.centre, -1.0)) < hole.radius;
    };
    bool is_at_wall = false;  // And not inside another body, or cut away.
    ForEachNeighbour(hole.centre, [&](const Cell& cell, double) {
      is_at_wall |= flow.mask().Has(cell) && !flow.mask().IsFluid(cell);
    });
    if (hole.radius < 2 || !is_at_wall || std::ranges::any_of(flow.ports, is_near)) continue;
    const auto [x, y, z] = Moved(grid.corner, hole.centre, grid.spacing);
    flow.warnings.push_back(absl::StrFormat(
        "%s: the hole at (%.4g, %.4g, %.4g) is on no face of the box, and counts as closed; %s",
        flow.name, x, y, z, kCutAdvice));
  }
}

// The reference is the mean speed through the inlet, and the inlet's diameter.
absl::Status SetTimeStep(Settings settings, const Entrance& entrance, Case& flow) {
  const Port& inlet = entrance.port;
  Units& units = flow.units;
  units.density = settings.vessel.density.value_or(kBloodDensity);
  const double viscosity = settings.vessel.viscosity.value_or(kBloodViscosity) / units.density;
  flow.length = inlet.diameter;
  if (const std::optional<double> rate = settings.vessel.flow_rate) {
    if (settings.re) return absl::InvalidArgumentError("give either --flow-rate or --re");
    settings.re = 4 * *rate / (pi * flow.length * units.length * viscosity);
  }
  const double re = *(settings.re = settings.re.value_or(kUsualRe));

  // As fast as these allow: a low Mach number at the peak, a density that Poiseuille's pressure
  // drop changes by 1%, and a tau of 1.
  Inflow& inflow = flow.spec.inflow = settings.inflow.value_or(Inflow());
  const auto [least, most] = std::ranges::minmax(inflow.waveform);
  const double peak = std::max({most, -least, 1.0});
  const auto run = static_cast<double>(std::ranges::max(flow.spec.size));
  const double speed =
      std::min({0.04 / peak, 0.08 / peak / entrance.narrowing,
                std::sqrt(0.01 * re * flow.length / (96 * run * peak)), re / flow.length / 6});
  HETD_RETURN_IF_ERROR(SetViscosity(settings, speed, re, flow));

  units.time = flow.viscosity() * units.length * units.length / viscosity;
  flow.geometry.surfaces[inlet.surface].flow_rate = flow.speed * pi / 4 * std::pow(flow.length, 2);
  inflow.period /= units.time;
  inflow.ramp = inflow.ramp > 0 ? inflow.ramp / units.time : QuietRamp(run);
  if (flow.spec.tau < 0.51) {
    flow.warnings.push_back(
        absl::StrFormat("tau is %.5g, so near 1/2 that the run may go unstable; raise --resolution",
                        flow.spec.tau));
  }
  return absl::OkStatus();
}

absl::Status Build(const Settings& settings, const std::vector<Triangle>& triangles, Case& flow) {
  HETD_ASSIGN_OR_RETURN(const double diameter, TypicalDiameter(triangles));
  HETD_ASSIGN_OR_RETURN(const double metres, MetresPerUnit(settings.vessel.units, diameter));
  HETD_ASSIGN_OR_RETURN(const Grid grid, ChooseGrid(settings, Bounds::Of(triangles), diameter));
  HETD_RETURN_IF_ERROR(SetSize({grid.extent.begin(), grid.extent.end()}, "--resolution", flow));
  flow.units = {.length = grid.spacing * metres, .corner = Scaled(grid.corner, metres)};

  HETD_ASSIGN_OR_RETURN(ClosedMesh mesh, ClosedMesh::Create(triangles, grid));
  const auto voxels = std::make_shared<const Voxels>(std::move(mesh), grid.extent, 3);
  flow.geometry.solid = voxels->Inside();
  for (uint8_t& cell : flow.geometry.solid) cell ^= 1;
  HETD_ASSIGN_OR_RETURN(const Entrance inlet, AddOpenings(settings.vessel, voxels, flow));
  WarnOfClosedEnds(voxels->mesh(), grid, flow);
  flow.wall = FindWall(flow.mask(), flow.geometry, *voxels);
  return SetTimeStep(settings, inlet, flow);
}

}  // namespace

absl::Status MakeVessel(const Settings& settings, Case& flow) {
  if (!settings.preset.empty() || !settings.solid.empty() || !settings.force.empty() ||
      settings.fit || !settings.balls.empty() ||
      std::ranges::any_of(settings.sides, [](const auto& side) { return side.has_value(); })) {
    return absl::InvalidArgumentError("--vessel goes with no preset, solid, force or sides");
  }
  flow.name = settings.vessel.path;
  flow.settles = true;
  HETD_ASSIGN_OR_RETURN(const std::vector<Triangle> triangles, formats::ReadStl(flow.name));
  const absl::Status status = Build(settings, triangles, flow);
  return status.ok() ? status
                     : absl::Status(status.code(), absl::StrCat(flow.name, ": ", status.message()));
}

}  // namespace hetd::flow
