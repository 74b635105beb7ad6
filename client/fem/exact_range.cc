#include "client/fem/exact_range.h"

#include <algorithm>

#include "absl/strings/str_format.h"

namespace hetd::fem {

// An ambient value that varies goes into the loads, where its range is lost.
ExactRange::ExactRange(const Options& options, const ScalarInputs& inputs)
    : fixed_(inputs.fixed()),
      is_known_(options.source.empty() && options.neumann.empty() && !options.coefficients &&
                options.materials.empty() &&
                (options.robin.empty() || (inputs.loads().empty() && !inputs.depends_on_time()))) {
  for (const double value : inputs.initial()) Add(value);
  for (const Flux& film : inputs.fluxes()) {
    if (film.transfer > 0) Add(film.value / film.transfer);
  }
}

void ExactRange::Add(double value) {
  low_ = std::min(low_, value);
  high_ = std::max(high_, value);
}

void ExactRange::AddFixedValues(absl::Span<const double> u) {
  for (size_t node = 0; node < u.size() && is_known_; ++node) {
    if (!std::isnan(fixed_[node])) Add(u[node]);
  }
}

std::optional<std::string> ExactRange::WarningFor(absl::Span<const double> u) const {
  const auto [least, most] = std::ranges::minmax(u);
  const double slack = 0.005 * (high_ - low_) + 1e-9 * std::abs(high_);
  if (!is_known_ || (least >= low_ - slack && most <= high_ + slack)) return std::nullopt;
  return absl::StrFormat(
      "u reaches %.6g, while the exact solution stays between %.6g and %.6g. Refine the mesh where "
      "u changes suddenly, or if the steps are few, shorten --time-step",
      low_ - least > most - high_ ? least : most, low_, high_);
}

}  // namespace hetd::fem
