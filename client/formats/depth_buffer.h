// Finds which of many triangles each spot of a plot shows.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "absl/functional/function_ref.h"
#include "base/vector3.h"

namespace hetd::formats {

class DepthBuffer {
 public:
  // Is given a spot, and the weights of the corners at its centre. Returns whether the triangle
  // hides what lies behind it there.
  using Paint = absl::FunctionRef<bool(int64_t i, int64_t j, const space::Vector3& weights)>;

  DepthBuffer(int64_t width, int64_t height);

  // Calls `paint` on each spot at which the triangle is the nearest so far. A corner is given in
  // spots from the bottom left, to the right and upwards, and then by how near it is to the viewer.
  void Draw(const std::array<space::Vector3, 3>& corners, Paint paint);

  // It is minus infinity where there is no triangle.
  double nearness(int64_t i, int64_t j) const { return nearness_[i + j * width_]; }

 private:
  int64_t width_, height_;
  std::vector<double> nearness_;
};

}  // namespace hetd::formats
