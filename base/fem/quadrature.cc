#include "base/fem/quadrature.h"

#include <algorithm>
#include <cmath>

namespace hetd::fem {
namespace {

using Rule = std::vector<QuadraturePoint>;

// Gauss and Legendre's, of 2 to 4 points.
Rule OnLine(int count) {
  Rule rule;
  const auto add_pair = [&](double square, double weight) {
    for (const int sign : {-1, 1}) rule.push_back({{(1 + sign * std::sqrt(square)) / 2}, weight});
  };
  if (count == 2) add_pair(1. / 3, 0.5);
  if (count == 3) {
    add_pair(0.6, 5. / 18);
    rule.push_back({{0.5}, 4. / 9});
  }
  if (count == 4) {
    for (const int sign : {-1, 1})
      add_pair((3 + 2 * sign * std::sqrt(1.2)) / 7, (18 - sign * std::sqrt(30.0)) / 72);
  }
  return rule;
}

// Sweeps `base` along an axis.
Rule Extruded(const Rule& base, int axis, int count) {
  Rule rule;
  for (const QuadraturePoint& level : OnLine(count)) {
    for (QuadraturePoint point : base) {
      point.at[axis] = level.at[0];
      point.weight *= level.weight;
      rule.push_back(point);
    }
  }
  return rule;
}

// Adds a point for each order of a simplex's barycentric coordinates.
void AddOrbit(std::vector<double> coordinates, double weight, Rule& rule) {
  std::ranges::sort(coordinates);
  for (bool is_new = true; is_new; is_new = std::ranges::next_permutation(coordinates).found) {
    rule.push_back({{}, weight});
    std::copy(coordinates.begin() + 1, coordinates.end(), rule.back().at.begin());
  }
}

// Of degree 2 or 4.
Rule OnTriangle(int order) {
  Rule rule;
  const auto add = [&](double a, double weight) { AddOrbit({a, a, 1 - 2 * a}, weight, rule); };
  if (order == 1) {
    add(1. / 6, 1. / 6);
    return rule;
  }
  const double root = std::sqrt(10.0);
  for (const int sign : {-1, 1}) {
    add((8 - root + sign * std::sqrt(38 - 44 * std::sqrt(0.4))) / 18,
        (620 + sign * std::sqrt(213125 - 53320 * root)) / 7440);
  }
  return rule;
}

// Of degree 2, or Walkington's of degree 5.
Rule OnTetrahedron(int order) {
  Rule rule;
  const auto add = [&](double a, double weight) { AddOrbit({a, a, a, 1 - 3 * a}, weight, rule); };
  if (order == 1) {
    add((5 - std::sqrt(5.0)) / 20, 1. / 24);
    return rule;
  }
  add(0.31088591926330060980, 0.018781320953002641800);
  add(0.092735250310891226402, 0.012248840519393658257);
  constexpr double kNear = 0.045503704125649649492;
  AddOrbit({kNear, kNear, 0.5 - kNear, 0.5 - kNear}, 0.0070910034628469110730, rule);
  return rule;
}

// A cube whose top is drawn into the apex, where the rational shape functions are polynomials.
Rule OnPyramid(int order) {
  Rule rule = Extruded(QuadratureOn(Figure::kQuadrangle, order), 2, order + 2);
  for (auto& [at, weight] : rule) {
    const double width = 1 - at[2];
    at = {(2 * at[0] - 1) * width, (2 * at[1] - 1) * width, at[2]};
    weight *= 4 * width * width;
  }
  return rule;
}

}  // namespace

std::vector<QuadraturePoint> QuadratureOn(Figure figure, int order) {
  switch (figure) {
    case Figure::kPoint:
      break;
    case Figure::kLine:
      return OnLine(order + 1);
    case Figure::kTriangle:
      return OnTriangle(order);
    case Figure::kQuadrangle:
      return Extruded(OnLine(order + 1), 1, order + 1);
    case Figure::kTetrahedron:
      return OnTetrahedron(order);
    case Figure::kPrism:
      return Extruded(OnTriangle(order), 2, order + 1);
    case Figure::kHexahedron:
      return Extruded(QuadratureOn(Figure::kQuadrangle, order), 2, order + 1);
    case Figure::kPyramid:
      return OnPyramid(order);
  }
  return {{{}, 1}};
}

}  // namespace hetd::fem
