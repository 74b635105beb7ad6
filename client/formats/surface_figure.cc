#include "client/formats/surface_figure.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <optional>
#include <utility>
#include <vector>

#include "base/vector3.h"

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
      : plot_(plot), is_shaded_(is_shaded), sights_(plot.spots().size()) {}

  // The corners are in the view's axes.
  void Paint(const std::array<Vector3, 3>& corners, const std::array<double, 3>& values);
  // Darkens the spots at creases, and at the rim of whatever stands before something else.
  void Outline();

 private:
  struct Sight {
    double nearness = -HUGE_VAL;
    std::array<float, 3> normal = {};  // Of unit length, towards the viewer.
  };

  double step_right() const { return (plot_.x().high - plot_.x().low) / plot_.width(); }
  double step_up() const { return (plot_.y().high - plot_.y().low) / plot_.height(); }
  bool HasEdge(const Sight& a, const Sight& b, int axis) const;

  Plot& plot_;
  bool is_shaded_;
  std::vector<Sight> sights_;
};

void Painter::Paint(const std::array<Vector3, 3>& corners, const std::array<double, 3>& values) {
  const Vector3 area =
      space::Cross(space::Minus(corners[1], corners[0]), space::Minus(corners[2], corners[0]));
  if (area[2] == 0) return;
  Sight sight;
  for (int axis = 0; axis < 3; ++axis)
    sight.normal[axis] =
        static_cast<float>(area[axis] / std::copysign(space::Length(area), area[2]));
  const auto facing = static_cast<float>(std::max(space::Dot(sight.normal, kLamp), 0.0));
  const float light = is_shaded_ ? std::lerp(kShadeLight, 1.0F, facing) : 1;

  // In spots, whose centres are at whole numbers.
  std::array<double, 3> x, y;
  for (int k = 0; k < 3; ++k) {
    x[k] = (corners[k][0] - plot_.x().low) / step_right() - 0.5;
    y[k] = (corners[k][1] - plot_.y().low) / step_up() - 0.5;
  }
  const auto covered = [](const std::array<double, 3>& at, int64_t count) {
    const auto [low, high] = std::ranges::minmax(at);
    return std::pair(std::max<int64_t>(std::llround(std::ceil(low)), 0),
                     std::min<int64_t>(std::llround(std::floor(high)), count - 1));
  };
  const auto [left, right] = covered(x, plot_.width());
  const auto [bottom, top] = covered(y, plot_.height());
  const double whole = area[2] / step_right() / step_up();
  for (int64_t j = bottom; j <= top; ++j) {
    for (int64_t i = left; i <= right; ++i) {
      std::array<double, 3> weights;
      for (int k = 0; k < 3; ++k) {
        const int a = (k + 1) % 3, b = (k + 2) % 3;
        weights[k] = ((x[a] - i) * (y[b] - j) - (x[b] - i) * (y[a] - j)) / whole;
      }
      // With some slack, so that no spot falls between two triangles.
      if (!(std::ranges::min(weights) >= -1e-9)) continue;
      sight.nearness = space::Dot(weights, Vector3{corners[0][2], corners[1][2], corners[2][2]});
      Sight& known = sights_[i + j * plot_.width()];
      if (sight.nearness <= known.nearness) continue;
      known = sight;
      plot_.at(i, j) = {static_cast<float>(space::Dot(weights, values)), light};
    }
  }
}

// `b` is the next spot along `axis`. On one smooth surface it lies close to the plane of `a`.
bool Painter::HasEdge(const Sight& a, const Sight& b, int axis) const {
  if (std::isinf(a.nearness) || std::isinf(b.nearness)) return a.nearness != b.nearness;
  const double step = axis == 0 ? step_right() : step_up();
  const double off_plane = a.normal[axis] * step + a.normal[2] * (b.nearness - a.nearness);
  return space::Dot(a.normal, b.normal) < kCreaseCosine || std::abs(off_plane) > 2 * step;
}

void Painter::Outline() {
  const int64_t width = plot_.width();
  for (int64_t j = 0; j + 1 < plot_.height(); ++j) {
    for (int64_t i = 0; i + 1 < width; ++i) {
      for (const int axis : {0, 1}) {
        const int64_t next_i = i + 1 - axis, next_j = j + axis;
        if (HasEdge(sights_[i + j * width], sights_[next_i + next_j * width], axis))
          plot_.at(i, j).light = plot_.at(next_i, next_j).light = kEdgeLight;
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
