#include "client/flow/picture.h"

#include <algorithm>
#include <cmath>
#include <vector>

#include "absl/strings/str_format.h"
#include "client/flow/wall_file.h"
#include "client/formats/depth_buffer.h"
#include "client/formats/figure.h"

namespace hetd::flow {
namespace {

using formats::Plot;

// The lattice's axes as the figure has them. A vessel lies along its longer one.
struct View {
  explicit View(const Case& flow) : extent(flow.spec.extent()) {
    depth = static_cast<int>(extent.rend() - std::min_element(extent.rbegin(), extent.rend()) - 1);
    right = depth == 0 ? 1 : 0;
    up = depth == 2 ? 1 : 2;
    if (flow.is_vessel() && extent[up] > extent[right]) std::swap(right, up);
  }

  // Towards the viewer.
  double nearness(const Vector3& place) const {
    return (up - right + 3) % 3 == 1 ? place[depth] : -place[depth];
  }

  Cell extent;
  int right, up, depth;
};

Plot PlotOf(const Case& flow, const View& view) {
  const Units& units = flow.units;
  const double longest = units.length * static_cast<double>(view.extent[view.right]);
  const auto [scale, unit] = !units.are_si ? std::pair(1.0, "cells")
                             : longest < 1 ? std::pair(1e3, "mm")
                                           : std::pair(1.0, "m");
  const auto axis_of = [&, scale = scale, unit = unit](int axis) {
    return formats::PlotAxis{
        absl::StrFormat("%c (%s)", "xyz"[axis], unit), scale * units.corner[axis],
        scale * (units.corner[axis] + units.length * static_cast<double>(view.extent[axis]))};
  };
  return {axis_of(view.right), axis_of(view.up)};
}

double Derivative(const Snapshot& now, const Cell& cell, int component, int axis) {
  Cell low = cell, high = cell;
  low[axis] = std::max<int64_t>(cell[axis] - 1, 0);
  high[axis] = std::min(cell[axis] + 1, now.flow.spec.extent()[axis] - 1);
  return (now.VelocityAt(high)[component] - now.VelocityAt(low)[component]) /
         (static_cast<double>(std::max<int64_t>(high[axis] - low[axis], 1)) *
          now.flow.units.length);
}

// A value for each line of sight, or NaN where it meets no fluid.
class Image {
 public:
  Image(const std::string& name, const Snapshot& now, const View& view)
      : block_{{view.extent[view.right], view.extent[view.up], 1}}, values_(block_.cells(), NAN) {
    const Mask mask = now.flow.mask();
    std::vector<float> fastest(values_.size(), -1);
    now.field.ForEach([&](const Cell& cell, const Flow& flow) {
      if (!now.flow.is_vessel() && cell[view.depth] != view.extent[view.depth] / 2) return;
      const int64_t index = block_.IndexOf({cell[view.right], cell[view.up], 0});
      const auto speed = static_cast<float>(Length(flow.velocity));
      if (speed <= fastest[index] || !mask.IsFluid(cell)) return;
      fastest[index] = speed;
      values_[index] =
          static_cast<float>(name == "pressure"    ? now.PressureAt(cell)
                             : name == "vorticity" ? Derivative(now, cell, view.up, view.right) -
                                                         Derivative(now, cell, view.right, view.up)
                                                   : speed * now.flow.units.speed());
    });
  }

  bool HasFluidAt(double x, double y) const {
    return !std::isnan(values_[block_.IndexOf(CellAround({x, y, 0}))]);
  }

  // Between the centres that have one, or NaN.
  double At(double x, double y) const {
    double sum = 0, weights = 0;
    ForEachNeighbour({x, y, 0.5}, [&](const Cell& cell, double weight) {
      if (!block_.Has(cell) || std::isnan(values_[block_.IndexOf(cell)])) return;
      sum += weight * values_[block_.IndexOf(cell)];
      weights += weight;
    });
    return weights > 0 ? sum / weights : NAN;
  }

