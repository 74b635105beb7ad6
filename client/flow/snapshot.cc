#include "client/flow/snapshot.h"

#include <algorithm>

namespace hetd::flow {

Vector3 Snapshot::StressAt(const WallPoint& point) const {
  const Vector3 rate = ShearRate(point, flow.mask(), field);
  return Scaled(rate,
                field(point.cell).density * flow.ViscosityAt(Length(rate)) * flow.units.stress());
}

std::vector<Vector3> Snapshot::WallStresses() const {
  std::vector<Vector3> stresses(flow.wall.size());
  std::ranges::transform(flow.wall, stresses.begin(),
                         [&](const WallPoint& point) { return StressAt(point); });
  return stresses;
}

}  // namespace hetd::flow
