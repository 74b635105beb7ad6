#include "client/formats/surface_figure.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <optional>
#include <utility>
#include <vector>

#include "base/vector3.h"
#include "client/formats/depth_buffer.h"

namespace hetd::formats {
namespace {

using space::Bounds, space::Vector3;

// To the right, upwards and towards the viewer.
using View = std::array<Vector3, 3>;

constexpr double kTurn = 0.6, kElevation = 0.5;  // In radians.
constexpr Vector3 kLamp = {-0.36, 0.48, 0.8};    // In the view's axes.
constexpr float kShadeLight = 0.8, kEdgeLight = 0.3;
constexpr double kCreaseCosine = 0.8;  // Facets that meet at a sharper angle get a line.

Vector3 PointOf(const SurfaceField& field, int64_t index) {
  return {field.points[3 * index], field.points[3 * index + 1], field.points[3 * index + 2]};
}

// The two axes of its plane, if it has one.
std::optional<std::pair<int, int>> FlatAxes(const Bounds& bounds) {
  for (const int across : {2, 1, 0}) {
    if (bounds.side(across) <= 1e-9 * bounds.longest())
      return std::pair(across == 0 ? 1 : 0, across == 2 ? 1 : 2);
  }
  return std::nullopt;
}

View ViewOf(const std::optional<std::pair<int, int>>& flat) {
  View view = {};
  if (flat) {
    view[0][flat->first] = view[1][flat->second] = 1;
  } else {
    view[0] = {std::cos(kTurn), std::sin(kTurn), 0};
    view[1] = {-view[0][1] * std::sin(kElevation), view[0][0] * std::sin(kElevation),
               std::cos(kElevation)};
  }
  view[2] = space::Cross(view[0], view[1]);
  return view;
}

// Paints the nearest triangle at each spot of a plot.
class Painter {
 public:
  Painter(Plot& plot, bool is_shaded)
      : plot_(plot),
        is_shaded_(is_shaded),
        depths_(plot.width(), plot.height()),
        normals_(plot.spots().size()) {}

  // The corners are in the view's axes.
  void Paint(const std::array<Vector3, 3>& corners, const std::array<double, 3>& values);
  // Darkens the spots at creases, and at the rim of whatever stands before something else.
  void Outline();

 private:
  using Normal = std::array<float, 3>;  // Of unit length, towards the viewer.

  double step_right() const { return (plot_.x().high - plot_.x().low) / plot_.width(); }
  double step_up() const { return (plot_.y().high - plot_.y().low) / plot_.height(); }
  bool HasEdge(int64_t i, int64_t j, int axis) const;

  Plot& plot_;
  bool is_shaded_;
  DepthBuffer depths_;
  std::vector<Normal> normals_;
};

void Painter::Paint(const std::array<Vector3, 3>& corners, const std::array<double, 3>& values) {
  const Vector3 area =
      space::Cross(space::Minus(corners[1], corners[0]), space::Minus(corners[2], corners[0]));
  if (area[2] == 0) return;
  Normal normal;
  for (int axis = 0; axis < 3; ++axis)
    normal[axis] = static_cast<float>(area[axis] / std::copysign(space::Length(area), area[2]));
  const auto facing = static_cast<float>(std::max(space::Dot(normal, kLamp), 0.0));
  const float light = is_shaded_ ? std::lerp(kShadeLight, 1.0F, facing) : 1;

  std::array<Vector3, 3> in_spots = corners;
  for (auto& [right, up, nearness] : in_spots) {
    right = (right - plot_.x().low) / step_right();
    up = (up - plot_.y().low) / step_up();
  }
  depths_.Draw(in_spots, [&](int64_t i, int64_t j, const Vector3& weights) {
    normals_[i + j * plot_.width()] = normal;
    plot_.at(i, j) = {static_cast<float>(space::Dot(weights, values)), light};
    return true;
  });
}

// Between a spot and the next along `axis`, which on a smooth surface lies close to its plane.
bool Painter::HasEdge(int64_t i, int64_t j, int axis) const {
  const int64_t next_i = i + 1 - axis, next_j = j + axis;
  const double here = depths_.nearness(i, j), there = depths_.nearness(next_i, next_j);
  if (std::isinf(here) || std::isinf(there)) return here != there;
  const Normal &a = normals_[i + j * plot_.width()], &b = normals_[next_i + next_j * plot_.width()];
  const double step = axis == 0 ? step_right() : step_up();
  const double off_plane = a[axis] * step + a[2] * (there - here);
  return space::Dot(a, b) < kCreaseCosine || std::abs(off_plane) > 2 * step;
}

void Painter::Outline() {
  for (int64_t j = 0; j + 1 < plot_.height(); ++j) {
    for (int64_t i = 0; i + 1 < plot_.width(); ++i) {
      for (const int axis : {0, 1}) {
        if (HasEdge(i, j, axis))
          plot_.at(i, j).light = plot_.at(i + 1 - axis, j + axis).light = kEdgeLight;
      }
    }
  }
}

Plot PlotOf(const Bounds& seen, const View& view, const std::optional<std::pair<int, int>>& flat) {
  const auto name = [](int axis) { return std::string(1, "xyz"[axis]); };
  if (flat) {
    return {{name(flat->first), seen.low[0], seen.high[0]},
            {name(flat->second), seen.low[1], seen.high[1]}};
  }
  std::vector<Plot::Arrow> arrows;
  for (const int axis : {0, 1, 2}) arrows.push_back({name(axis), view[0][axis], view[1][axis]});
  const double margin = 0.005 * std::max(seen.side(0), seen.side(1));  // For the outline.
  return {{"", seen.low[0] - margin, seen.high[0] + margin},
          {"", seen.low[1] - margin, seen.high[1] + margin},
          std::move(arrows)};
}

}  // namespace

absl::StatusOr<Picture> DrawSurface(const SurfaceField& field, const std::string& title,
                                    ColourScale scale) {
  Bounds bounds, seen;
  for (const int32_t point : field.triangles) bounds.Add(PointOf(field, point));
  const std::optional<std::pair<int, int>> flat = FlatAxes(bounds);
  const View view = ViewOf(flat);
  const auto in_view = [&](int32_t point) {
    const Vector3 place = PointOf(field, point);
    return Vector3{space::Dot(view[0], place), space::Dot(view[1], place),
                   space::Dot(view[2], place)};
  };
  for (const int32_t point : field.triangles) seen.Add(in_view(point));
  if (!(seen.side(0) > 0 && seen.side(1) > 0))
    return absl::InvalidArgumentError("the surface has no area to draw");

  scale.hidden.assign(field.values.begin(), field.values.end());
  if (scale.range == ColourScale::Range::kOfValues) {
    const auto [low, high] = std::ranges::minmax(field.values);
    // What differs by less is only the solver's noise, and gets one colour.
    const double noise = 1e-9 * std::abs(high);
    scale.base = low;
    for (double& value : scale.hidden) value = high - low > noise ? value - low : 0;
  }
  const std::vector<double>& values = scale.hidden;
  Plot plot = PlotOf(seen, view, flat);
  Painter painter(plot, /*is_shaded=*/!flat);
  for (size_t at = 0; at < field.triangles.size(); at += 3) {
    const int32_t a = field.triangles[at], b = field.triangles[at + 1], c = field.triangles[at + 2];
    painter.Paint({in_view(a), in_view(b), in_view(c)}, {values[a], values[b], values[c]});
  }
  if (!flat) painter.Outline();
  return DrawFigure(plot, title, scale, /*is_on_solid=*/false);
}

}  // namespace hetd::formats
