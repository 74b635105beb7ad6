// The values that conduction without a source can reach over time: those between the least and the
// greatest initial, fixed and ambient value. Cells or steps that are too coarse go beyond them.
#pragma once

#include <cmath>
#include <optional>
#include <string>

#include "absl/types/span.h"
#include "client/fem/scalar_inputs.h"

namespace hetd::fem {

class ExactRange {
 public:
  // `inputs` must outlive it.
  ExactRange(const Options& options, const ScalarInputs& inputs);

  // After each step, since they may depend on time.
  void AddFixedValues(absl::Span<const double> u);
  std::optional<std::string> WarningFor(absl::Span<const double> u) const;

 private:
  void Add(double value);

  absl::Span<const double> fixed_;
  bool is_known_;
  double low_ = HUGE_VAL, high_ = -HUGE_VAL;
};

}  // namespace hetd::fem
