#include "client/formats/surface_figure.h"

#include <algorithm>
#include <array>
#include <cstdint>
#include <vector>

#include "tests/client/formats/reading.h"

namespace hetd::formats {
namespace {

using Colour = std::array<uint8_t, 3>;

struct Boxes {
  // With one value all over.
  void Add(const std::array<double, 3>& low, double edge, double value) {
    const auto first = static_cast<int32_t>(values.size());
    for (int corner = 0; corner < 8; ++corner) {
      for (int axis = 0; axis < 3; ++axis)
        points.push_back(low[axis] + edge * (corner >> axis & 1));
      values.push_back(value);
    }
    for (int axis = 0; axis < 3; ++axis) {
      const int u = 1 << (axis + 1) % 3, v = 1 << (axis + 2) % 3;
      for (const int at : {first, first + (1 << axis)})
        triangles.insert(triangles.end(), {at, at + u, at + v, at + u, at + v, at + u + v});
    }
  }
  Picture Draw() const { return DrawSurface({points, triangles, values}, "", {"u"}).value(); }

  std::vector<double> points, values;
  std::vector<int32_t> triangles;
};

Colour At(const Picture& picture, double right, double up) {
  const auto x = static_cast<int64_t>(right * static_cast<double>(picture.width));
  const auto y = static_cast<int64_t>(up * static_cast<double>(picture.height));
  const uint8_t* const pixel = &picture.samples[3 * (x + y * picture.width)];
  return {pixel[0], pixel[1], pixel[2]};
}

TEST(SurfaceFigureTest, AFlatFieldRisesAlongItsAxisWithoutSeams) {
  const std::vector<double> points = {0, 0, 5, 1, 0, 5, 1, 1, 5, 0, 1, 5},
                            x = {1e9, 1e9 + 8, 1e9 + 8, 1e9};
  const std::vector<int32_t> triangles = {0, 1, 2, 0, 3, 2};
  const Picture picture = DrawSurface({points, triangles, x}, "", {"u"}).value();
  uint8_t green = 0;
  for (int step = 3; step <= 9; ++step) {
    const Colour colour = At(picture, 0.1 * step, 0.3);
    EXPECT_GT(colour[1], green);
    green = colour[1];
    for (int up = 300; up < 900; ++up) ASSERT_EQ(At(picture, 0.1 * step, 1e-3 * up), colour);
  }
}

TEST(SurfaceFigureTest, WhatIsHiddenWidensTheScaleAndIsNotDrawn) {
  Boxes inner_first, inner_last, only_points;
  inner_first.Add({1, 1, 1}, 1, 10);
  for (Boxes* boxes : {&inner_first, &inner_last, &only_points}) boxes->Add({0, 0, 0}, 3, 20);
  inner_last.Add({1, 1, 1}, 1, 10);
  const Picture alone = only_points.Draw();
  only_points.points.insert(only_points.points.end(), {1, 1, 1});
  only_points.values.push_back(10);

  const Picture picture = inner_first.Draw();
  EXPECT_TRUE(picture.samples == inner_last.Draw().samples);
  EXPECT_TRUE(picture.samples == only_points.Draw().samples);
  EXPECT_GT(At(picture, 0.4, 0.5)[1], 160);  // The light end of the scale.
  EXPECT_LT(At(alone, 0.4, 0.5)[1], 40);
}

TEST(SurfaceFigureTest, EachSideOfABoxHasItsOwnShade) {
  Boxes box;
  box.Add({0, 0, 0}, 1, 1);
  box.points.insert(box.points.end(), {0, 0, 0});
  box.values.push_back(0);
  const Picture picture = box.Draw();
  const Colour top = At(picture, 0.5, 0.82), front = At(picture, 0.35, 0.5),
               side = At(picture, 0.8, 0.5);
  EXPECT_GT(top[1], front[1]);
  EXPECT_GT(front[1], side[1]);
  EXPECT_LT(std::max({top[2], front[2], side[2]}), 200);  // None is the background.
}

TEST(SurfaceFigureTest, RefusesASurfaceWithoutArea) {
  const std::vector<double> points = {0, 0, 0, 1, 0, 0, 2, 0, 0}, values = {1, 2, 3};
  for (const std::vector<int32_t>& triangles : {std::vector<int32_t>{}, {0, 1, 2}}) {
    EXPECT_THAT(DrawSurface({points, triangles, values}, "", {"u"}).status().message(),
                testing::HasSubstr("no area"));
  }
}

}  // namespace
}  // namespace hetd::formats
