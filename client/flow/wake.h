// The force on an obstacle over time, and the shedding of vortices that it shows.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "absl/types/span.h"
#include "hetd/geometry.h"

namespace hetd::flow {

struct ForceSample {
  int64_t step;
  Vector3 force;
};

struct Shedding {
  double period;     // In steps.
  double peak_drag;  // Along x.
  double peak_lift;  // Along y.
  bool is_regular = true;
};

// From the last few swings of the lift. None unless they are regular.
std::optional<Shedding> FindShedding(absl::Span<const ForceSample> samples);

// For a turbulent wake: the strongest frequency of the lift, and the peaks, in the second half of
// the samples. None unless the lift swings.
std::optional<Shedding> FindIrregularShedding(absl::Span<const ForceSample> samples);

// As CSV, with a header. `unit` is what a force of 1 is worth.
std::string FormatForces(absl::Span<const ForceSample> samples, double unit = 1);

}  // namespace hetd::flow
