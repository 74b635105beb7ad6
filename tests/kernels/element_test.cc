// The kinds of element, against closed forms.

#include "base/fem/element.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <random>
#include <vector>

#include "base/fem/cell.h"
#include "gtest/gtest.h"

namespace hetd::fem {
namespace {

// The reference cell, with its nodes moved a little at random.
struct Distorted {
  explicit Distorted(const Element& kind) : element(kind), nodes(kind.nodes) {
    std::iota(nodes.begin(), nodes.end(), 0);
    std::mt19937 random(kind.gmsh_type);
    std::uniform_real_distribution<double> shift(-0.02, 0.02);
    for (const Point& place : kind.places) {
      for (int m = 0; m < 3; ++m)
        points.push_back(m < kind.dimension ? place[m] + shift(random) : 0);
    }
  }
  Cell With(const std::vector<int32_t>& order) const { return {points.data(), order, &element}; }

  const Element& element;
  std::vector<int32_t> nodes;
  std::vector<double> points;
};

// ∫ xⁱ yʲ zᵏ over the reference cell.
double Moment(const Element& element, int i, int j, int k) {
  const auto factorial = [](int n) { return std::tgamma(n + 1); };
  const double triangle = factorial(i) * factorial(j) / factorial(i + j + 2);
  switch (element.figure) {
    case Figure::kTriangle:
    case Figure::kPrism:
      return triangle / (k + 1);
    case Figure::kTetrahedron:
      return factorial(i) * factorial(j) * factorial(k) / factorial(i + j + k + 3);
    case Figure::kPyramid:
      if (i % 2 + j % 2 > 0) return 0;
      return 4.0 / ((i + 1) * (j + 1)) * factorial(i + j + 2) * factorial(k) /
             factorial(i + j + k + 3);
    default:
      return 1.0 / ((i + 1) * (j + 1) * (k + 1));
  }
}

TEST(ElementTest, EachShapeFunctionIsOneAtItsNodeAlone) {
  for (const Element& element : Element::All()) {
    for (int node = 0; node < element.nodes; ++node) {
      const Shapes shapes = element.ShapesAt(element.places[node]);
      for (int i = 0; i < element.nodes; ++i)
        EXPECT_NEAR(shapes[i][0], i == node ? 1 : 0, 1e-14) << element.name << ", node " << i;
    }
  }
}

TEST(ElementTest, DerivativesAgreeWithDifferences) {
  constexpr double kStep = 1e-6;
  const Point at = {0.2, 0.15, 0.3};
  for (const Element& element : Element::All()) {
    for (int a = 0; a < 3; ++a) {
      Point low = at, high = at;
      low[a] -= kStep;
      high[a] += kStep;
      for (int i = 0; i < element.nodes; ++i) {
        const double rise = element.ShapesAt(high)[i][0] - element.ShapesAt(low)[i][0];
        EXPECT_NEAR(element.ShapesAt(at)[i][a + 1], rise / (2 * kStep), 1e-8) << element.name;
      }
    }
  }
}

TEST(ElementTest, QuadratureIsExactToTwiceTheOrder) {
  for (const Element& element : Element::All()) {
    for (int digits = 0; digits < std::pow(5, element.dimension); ++digits) {
      const int i = digits % 5, j = digits / 5 % 5, k = digits / 25;
      if (i + j + k > 2 * element.order) continue;
      double sum = 0;
      for (const auto& [at, weight] : QuadratureOn(element.figure, element.order))
        sum += weight * std::pow(at[0], i) * std::pow(at[1], j) * std::pow(at[2], k);
      EXPECT_NEAR(sum, Moment(element, i, j, k), 4e-15) << element.name << " " << i << j << k;
    }
  }
}

TEST(ElementTest, TheSidesOfACurvedCellEncloseItsVolume) {
  for (const Element& element : Element::All()) {
    if (element.dimension < 2) continue;
    const Distorted distorted(element);
    const Cell cell = distorted.With(distorted.nodes);
    double volume = 0, enclosed = 0;
    for (const auto& [weight, shapes] : element.samples)
      volume += weight * cell.MapAt(shapes).Determinant();
    for (const auto& [kind, nodes] : element.sides) {
      const Cell face = {cell.points, nodes, kind};
      for (const auto& [weight, shapes] : kind->samples) {
        const Mapping map = face.MapAt(shapes);
        enclosed += weight * (face.point(0)[0] + map.offset[0]) * map.Normal()[0];
      }
    }
    EXPECT_NEAR(enclosed, volume, 1e-6) << element.name;
    EXPECT_FALSE(cell.IsMirrored()) << element.name;
    EXPECT_TRUE(distorted.With(element.mirror).IsMirrored()) << element.name;
  }
}

TEST(ElementTest, APointIsFoundInACurvedCell) {
  for (const Element& element : Element::All()) {
    if (element.dimension < 2) continue;
    const Distorted distorted(element);
    const Cell cell = distorted.With(distorted.nodes);
    for (int node = 0; node < element.nodes; ++node) {
      const auto location = cell.Locate(cell.point(node));
      ASSERT_TRUE(location.has_value()) << element.name << ", node " << node;
      EXPECT_LT(space::Length(Minus(location->at, element.places[node])), 1e-7) << element.name;
    }
    EXPECT_FALSE(cell.Contains({1.2, 0.3, 0})) << element.name;
  }
}

}  // namespace
}  // namespace hetd::fem
