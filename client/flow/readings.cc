#include "client/flow/readings.h"

#include <algorithm>
#include <cmath>

#include "client/flow/field_files.h"

namespace hetd::flow {

Reading TakeReading(const Case& flow, int64_t step, const FlowField& field,
                    absl::Span<const Load> loads) {
  Reading reading{step};
  for (const WallPoint& point : flow.wall) {
    reading.shear += Length(WallShearStress(flow, field, point)) / flow.wall.size();
  }
  reading.inflows.reserve(flow.ports.size());
  for (const Port& port : flow.ports) {
    reading.inflows.push_back(loads[port.surface].inflow * flow.units.flow_rate());
  }
  return reading;
}

// By the trapezoidal rule.
Reading MeanOf(absl::Span<const Reading> readings, double period) {
  const auto end = static_cast<double>(readings.back().step);
  const double start = std::max(end - period, static_cast<double>(readings.front().step));
  if (start >= end) return readings.back();
  Reading mean{readings.back().step, 0, std::vector<double>(readings.back().inflows.size())};
  for (size_t i = 1; i < readings.size(); ++i) {
    const Reading &before = readings[i - 1], &after = readings[i];
    const auto width = static_cast<double>(after.step - before.step);
    const double inside = std::clamp(static_cast<double>(after.step) - start, 0.0, width);
    const auto share = [&](double earlier, double later) {
      return std::lerp(later, earlier, inside / width / 2) * inside / (end - start);
    };
    mean.shear += share(before.shear, after.shear);
    for (size_t n = 0; n < mean.inflows.size(); ++n) {
      mean.inflows[n] += share(before.inflows[n], after.inflows[n]);
    }
  }
  return mean;
}

}  // namespace hetd::flow