 private:
  Block block_;
  std::vector<float> values_;
};

// Calls visit(the spot, the point of the wall that it shows, the cosine of the wall's tilt).
void ForEachSpotOfWall(const WallSurface& surface, const View& view, Plot& plot,
                       const auto& visit) {
  const double x_scale = plot.width() / static_cast<double>(view.extent[view.right]);
  const double y_scale = plot.height() / static_cast<double>(view.extent[view.up]);
  formats::DepthBuffer depths(plot.width(), plot.height());
  for (size_t triangle = 0; triangle < surface.triangles.size(); ++triangle) {
    const std::array<Vector3, 3> corners = surface.CornersOf(triangle);
    const Vector3 area = Cross(Minus(corners[1], corners[0]), Minus(corners[2], corners[0]));
    if (area[view.depth] == 0) continue;
    const double facing = std::abs(area[view.depth]) / Length(area);
    const auto in_spots = [&](int k) {
      const Vector3& place = corners[k];
      return Vector3{place[view.right] * x_scale, place[view.up] * y_scale, view.nearness(place)};
    };
    const auto paint = [&](int64_t i, int64_t j, const Vector3& weights) {
      Vector3 place = {};
      for (int k = 0; k < 3; ++k) place = Moved(place, corners[k], weights[k]);
      return visit(plot.at(i, j), place, facing);
    };
    depths.Draw({in_spots(0), in_spots(1), in_spots(2)}, paint);
  }
}

void PaintWall(const std::string& name, const Snapshot& now, const View& view, Plot& plot) {
  const WallInterpolator interpolator(view.extent, now.flow.wall);
  const std::vector<WallValues> values = WallValuesOf(now);
  const auto member = name == "osi" ? &WallValues::oscillatory_index : &WallValues::mean_magnitude;
  ForEachSpotOfWall(now.flow.surface, view, plot,
                    [&](Plot::Spot& spot, const Vector3& place, double facing) {
                      const WallInterpolator::Terms terms = interpolator.At(place);
                      if (terms.empty()) return false;
                      spot = {.value = 0, .light = static_cast<float>(0.72 + 0.28 * facing)};
                      for (const auto& [point, weight] : terms)
                        spot.value += static_cast<float>(weight * values[point].*member);
                      return true;
                    });
}

void PaintFluid(const std::string& name, const Snapshot& now, const View& view, Plot& plot) {
  const Image image(name, now, view);
  if (now.flow.is_vessel()) {
    ForEachSpotOfWall(
        now.flow.surface, view, plot, [&](Plot::Spot& spot, const Vector3& place, double) {
          if (std::isnan(spot.value))
            spot.value = static_cast<float>(image.At(place[view.right], place[view.up]));
          return true;
        });
  }
  // A vessel's outline is its wall's, but one that is seen through its openings has no wall there.
  for (int64_t j = 0; j < plot.height(); ++j) {
    for (int64_t i = 0; i < plot.width(); ++i) {
      const double x = (i + 0.5) / plot.width() * view.extent[view.right],
                   y = (j + 0.5) / plot.height() * view.extent[view.up];
      const auto is_inside = [&](double dx, double dy) {
        return image.HasFluidAt(std::clamp(x + dx, 0.0, view.extent[view.right] - 0.5),
                                std::clamp(y + dy, 0.0, view.extent[view.up] - 0.5));
      };
      const bool is_fluid =
          is_inside(0, 0) && (!now.flow.is_vessel() || (is_inside(-1, -1) && is_inside(1, 1) &&
                                                        is_inside(-1, 1) && is_inside(1, -1)));
      if (is_fluid) plot.at(i, j).value = static_cast<float>(image.At(x, y));
    }
  }
}

formats::ColourScale ScaleOf(const std::string& name, const Snapshot& now) {
  const auto with_unit = [&](const char* quantity, const char* unit) {
    return absl::StrFormat("%s (%s)", quantity, now.flow.units.are_si ? unit : "lattice units");
  };
  using enum formats::ColourScale::Range;
  // Vorticity and shear peak in a few cells, which would leave the rest pale.
  if (name == "vorticity") return {with_unit("Vorticity", "1/s"), kAroundZero, 0.02};
  if (name == "pressure") return {with_unit("Pressure", "Pa"), kOfValues, 0.001};
  if (name == "osi") return {"Oscillatory shear index", kFromZero};
  if (name != "wall-shear-stress") return {with_unit("Speed", "m/s"), kFromZero};
  return {
      with_unit(now.means.empty() ? "Wall shear stress" : "Time-averaged wall shear stress", "Pa"),
      kFromZero, 0.005};
}

}  // namespace

bool IsOfWall(const std::string& name) { return name == "wall-shear-stress" || name == "osi"; }

absl::Status CheckPicture(const std::string& name, const Case& flow) {
  if (flow.is_vessel() || !IsOfWall(name)) return absl::OkStatus();
  return absl::InvalidArgumentError(absl::StrFormat("--picture %s needs --vessel", name));
}

absl::StatusOr<formats::Picture> DrawFlow(const std::string& name, const Snapshot& now) {
  const Case& flow = now.flow;
  const View view(flow);
  Plot plot = PlotOf(flow, view);
  (IsOfWall(name) ? PaintWall : PaintFluid)(name, now, view, plot);
  std::string title = flow.name.substr(flow.name.rfind('/') + 1);
  title += flow.units.are_si ? absl::StrFormat(" at %.4g s", now.time())
                             : absl::StrFormat(" at step %d", now.step);
  if (flow.spec.dimensions() == 3 && !IsOfWall(name)) {
    title += flow.is_vessel() ? ", in the fastest cell along " : ", in the middle of ";
    title += "xyz"[view.depth];
  }
  return DrawFigure(plot, title, ScaleOf(name, now), /*is_on_solid=*/!flow.is_vessel());
}

}  // namespace hetd::flow
