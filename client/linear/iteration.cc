#include "client/linear/iteration.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/str_format.h"
#include "base/status_context.h"
#include "base/status_macros.h"
#include "client/formats/decimal.h"
#include "client/formats/option.h"

namespace hetd::linear {

absl::Status CheckIteration(const IterationSettings& settings) {
  HETD_RETURN_IF_ERROR(
      formats::CheckChoice("--preconditioner", settings.preconditioner, kPreconditioners));
  if (const double tolerance = settings.tolerance.value_or(0); !(tolerance >= 0)) {
    return WithContext("--tolerance",
                       formats::Expected("a number from 0 up", formats::FormatReal(tolerance)));
  }
  return formats::CheckAtLeast("--max-iterations", settings.max_iterations.value_or(0), 0);
}

IterationOptions OptionsOf(const IterationSettings& settings, const std::string& method) {
  const auto set = []<typename Choice>(Choice& choice, const auto& names, const std::string& name) {
    const auto found = std::ranges::find(names, name);
    if (found != names.end()) choice = static_cast<Choice>(found - names.begin());
  };
  IterationOptions options = {.tolerance = settings.tolerance,
                              .most_iterations = settings.max_iterations};
  set(options.method, kIterativeMethods, method);
  set(options.preconditioner, kPreconditioners, settings.preconditioner);
  return options;
}

IterativeSolver::Progress ProgressOf(const Control& control, double tolerance,
                                     int64_t max_iterations, int64_t at, int64_t count) {
  if (!control.on_progress) return nullptr;
  return [=, &control](int64_t iterations, double residual) {
    // The residual falls by about the same factor in each iteration.
    const double done =
        std::max(static_cast<double>(iterations) / std::max<int64_t>(max_iterations, 1),
                 std::log(residual) / std::log(tolerance));
    control.on_progress((at + std::min(done, 1.0)) / count,
                        absl::StrFormat("iteration %d, residual %.2e", iterations, residual));
  };
}

}  // namespace hetd::linear
