// A flow at one step, in the case's units.
#pragma once

#include <cstdint>
#include <vector>

#include "client/flow/case.h"
#include "client/flow/wall_means.h"

namespace hetd::flow {

struct Snapshot {
  double time() const { return static_cast<double>(step) * flow.units.time; }
  // From a pressure in the lattice.
  double Pressure(double own) const {
    return (own + level + flow.base_pressure) * flow.units.stress();
  }
  double PressureAt(const Cell& cell) const { return Pressure((field(cell).density - 1) / 3); }
  Vector3 VelocityAt(const Cell& cell) const {
    return Scaled(field(cell).velocity, flow.units.speed());
  }
  Vector3 StressAt(const WallPoint& point) const;
  std::vector<Vector3> WallStresses() const;

  const Case& flow;
  int64_t step = 0;
  FlowField field{};
  std::vector<Load> loads{};
  double level = 0;  // As in Lattice::PressureLevel.
  // Over time, by the wall's points. Empty if the flow has no period, or none has been followed.
  std::vector<MeanStress> means{};
};

}  // namespace hetd::flow
