#include "base/fem/checks.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/str_format.h"
#include "base/fem/coefficients.h"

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

absl::Status CheckFlux(absl::Span<const int32_t> faces, int64_t nodes_each, double flux,
                       int64_t node_count) {
  if ((nodes_each != 3 && nodes_each != 4) || faces.size() % nodes_each != 0 ||
      !std::isfinite(flux)) {
    return absl::InvalidArgumentError("a flux must be finite, on faces of three or four nodes");
  }
  return CheckIndices("faces", faces, node_count);
}

}  // namespace hetd::fem
