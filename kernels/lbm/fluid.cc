#include "kernels/lbm/fluid.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "absl/strings/str_format.h"

namespace hetd::lbm {
namespace {

constexpr double kSmagorinsky = 0.12;
constexpr double kMaxCurveError = 0.01;  // Of the viscosity, at any shear rate.

struct Curve {
  double scale = 0;
  std::array<double, kCurveTerms> terms = {};
  double error = HUGE_VAL;
};

// τ − ½ where the series' variable is cos(angle). γτ rises with γ, so bisection finds γ.
double ViscousTimeAt(const Fluid& fluid, double scale, double angle) {
  const auto [ratio, time, a, n] = *fluid.rheology;
  const auto viscous_time = [&](double rate) {
    return (fluid.tau - 0.5) *
           (1 + (ratio - 1) * std::pow(1 + std::pow(time * rate, a), (n - 1) / a));
  };
  const double root = scale * (1 + std::cos(angle)) / (1 - std::cos(angle));
  const double wanted = std::sqrt(4.5) * std::pow(root, 4);
  double low = wanted / (0.5 + viscous_time(0)), high = wanted / fluid.tau;
  for (int i = 0; i < 30; ++i) {
    const double middle = std::sqrt(low * high);
    (middle * (0.5 + viscous_time(middle)) < wanted ? low : high) = middle;
  }
  return viscous_time(low);
}

// Interpolates at Chebyshev's nodes, and measures the error between them.
Curve FitCurve(const Fluid& fluid, double scale) {
  constexpr double kStep = std::numbers::pi / kCurveTerms;
  Curve curve{.scale = scale, .error = 0};
  for (int node = 0; node < kCurveTerms; ++node) {
    const double angle = (node + 0.5) * kStep;
    const double value = std::sqrt(ViscousTimeAt(fluid, scale, angle));
    for (int i = 0; i < kCurveTerms; ++i)
      curve.terms[i] += (i == 0 ? 1 : 2) * value * std::cos(i * angle) / kCurveTerms;
  }
  for (int node = 0; node <= kCurveTerms; ++node) {
    const double angle = std::clamp<double>(node, 0.01, kCurveTerms - 0.01) * kStep;
    double value = 0;
    for (int i = 0; i < kCurveTerms; ++i) value += curve.terms[i] * std::cos(i * angle);
    const double error = std::abs(value * value / ViscousTimeAt(fluid, scale, angle) - 1);
    if (!(error <= curve.error)) curve.error = std::isnan(error) ? HUGE_VAL : error;
  }
  return curve;
}

absl::StatusOr<Curve> BestCurve(const Fluid& fluid) {
  const auto [ratio, time, a, n] = *fluid.rheology;
  if (!(ratio >= 1 && time > 0 && a > 0 && n > 0 && n <= 1) || !std::isfinite(ratio + time + a)) {
    return absl::InvalidArgumentError(
        "a Carreau-Yasuda fluid is thickest at rest, has a time and an a above 0, and an n above 0 "
        "and at most 1");
  }
  // The viscosity begins to fall at about this scale, and the best one lies somewhat above it.
  const double onset = std::pow((0.5 + ratio * (fluid.tau - 0.5)) / time / std::sqrt(4.5), 0.25);
  Curve best;
  for (int i = -4; i <= 12; ++i) {
    const Curve curve = FitCurve(fluid, onset * std::exp2(i / 4.0));
    if (curve.error < best.error) best = curve;
  }
  if (best.error <= kMaxCurveError) return best;
  return absl::InvalidArgumentError(absl::StrFormat(
      "the viscosity falls too abruptly with the shear rate for the lattice, which would miss it "
      "by %.2g%%; a lower tau helps",
      100 * best.error));
}

}  // namespace

absl::StatusOr<std::array<double, kFluidValues>> Fluid::Table() const {
  std::array<double, kFluidValues> table = {};
  const bool is_trt = collision == Collision::kTrt;
  table[kEvenRate] = 1 / tau;
  table[kOddRate] = 1 / (is_trt ? 0.5 + kMagicParameter / (tau - 0.5) : tau);
  std::ranges::copy(force, table.begin() + kForce);
  table[kViscousTime] = tau - 0.5;
  table[kMagic] = is_trt ? kMagicParameter : 0;
  if (collision == Collision::kCumulant)
    table[kSubgrid] = 4.5 * std::pow(3 * kSmagorinsky * kSmagorinsky / tau, 2);
  if (!rheology) return table;
  const absl::StatusOr<Curve> curve = BestCurve(*this);
  if (!curve.ok()) return curve.status();
  table[kCurveScale] = curve->scale;
  std::ranges::copy(curve->terms, table.begin() + kCurve);
  return table;
}

}  // namespace hetd::lbm
