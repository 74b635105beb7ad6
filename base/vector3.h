// Points and vectors in space.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>

namespace hetd::space {

using Vector3 = std::array<double, 3>;

inline Vector3 Minus(const Vector3& a, const Vector3& b) {
  return {a[0] - b[0], a[1] - b[1], a[2] - b[2]};
}
inline double Dot(const auto& a, const auto& b) { return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]; }
inline double Length(const Vector3& a) { return std::sqrt(Dot(a, a)); }
inline Vector3 Cross(const Vector3& a, const Vector3& b) {
  return {a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]};
}

// The least box that holds the points added to it. It starts empty.
struct Bounds {
  void Add(const Vector3& point) {
    for (int axis = 0; axis < 3; ++axis) {
      low[axis] = std::min(low[axis], point[axis]);
      high[axis] = std::max(high[axis], point[axis]);
    }
  }
  bool Meets(const Bounds& other) const {
    for (int axis = 0; axis < 3; ++axis) {
      if (low[axis] > other.high[axis] || high[axis] < other.low[axis]) return false;
    }
    return true;
  }
  double side(int axis) const { return high[axis] - low[axis]; }
  double longest() const { return std::max({side(0), side(1), side(2)}); }
  double middle(int axis) const { return low[axis] + side(axis) / 2; }

  Vector3 low = {HUGE_VAL, HUGE_VAL, HUGE_VAL};
  Vector3 high = {-HUGE_VAL, -HUGE_VAL, -HUGE_VAL};
};

}  // namespace hetd::space
