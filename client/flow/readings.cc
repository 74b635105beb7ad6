#include "client/flow/readings.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "client/formats/decimal.h"

namespace hetd::flow {
namespace {

// Calls visit(cell, weight) on the fluid cells round a point. Beyond a side, the nearest count.
void ForEachFluidAround(const Mask& mask, const Vector3& place, const auto& visit) {
  ForEachNeighbour(place, [&](Cell cell, double weight) {
    for (int axis = 0; axis < 3; ++axis)
      cell[axis] = std::clamp<int64_t>(cell[axis], 0, mask.extent[axis] - 1);
    if (weight > 0 && mask.IsFluid(cell)) visit(cell, weight);
  });
}

double KineticEnergy(const Snapshot& now) {
  double sum = 0;
  now.field.ForEach(
      [&](const Cell&, const Flow& flow) { sum += Dot(flow.velocity, flow.velocity); });
  return sum / 2 / static_cast<double>(now.flow.fluid_cells()) *
         std::pow(now.flow.units.speed(), 2);
}

}  // namespace

std::vector<std::string> ColumnsOf(const Case& flow) {
  std::vector<std::string> names;
  if (!flow.is_vessel()) names.emplace_back("kinetic_energy");
  for (size_t n = 1; n <= flow.ports.size(); ++n)
    names.insert(names.end(), {absl::StrCat("inflow_", n), absl::StrCat("pressure_", n)});
  for (size_t n = 1; n <= flow.probes.size(); ++n) {
    for (int axis = 0; axis < flow.spec.dimensions(); ++axis)
      names.push_back(absl::StrFormat("probe_%d_u%c", n, "xyz"[axis]));
    names.push_back(absl::StrCat("probe_", n, "_pressure"));
  }
  return names;
}

Reading TakeReading(const Snapshot& now, absl::Span<const Vector3> stresses) {
  const Case& flow = now.flow;
  Reading reading{now.step, stresses.empty() ? Reading::kNoShear : 0};
  for (const Vector3& stress : stresses)
    reading.shear += Length(stress) / static_cast<double>(stresses.size());
  std::vector<double>& values = reading.values;
  if (!flow.is_vessel()) values.push_back(KineticEnergy(now));
  for (const Port& port : flow.ports) {
    const Load& load = now.loads[port.surface];
    values.insert(values.end(),
                  {load.inflow * flow.units.flow_rate(), now.Pressure(load.pressure)});
  }
  for (const Probe& probe : ProbesOf(now)) {
    values.insert(values.end(), probe.velocity.begin(),
                  probe.velocity.begin() + flow.spec.dimensions());
    values.push_back(probe.pressure);
  }
  return reading;
}

// By the trapezoidal rule.
Reading MeanOf(absl::Span<const Reading> readings, double period) {
  const auto end = static_cast<double>(readings.back().step);
  const double start = std::max(end - period, static_cast<double>(readings.front().step));
  if (start >= end) return readings.back();
  Reading mean{readings.back().step, 0, std::vector<double>(readings.back().values.size())};
  for (size_t i = 1; i < readings.size(); ++i) {
    const Reading &before = readings[i - 1], &after = readings[i];
    const auto width = static_cast<double>(after.step - before.step);
    const double inside = std::clamp(static_cast<double>(after.step) - start, 0.0, width);
    const auto share = [&](double earlier, double later) {
      return std::lerp(later, earlier, inside / width / 2) * inside / (end - start);
    };
    mean.shear += share(before.shear, after.shear);
    for (size_t n = 0; n < mean.values.size(); ++n)
      mean.values[n] += share(before.values[n], after.values[n]);
  }
  return mean;
}

std::string FormatSeries(const Case& flow, absl::Span<const Reading> readings) {
  std::string text = absl::StrCat("time,", absl::StrJoin(ColumnsOf(flow), ","), "\n");
  for (const Reading& reading : readings) {
    text += formats::FormatReal(static_cast<double>(reading.step) * flow.units.time);
    for (const double value : reading.values)
      absl::StrAppend(&text, ",", formats::FormatReal(value));
    text += '\n';
  }
  return text;
}

absl::Status AddProbes(const std::vector<std::vector<double>>& places, Case& flow) {
  const Units& units = flow.units;
  const double unit = units.of_file.empty() ? 1 : MetresIn(units.of_file);
  const Mask mask = flow.mask();
  for (const std::vector<double>& given : places) {
    const std::string name = absl::StrCat("--probe ", absl::StrJoin(given, ","));
    if (given.size() != flow.spec.size.size())
      return absl::InvalidArgumentError(
          absl::StrCat(name, ": it needs ", flow.spec.size.size(), " coordinates"));
    Vector3 place = CentreOf({});
    bool is_in_box = true;
    std::vector<std::string> ranges(given.size());
    for (size_t axis = 0; axis < given.size(); ++axis) {
      place[axis] = (given[axis] * unit - units.corner[axis]) / units.length;
      is_in_box &= place[axis] >= -0.5 && place[axis] <= mask.extent[axis] + 0.5;
      ranges[axis] =
          absl::StrFormat("%.4g to %.4g", units.corner[axis] / unit,
                          (units.corner[axis] + mask.extent[axis] * units.length) / unit);
    }
    double in_fluid = 0;
    if (is_in_box)
      ForEachFluidAround(mask, place, [&](const Cell&, double weight) { in_fluid += weight; });
    if (in_fluid < 0.25) {
      return absl::InvalidArgumentError(absl::StrCat(
          name, ": it is not in the fluid, whose box spans ", absl::StrJoin(ranges, ", ")));
    }
    flow.probes.push_back(place);
  }
  return absl::OkStatus();
}

std::vector<Probe> ProbesOf(const Snapshot& now) {
  const Case& flow = now.flow;
  std::vector<Probe> probes;
  probes.reserve(flow.probes.size());
  for (const Vector3& place : flow.probes) {
    Probe& probe = probes.emplace_back(Probe{Moved(flow.units.corner, place, flow.units.length)});
    double in_fluid = 0;
    ForEachFluidAround(flow.mask(), place, [&](const Cell& cell, double weight) {
      in_fluid += weight;
      probe.velocity = Moved(probe.velocity, now.VelocityAt(cell), weight);
      probe.pressure += weight * now.PressureAt(cell);
    });
    probe.pressure /= in_fluid;
  }
  return probes;
}

}  // namespace hetd::flow
