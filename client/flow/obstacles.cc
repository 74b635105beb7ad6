#include "client/flow/obstacles.h"

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <memory>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "base/status_context.h"
#include "base/status_macros.h"
#include "client/flow/thin_walls.h"
#include "client/flow/voxels.h"
#include "client/formats/archive.h"
#include "client/formats/npy_dense.h"
#include "client/formats/png.h"

namespace hetd::flow {
namespace {

// How far along a link a body is, if the link meets it.
using Distance = std::function<std::optional<double>(const Crossing&)>;

// Where a link meets several bodies, the nearest counts.
struct Bodies {
  void operator()(Crossing& crossing) const {
    if (crossing.surface != Case::kObstacle) return;
    std::optional<double> nearest;
    for (const Distance& distance : distances) {
      if (const auto own = distance(crossing)) nearest = std::min(*own, nearest.value_or(1));
    }
    crossing.distance = nearest.value_or(crossing.distance);
  }

  std::vector<Distance> distances;
};

// Returns whether the body covers any cell.
bool AddBody(const auto& covers, Distance distance, Case& flow) {
  Geometry& geometry = flow.geometry;
  const Block block{flow.spec.extent()};
  geometry.solid.resize(block.cells());
  bool covers_any = false;
  block.ForEach([&](const Cell& cell) {
    if (covers(cell)) geometry.solid[block.IndexOf(cell)] = covers_any = true;
  });
  if (!geometry.refine) geometry.refine = Bodies();
  geometry.refine.target<Bodies>()->distances.push_back(std::move(distance));
  geometry.surfaces[Case::kObstacle].is_measured = true;
  return covers_any;
}

absl::Status AddNpy(const std::string& path, Case& flow) {
  HETD_ASSIGN_OR_RETURN(formats::InputFile file, formats::InputFile::Open(path));
  HETD_ASSIGN_OR_RETURN(const formats::NpyHeader header, formats::ReadNpyHeader(file));
  HETD_RETURN_IF_ERROR(SetSize({header.shape.rbegin(), header.shape.rend()}, path, flow));
  const Block block{flow.spec.extent()};
  flow.geometry.solid.resize(block.cells());
  return formats::ReadElements(file, header, [&](absl::Span<const int64_t> index, double value) {
    Cell cell = {};
    std::ranges::reverse_copy(index, cell.begin());
    flow.geometry.solid[block.IndexOf(cell)] = value != 0;
    return !std::isnan(value);
  });
}

absl::Status AddPng(const std::string& path, Case& flow) {
  // In three dimensions the picture is drawn out along z.
  const auto accept = [&](int64_t width, int64_t height) {
    std::vector<int64_t> size = {width, height};
    if (flow.spec.dimensions() == 3) size.push_back(flow.spec.size[2]);
    return SetSize(size, path, flow);
  };
  HETD_ASSIGN_OR_RETURN(const formats::Picture picture, formats::ReadGreyPng(path, accept));
  for (int64_t z = 0; z < flow.spec.extent()[2]; ++z) {
    for (const uint8_t grey : picture.samples) flow.geometry.solid.push_back(grey < 128);
  }
  return absl::OkStatus();
}

absl::Status AddStl(const Settings& settings, Case& flow) {
  const std::string& path = settings.solid;
  // A body with units is not drawn in cells.
  constexpr double kUsualFit = 0.25;
  const std::string& units = settings.vessel.units;
  const std::optional<double> fit = settings.fit || units.empty() ? settings.fit : kUsualFit;
  HETD_ASSIGN_OR_RETURN(const std::vector<formats::Triangle> triangles, formats::ReadStl(path));
  const Bounds bounds = BoundsOf(triangles);
  const int dimensions = flow.spec.dimensions();
  Grid grid{.extent = flow.spec.extent()};
  if (fit) {
    double spacing = 0;
    for (int axis = 0; axis < dimensions; ++axis) {
      spacing = std::max(spacing, bounds.side(axis) / *fit / grid.extent[axis]);
    }
    grid = Grid::Centred(bounds, spacing, grid.extent);
  } else if (dimensions == 2) {
    grid.corner[2] = bounds.middle(2) - 0.5;
  }
  if (!units.empty()) {
    flow.units.of_file = units;
    flow.units.length = grid.spacing * MetresIn(units);
    flow.units.corner = Scaled(grid.corner, MetresIn(units));
  }
  absl::StatusOr<ClosedMesh> mesh =
      ClosedMesh::Create(triangles, grid, !settings.is_of_first_release);
  HETD_RETURN_IF_ERROR(WithContext(path, mesh.status()));
  const auto holes = std::ranges::count_if(mesh->holes, [](auto& hole) { return hole.radius > 1; });
  if (holes > 0) flow.warnings.push_back(absl::StrCat(path, ": capped ", holes, " hole(s)"));

  const auto voxels = std::make_shared<Voxels>(*std::move(mesh), grid.extent, dimensions);
  std::vector<uint8_t> inside(Block{grid.extent}.cells());
  for (const auto& [z, y, x, length] : voxels->Inside())
    std::fill_n(inside.begin() + Block{grid.extent}.IndexOf({x, y, z}), length, 1);
  const auto distance = [voxels](const Crossing& crossing) {
    const std::optional<Voxels::Hit> hit = voxels->Cast(crossing.cell, crossing.step);
    return hit ? std::optional(hit->distance) : std::nullopt;
  };
  const auto covers = [&](const Cell& cell) { return inside[Block{grid.extent}.IndexOf(cell)]; };
  const bool covers_any = AddBody(covers, distance, flow);
  if (!settings.is_of_first_release) CutThinWalls(*voxels, FluidSide::kOutside, path, grid, flow);
  if (covers_any || !flow.geometry.cuts.empty()) return absl::OkStatus();
  return absl::InvalidArgumentError(
      absl::StrFormat("%s: the surface encloses no cell and crosses no link. Its coordinates count "
                      "cells, and run from (%g, %g, %g) to "
                      "(%g, %g, %g); --fit scales it to the box",
                      path, bounds.low[0], bounds.low[1], bounds.low[2], bounds.high[0],
                      bounds.high[1], bounds.high[2]));
}

}  // namespace

absl::StatusOr<absl::string_view> SolidFormatOf(const std::string& path) {
  const auto ending_of = [](absl::string_view name) -> absl::string_view {
    for (const absl::string_view ending : {".npy", ".png", ".stl"}) {
      if (absl::EndsWithIgnoreCase(name, ending)) return ending;
    }
    return "";
  };
  const absl::string_view ending = ending_of(formats::UnpackedName(path));
  std::error_code ignored;
  if (!ending.empty() || !std::filesystem::is_regular_file(path, ignored)) return ending;
  HETD_ASSIGN_OR_RETURN(const formats::InputFile file, formats::InputFile::Open(path));
  return file.archive() == nullptr ? ending : ending_of((*file.archive()->MainMember())->name);
}

absl::Status AddMask(const Settings& settings, absl::string_view format, Case& flow) {
  const std::string& path = settings.solid;
  if (settings.fit && format != ".stl") {
    return absl::InvalidArgumentError("--fit needs --solid with an .stl file");
  }
  if (path.empty() || format == ".stl") return absl::OkStatus();
  if (format == ".npy") return AddNpy(path, flow);
  if (format == ".png") return AddPng(path, flow);
  return absl::InvalidArgumentError(path + ": the name of a solid must end in .npy, .png or .stl");
}

absl::Status AddBodies(const Settings& settings, absl::string_view format, Case& flow) {
  if (format == ".stl") HETD_RETURN_IF_ERROR(AddStl(settings, flow));
  for (const Ball& ball : settings.balls) HETD_RETURN_IF_ERROR(AddBall(ball, flow));
  return absl::OkStatus();
}

absl::Status AddBall(const Ball& ball, Case& flow) {
  if (ball.centre.size() > flow.spec.size.size()) {
    return absl::InvalidArgumentError("an obstacle's centre has a z, and the lattice has none");
  }
  const auto offset = [ball](const Cell& cell) {
    Vector3 from_centre = {};
    for (size_t axis = 0; axis < ball.centre.size(); ++axis) {
      from_centre[axis] = CentreOf(cell)[axis] - ball.centre[axis];
    }
    return from_centre;
  };
  // The smaller root of |p + t c|² = r².
  const auto distance = [offset, radius = ball.radius](const Crossing& crossing) {
    const Vector3 p = offset(crossing.cell);
    const Vector3 c = Moved(offset(Moved(crossing.cell, crossing.step, 1)), p, -1.0);
    const double pc = Dot(p, c), cc = Dot(c, c);
    const double t = (-pc - std::sqrt(pc * pc - cc * (Dot(p, p) - radius * radius))) / cc;
    return t >= 0 && t <= 1 ? std::optional(t) : std::nullopt;
  };
  const auto covers = [&](const Cell& cell) { return Length(offset(cell)) < ball.radius; };
  if (AddBody(covers, distance, flow)) return absl::OkStatus();
  return absl::InvalidArgumentError(
      absl::StrFormat("the obstacle of radius %g at (%g, %g) covers no cell", ball.radius,
                      ball.centre[0], ball.centre[1]));
}

Silhouette SilhouetteAlongX(const Mask& mask) {
  // A thin wall counts as covering the cells on its low side.
  const Block rows{{1, mask.extent[1], mask.extent[2]}};
  std::vector<bool> is_cut(rows.cells()), has_solid(mask.extent[1]);
  for (const auto& [cell, step] : mask.cuts) {
    if (Dot(step, step) == 1 && step > Cell()) is_cut[rows.IndexOf({0, cell[1], cell[2]})] = true;
  }
  Silhouette shadow;
  rows.ForEach([&](const Cell& first) {
    const auto row = mask.solid.begin() + mask.IndexOf(first);
    const bool is_clear = std::count(row, row + mask.extent[0], 0) == mask.extent[0];
    if (is_clear && !is_cut[rows.IndexOf(first)]) return;
    has_solid[first[1]] = true;
    ++shadow.area;
  });
  shadow.height = static_cast<double>(std::count(has_solid.begin(), has_solid.end(), true));
  return shadow;
}

}  // namespace hetd::flow
