// The few numbers that are followed over time: a vessel's openings and shear, and the probes.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "client/flow/snapshot.h"
#include "hetd/flow/simulation.h"

namespace hetd::flow {

// In the case's units.
struct Reading {
  static constexpr double kNoShear = -1;

  int64_t step = 0;
  double shear = kNoShear;     // The magnitude of the stress on a vessel's wall, on average.
  std::vector<double> values;  // Those of ColumnsOf.
};

// For a vessel, each opening's inflow and pressure, and otherwise the kinetic energy for each unit
// of mass. Then each probe's velocity and pressure.
std::vector<std::string> ColumnsOf(const Case& flow);

// Whether those need the snapshot's field.
inline bool NeedsField(const Case& flow) { return !flow.is_vessel() || !flow.probes.empty(); }

// `stresses` are those of the wall, or none.
Reading TakeReading(const Snapshot& now, absl::Span<const Vector3> stresses);

// Over the `period` steps up to the last of `readings`, or as many of them as they cover. There is
// at least one, and their steps ascend.
Reading MeanOf(absl::Span<const Reading> readings, double period);

// As CSV, with a header.
std::string FormatSeries(const Case& flow, absl::Span<const Reading> readings);

// Refuses one that is not in the fluid.
absl::Status AddProbes(const std::vector<std::vector<double>>& places, Case& flow);
std::vector<Probe> ProbesOf(const Snapshot& now);

}  // namespace hetd::flow
