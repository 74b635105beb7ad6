#include "base/fem/coefficients.h"

#include <algorithm>
#include <cmath>

namespace hetd::fem {
namespace {

// SUPG's τ: the least that keeps a one-dimensional solution monotone, h / 2|v| × (1 − 1 / Pe).
double TimeScale(const Cell& cell, const double* c) {
  const Streamline line = Streamline::Of(cell, c);
  if (line.speed == 0) return 0;
  const double tau = (line.length / 2 - line.diffusion / line.speed) / line.speed;
  return c[kReaction] > 0 ? std::min(tau, 1 / c[kReaction]) : tau;
}

}  // namespace

Streamline Streamline::Of(const Cell& cell, const double* c) {
  Point along = VelocityOf(c), flux;
  if (cell.element->dimension == 2) along[2] = 0;
  if (along == Point()) return {};
  const double speed = std::hypot(along[0], along[1], along[2]);
  for (double& part : along) part /= speed;
  for (int a = 0; a < 3; ++a) flux[a] = Dot(&c[DiffusionAt(a, 0)], along);
  double low = 0, high = 0;
  for (size_t i = 1; i < cell.nodes.size(); ++i) {
    const double at = Dot(along, Minus(cell.point(i), cell.point(0)));
    low = std::min(low, at);
    high = std::max(high, at);
  }
  return {speed, (high - low) / cell.element->order, flux, Dot(flux, along)};
}

bool NeedsUpwinding(const Cell& cell, const double* c) { return TimeScale(cell, c) > 0; }

Point UpwindShift(const Cell& cell, const double* c) {
  const double tau = TimeScale(cell, c);
  if (!(tau > 0)) return {};
  const Point v = VelocityOf(c);
  return {tau * v[0], tau * v[1], tau * v[2]};
}

// The coefficients can express the new test function.
bool AddUpwinding(const Cell& cell, const double* c, double* sum) {
  const Point shift = UpwindShift(cell, c), v = VelocityOf(c);
  if (shift == Point()) return false;
  for (int a = 0; a < 3; ++a) {
    sum[4 * (a + 1)] += shift[a] * c[kReaction];
    for (int b = 0; b < 3; ++b) sum[DiffusionAt(a, b)] += shift[a] * v[b];
    sum[kSource + a + 1] += shift[a] * c[kSource];
  }
  return true;
}

}  // namespace hetd::fem
