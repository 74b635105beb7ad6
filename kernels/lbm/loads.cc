// "lbm_loads": the force, the mass flow and the pressure at each surface, by the exchange along its
// links.
#include <algorithm>
#include <vector>

#include "base/status_macros.h"
#include "kernels/lbm/declared.h"
#include "kernels/prepared/host_steps.h"
#include "kernels/prepared/parallel.h"

namespace hetd::lbm {
namespace {

using prepared::ElementsOf;
using prepared::HostSteps;
using scheduler::Access;
using scheduler::Team;

// The pressure is a weighted sum until all links are in.
struct Sum : LoadRecord {
  double weight;
};

template <typename Real>
void AddLinks(const Lattice& lattice, Range range, Sum* loads) {
  const Link* const links = ElementsOf<const Link>(lattice.links()).data();
  const Real* const all_values = ElementsOf<const Real>(lattice.link_values()).data();
  const int dimensions = lattice.shape().dimensions();
  const double stored_rest = 2 * (1 - lattice.datum());
  for (int64_t i = range.first; i < range.end; ++i) {
    const Real* const values = all_values + i * kLinkValues;
    const int k = links[i].direction();
    const double outgoing = values[kOutgoing], incoming = values[kIncoming];
    // A fluid at rest exchanges twice the weight, which is only the ambient pressure.
    const double momentum = outgoing + incoming - stored_rest * WeightOf(dimensions, k);
    const Cell& c = DirectionsOf(dimensions)[k];
    Sum& load = loads[links[i].surface()];
    for (int axis = 0; axis < 3; ++axis) load.force[axis] -= momentum * c[axis];
    // What interpolation makes or loses is given back to the cell: see links.cl.
    load.inflow += values[kDistance] == 0.5 ? incoming - outgoing : values[kAmount];
    if (links[i].kind() == kInlet) {
      const InletGauge& gauge = lattice.gauge(links[i].surface());
      load.pressure += gauge.Weighted(k, momentum, incoming - outgoing);
      load.weight += gauge.WeightOfLink(k);
    } else if (links[i].kind() == kOutlet) {
      load.pressure += (values[kAmount] - (1 - lattice.datum())) / 3;
      ++load.weight;
    }
  }
}

absl::Status SumLoads(const Lattice& lattice, absl::Span<LoadRecord> loads, Team& team) {
  const int64_t surfaces = lattice.surfaces(), grain = std::max<int64_t>(1 << 15, 16 * surfaces);
  const auto add =
      lattice.type() == scheduler::ElementType::kF32 ? AddLinks<float> : AddLinks<double>;
  const auto sum_chunk = [&](int64_t first, int64_t end, std::vector<Sum>& sum) {
    sum.resize(surfaces);
    add(lattice, {first, end}, sum.data());
  };
  HETD_ASSIGN_OR_RETURN(const auto sums, prepared::MapChunks<std::vector<Sum>>(
                                             team, lattice.link_count(), grain, sum_chunk));
  for (int64_t surface = 0; surface < surfaces; ++surface) {
    Sum total = {};
    for (const std::vector<Sum>& sum : sums) {
      for (int axis = 0; axis < 3; ++axis) total.force[axis] += sum[surface].force[axis];
      total.inflow += sum[surface].inflow;
      total.pressure += sum[surface].pressure;
      total.weight += sum[surface].weight;
    }
    if (total.weight > 0) total.pressure /= total.weight;
    loads[surface] = {total.force, total.inflow, total.pressure};
  }
  return absl::OkStatus();
}

}  // namespace

scheduler::TaskStream Expand(LbmLoadsArgs args, scheduler::Machine machine) {
  HostSteps steps(machine);
  // Steps write the clock, so reading it orders this among them and brings it their cancellation.
  const std::vector<scheduler::Operand> operands = {{args.clock, Access::kRead},
                                                    {args.lattice->links(), Access::kRead},
                                                    {args.lattice->link_values(), Access::kRead},
                                                    {args.loads, Access::kWrite}};
  const HostSteps::Work sum = [&](Team& team) {
    return SumLoads(*args.lattice, ElementsOf<LoadRecord>(args.loads), team);
  };
  co_yield scheduler::Group(steps.Finish(operands, sum));
}

}  // namespace hetd::lbm
