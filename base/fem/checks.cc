#include "base/fem/checks.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/str_format.h"
#include "base/fem/coefficients.h"
#include "base/status_macros.h"

namespace hetd::fem {

absl::Status CheckIndices(const std::string& name, absl::Span<const int32_t> indices,
                          int64_t count) {
  const auto* const bad =
      std::ranges::find_if(indices, [count](int32_t index) { return index < 0 || index >= count; });
  if (bad == indices.end()) return absl::OkStatus();
  return absl::InvalidArgumentError(absl::StrFormat("%s[%d] is %d, and must be from 0 to %d", name,
                                                    bad - indices.begin(), *bad, count - 1));
}

absl::Status CheckFinite(const char* name, absl::Span<const double> values, bool is_f32) {
  const auto* const bad = std::ranges::find_if(values, [is_f32](double value) {
    return !std::isfinite(is_f32 ? static_cast<float>(value) : value);
  });
  if (bad == values.end()) return absl::OkStatus();
  return absl::InvalidArgumentError(absl::StrFormat("%s[%d] is %g, which is not finite in f%d",
                                                    name, bad - values.begin(), *bad,
                                                    is_f32 ? 32 : 64));
}

absl::Status CheckSets(int64_t coefficients, int64_t cells, int64_t block,
                       absl::Span<const int32_t> sets) {
  const int64_t count = coefficients / kCoefficients;
  if (coefficients % kCoefficients != 0 || (sets.empty() && count != 1 && count != cells)) {
    return absl::InvalidArgumentError(absl::StrFormat(
        "there are %d coefficients, where %d cells need 20 for all, for each, or for each set",
        coefficients, cells));
  }
  return CheckIndices(absl::StrFormat("blocks[%d].sets", block), sets, count);
}

absl::Status CheckYoung(double modulus) {
  if (modulus > 0) return absl::OkStatus();
  return absl::InvalidArgumentError(
      absl::StrFormat("Young's modulus must be above 0, and not %g", modulus));
}

absl::Status CheckPoisson(double ratio) {
  if (ratio > -1 && ratio < 0.5) return absl::OkStatus();
  return absl::InvalidArgumentError(
      absl::StrFormat("Poisson's ratio must be above -1 and below 0.5, and not %g", ratio));
}

absl::StatusOr<const Element*> CheckCellType(int64_t type) {
  if (const Element* const element = Element::OfCellType(type)) return element;
  const bool is_plane = type >= 100 && type < 200;
  return absl::InvalidArgumentError(
      is_plane ? absl::StrFormat("a plane cell has 3, 4, 6, 8 or 9 nodes, not %d", type - 100)
               : absl::StrFormat(
                     "a cell has 4, 5, 6, 8, 10, 13, 14, 15, 18, 20 or 27 nodes, not %d", type));
}

absl::StatusOr<const Element*> CheckMix(absl::Span<const Element* const> kinds) {
  if (kinds.empty()) return Element::Find(3, 4);
  const Element* const chosen = std::ranges::max(kinds, {}, &Element::quadrangle_nodes);
  for (const Element* const kind : kinds) {
    if (kind->dimension == chosen->dimension && kind->ConformsTo(*chosen)) continue;
    return absl::InvalidArgumentError(
        absl::StrFormat("%s and %s cannot lie in one mesh, since their faces have different nodes",
                        kind->plural, chosen->plural));
  }
  return chosen;
}

absl::Status CheckLevel(absl::Span<const double> points) {
  space::Bounds box;
  for (int64_t node = 0; node < std::ssize(points) / 3; ++node)
    box.Add(PointOf(points.data(), node));
  if (!(box.side(2) > 1e-8 * box.longest())) return absl::OkStatus();
  return absl::InvalidArgumentError(absl::StrFormat(
      "triangles and quadrangles must lie in a plane of one z, and these reach from z = %g to %g",
      box.low[2], box.high[2]));
}

absl::StatusOr<const Element*> CheckFlux(const Element& cell, absl::Span<const int32_t> faces,
                                         int64_t nodes_each, double flux, int64_t node_count) {
  const Element* const face = cell.FaceWith(nodes_each);
  if (face == nullptr) {
    return absl::InvalidArgumentError(
        absl::StrFormat("a mesh of %s has no faces of %d nodes", cell.plural, nodes_each));
  }
  if (faces.size() % nodes_each != 0 || !std::isfinite(flux))
    return absl::InvalidArgumentError("a flux must be finite, and on whole faces");
  HETD_RETURN_IF_ERROR(CheckIndices("faces", faces, node_count));
  return face;
}

}  // namespace hetd::fem
