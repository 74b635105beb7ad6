#include "client/sdk/convection.h"

#include <algorithm>
#include <cmath>

#include "base/status_macros.h"
#include "client/sdk/mesh_check.h"

namespace hetd {
namespace internal {
namespace {

// SUPG's τ: the least that keeps a one-dimensional solution monotone, h / 2|v| × (1 − 1 / Pe).
double TimeScale(const Mesh& mesh, absl::Span<const int32_t> nodes, const double* c) {
  const Streamline line = Streamline::Of(mesh, nodes, c);
  if (line.speed == 0) return 0;
  const double tau = (line.length / 2 - line.diffusion / line.speed) / line.speed;
  return c[kReaction] > 0 ? std::min(tau, 1 / c[kReaction]) : tau;
}

}  // namespace

Streamline Streamline::Of(const Mesh& mesh, absl::Span<const int32_t> nodes, const double* c) {
  Point along = VelocityOf(c), flux;
  if (along == Point()) return {};
  const double speed = std::hypot(along[0], along[1], along[2]);
  for (double& part : along) part /= speed;
  for (int a = 0; a < 3; ++a) flux[a] = Dot(&c[DiffusionAt(a, 0)], along);
  double low = 0, high = 0;
  for (const int32_t node : nodes) {
    const double at = Dot(along, Minus(PointOf(mesh, node), PointOf(mesh, nodes[0])));
    low = std::min(low, at);
    high = std::max(high, at);
  }
  return {speed, high - low, flux, Dot(flux, along)};
}

// The test function φ becomes φ + τ v·∇φ, which the coefficients can express.
void AddUpwinding(const Mesh& mesh, absl::Span<const int32_t> nodes, const double* c, double* sum) {
  const double tau = TimeScale(mesh, nodes, c);
  if (!(tau > 0)) return;
  const Point v = VelocityOf(c);
  for (int a = 0; a < 3; ++a) {
    sum[4 * (a + 1)] += tau * v[a] * c[kReaction];
    for (int b = 0; b < 3; ++b) sum[DiffusionAt(a, b)] += tau * v[a] * v[b];
    sum[kSource + a + 1] += tau * v[a] * c[kSource];
  }
}

}  // namespace internal

absl::StatusOr<std::optional<Stabilised>> Stabilise(const Mesh& mesh,
                                                    absl::Span<const double> coefficients) {
  using internal::CellRef;
  HETD_RETURN_IF_ERROR(internal::CheckMesh(mesh));
  HETD_RETURN_IF_ERROR(internal::CheckCoefficients(mesh, coefficients));
  Stabilised result{mesh};
  internal::ForEachCellWith(mesh, coefficients, [&](CellRef cell, const double* c) {
    result.cells += internal::TimeScale(mesh, cell.NodesIn(mesh), c) > 0 ? 1 : 0;
  });
  if (result.cells == 0) return std::nullopt;

  for (CellBlock& block : result.mesh.blocks) block.sets = {};
  internal::ForEachCellWith(mesh, coefficients, [&](CellRef cell, const double* c) {
    const auto own = result.coefficients.insert(result.coefficients.end(), c, c + kCoefficients);
    internal::AddUpwinding(mesh, cell.NodesIn(mesh), c, &*own);
  });
  return result;
}

}  // namespace hetd
