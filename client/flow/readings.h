// What is reported of a vessel, at one step and as a mean over a waveform's period.
#pragma once

#include <cstdint>
#include <vector>

#include "absl/types/span.h"
#include "client/flow/case.h"

namespace hetd::flow {

// In SI units.
struct Reading {
  int64_t step = 0;
  double shear = 0;             // The magnitude of the stress on the wall, on average.
  std::vector<double> inflows;  // By opening.
};

Reading TakeReading(const Case& flow, int64_t step, const FlowField& field,
                    absl::Span<const Load> loads);

// Over the `period` steps up to the last of `readings`, or as many of them as they cover. There is
// at least one, and their steps ascend.
Reading MeanOf(absl::Span<const Reading> readings, double period);

}  // namespace hetd::flow
