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
};

// From the last few swings of the lift. None unless they are regular.
std::optional<Shedding> FindShedding(absl::Span<const ForceSample> samples);

// As CSV, with a header.
std::string FormatForces(absl::Span<const ForceSample> samples);

}  // namespace hetd::flow
