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
  if (along == Point()) return {};
  const double speed = std::hypot(along[0], along[1], along[2]);
  for (double& part : along) part /= speed;
  for (int a = 0; a < 3; ++a) flux[a] = Dot(&c[DiffusionAt(a, 0)], along);
  double low = 0, high = 0;
  for (size_t i = 1; i < cell.nodes.size(); ++i) {
    const double at = Dot(along, Minus(cell.corner(i), cell.corner(0)));
    low = std::min(low, at);
    high = std::max(high, at);
  }
  return {speed, high - low, flux, Dot(flux, along)};
}

bool NeedsUpwinding(const Cell& cell, const double* c) { return TimeScale(cell, c) > 0; }

// The test function φ becomes φ + τ v·∇φ, which the coefficients can express.
bool AddUpwinding(const Cell& cell, const double* c, double* sum) {
  const double tau = TimeScale(cell, c);
  if (!(tau > 0)) return false;
  const Point v = VelocityOf(c);
  for (int a = 0; a < 3; ++a) {
    sum[4 * (a + 1)] += tau * v[a] * c[kReaction];
    for (int b = 0; b < 3; ++b) sum[DiffusionAt(a, b)] += tau * v[a] * v[b];
    sum[kSource + a + 1] += tau * v[a] * c[kSource];
  }
  return true;
}

}  // namespace hetd::fem
