#include "client/flow/outline.h"

#include <algorithm>
#include <cmath>

namespace hetd::flow {

Outline::Outline(const Vector3& origin, const Vector3& normal, absl::Span<const Segment> segments)
    : origin_(origin), normal_(normal), axes_{Across(normal), Cross(normal, Across(normal))} {
  edges_.reserve(segments.size());
  for (const auto& [from, to] : segments) {
    edges_.push_back({Project(from), Project(to)});
    for (const auto& [first, second] : edges_.back()) bounds_.Add({first, second, 0});
  }
}

Outline::Point Outline::Project(const Vector3& place) const {
  const Vector3 offset = Minus(place, origin_);
  return {Dot(offset, axes_[0]), Dot(offset, axes_[1])};
}

Vector3 Outline::PlaceOf(const Point& point) const {
  return Moved(Moved(origin_, axes_[0], point[0]), axes_[1], point[1]);
}

std::vector<double> Outline::CrossingsAt(double first) const {
  std::vector<double> crossings;
  for (const auto& [a, b] : edges_) {
    if ((a[0] <= first) != (b[0] <= first))
      crossings.push_back(std::lerp(a[1], b[1], (first - a[0]) / (b[0] - a[0])));
  }
  std::ranges::sort(crossings);
  return crossings;
}

bool Outline::Contains(const Point& point) const {
  const std::vector<double> crossings = CrossingsAt(point[0]);
  return (std::ranges::lower_bound(crossings, point[1]) - crossings.begin()) % 2 != 0;
}

std::optional<double> Outline::Meet(const Point& from, const Point& to) const {
  const auto area = [](const Point& a, const Point& b, const Point& c) {
    return (b[0] - a[0]) * (c[1] - a[1]) - (b[1] - a[1]) * (c[0] - a[0]);
  };
  std::optional<double> nearest;
  for (const auto& [a, b] : edges_) {
    if ((area(from, to, a) > 0) == (area(from, to, b) > 0)) continue;
    const double before = area(a, b, from), part = before / (before - area(a, b, to));
    if (part >= 0 && part <= nearest.value_or(1)) nearest = part;
  }
  return nearest;
}

Outline::Samples Outline::Sample(int count) const {
  if (edges_.empty()) return {};
  Samples samples{
      .spacing =
          std::max(std::sqrt(bounds_.side(0) * bounds_.side(1)), bounds_.longest() / 8) / count};
  if (!(samples.spacing > 0)) return {};
  const auto above = [&](double x) { return static_cast<int64_t>(std::ceil(x / samples.spacing)); };
  for (int64_t i = above(bounds_.low[0]); i < above(bounds_.high[0]); ++i) {
    const std::vector<double> crossings = CrossingsAt(static_cast<double>(i) * samples.spacing);
    for (size_t k = 0; k + 1 < crossings.size(); k += 2) {
      for (int64_t j = above(crossings[k]); j < above(crossings[k + 1]); ++j)
        samples.cells.push_back({i, j, 0});
    }
  }
  return samples;
}

}  // namespace hetd::flow
