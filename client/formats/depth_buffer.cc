#include "client/formats/depth_buffer.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace hetd::formats {
namespace {

using space::Vector3;

// How far below 0 a weight may be, so that no spot falls between two triangles.
constexpr double kSlack = 1e-9;

// The first of the `count` spots whose centre lies from `low` to `high`, and the end.
std::pair<int64_t, int64_t> SpotsBetween(double low, double high, int64_t count) {
  const auto clamped = [&](double at) {
    return static_cast<int64_t>(std::clamp(at, 0.0, static_cast<double>(count)));
  };
  return {clamped(std::ceil(low - 0.5)), clamped(std::floor(high + 0.5))};
}

}  // namespace

DepthBuffer::DepthBuffer(int64_t width, int64_t height)
    : width_(width), height_(height), nearness_(width * height, -HUGE_VAL) {}

// Along a row each weight is linear, so the work on a long sliver is its area and not its box's.
void DepthBuffer::Draw(const std::array<Vector3, 3>& corners, Paint paint) {
  const auto& [a, b, c] = corners;
  const double area = space::Cross(space::Minus(b, a), space::Minus(c, a))[2];
  if (!std::isnormal(area)) return;
  const Vector3 depths = {a[2], b[2], c[2]};
  const Vector3 slopes = {(b[1] - c[1]) / area, (c[1] - a[1]) / area, (a[1] - b[1]) / area};
  const auto [bottom, top] = std::minmax({a[1], b[1], c[1]});
  const auto [left, right] = std::minmax({a[0], b[0], c[0]});
  for (auto [j, end_row] = SpotsBetween(bottom, top, height_); j < end_row; ++j) {
    const double rise = (static_cast<double>(j) + 0.5 - a[1]) / area;
    const Vector3 above_a = {1 + (c[0] - b[0]) * rise, (a[0] - c[0]) * rise, (b[0] - a[0]) * rise};
    double low = left, high = right;
    for (int k = 0; k < 3; ++k) {
      if (slopes[k] > 0) low = std::max(low, a[0] - (above_a[k] + kSlack) / slopes[k]);
      if (slopes[k] < 0) high = std::min(high, a[0] - (above_a[k] + kSlack) / slopes[k]);
    }
    for (auto [i, end] = SpotsBetween(low, high, width_); i < end; ++i) {
      Vector3 weights = above_a;
      for (int k = 0; k < 3; ++k) weights[k] += slopes[k] * (static_cast<double>(i) + 0.5 - a[0]);
      const double nearness = space::Dot(weights, depths);
      double& known = nearness_[i + j * width_];
      if (nearness > known && paint(i, j, weights)) known = nearness;
    }
  }
}

}  // namespace hetd::formats
