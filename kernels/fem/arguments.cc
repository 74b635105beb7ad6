#include "kernels/fem/arguments.h"

#include <algorithm>
#include <cmath>
#include <string>

#include "base/fem/checks.h"
#include "base/status_macros.h"
#include "kernels/prepared/host_steps.h"

namespace hetd::fem {

absl::StatusOr<std::vector<double>> ReadFinite(const char* name,
                                               const std::optional<scheduler::Tile>& tile,
                                               int64_t count) {
  if (!tile) return std::vector<double>(count);
  const absl::Span<const double> given = prepared::ElementsOf<const double>(*tile);
  std::vector<double> values(given.begin(), given.end());
  HETD_RETURN_IF_ERROR(CheckFinite(name, values, /*is_f32=*/false));
  return values;
}

absl::StatusOr<std::vector<double>> ReadFixed(const scheduler::Tile& tile, int64_t count) {
  const absl::Span<const double> given = prepared::ElementsOf<const double>(tile);
  std::vector<double> values(given.begin(), given.end());
  if (std::ssize(values) != count ||
      std::ranges::any_of(values, [](double value) { return std::isinf(value); })) {
    return absl::InvalidArgumentError("each node needs a finite value or NaN");
  }
  return values;
}

void AnnounceOutcome(const scheduler::Machine& machine, const sparse::Outcome& outcome) {
  using scheduler::Scalar;
  machine.Announce("fem.iterations", Scalar::Integer(outcome.iterations));
  machine.Announce("fem.relative_residual", Scalar::Real(outcome.relative_residual));
  if (outcome.error_estimate)
    machine.Announce("fem.error_estimate", Scalar::Real(*outcome.error_estimate));
  for (const std::string& warning : outcome.warnings) machine.Warn(warning);
}

}  // namespace hetd::fem
