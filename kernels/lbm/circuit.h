// The resistances and Windkessels behind a lattice's outlets, which set the outlets' pressures from
// their flows:
//
//   P = P₀ + Rp Q + S        C dS/dt = Q − S / Rd
//
// P₀ is the pressure of the outlet's own density. An outlet with no resistance keeps it.
//
// The lattice is given each P less a common level. An incompressible fluid in rigid walls does not
// feel that level, but the lattice would be compressed by it: an artery's 13 kPa is several percent
// of its density. The level is the mean of the P, weighted by the outlets' conductances, which
// makes the network that the lattice sees reciprocal and so keeps it passive.
//
// A resistance is far above the impedance Z of the lattice's sound, so a pressure that followed the
// last flow would swing ever wider. A damper therefore lies beside each load: a small compliance
// behind a part of Z. It carries no steady flow, and stores as much as a few more layers of cells.
//
// An inlet may hold a pressure too, since fluid that enters by an outlet's rule comes in as a plug
// and is unstable. Its flow is then what changes, through the damper's dual: a small inertia beside
// a part of 1/Z. The level is then its pressure.
#pragma once

#include <cstdint>
#include <vector>

#include "absl/types/span.h"
#include "base/lattice_arrays.h"
#include "kernels/lbm/inlet_gauge.h"
#include "kernels/lbm/link_builder.h"

namespace hetd::lbm {

// Immutable, and so thread-safe.
class Circuit {
 public:
  // The outlets' pressures change after every so many steps.
  static constexpr int64_t kInterval = 4;

  Circuit() = default;
  Circuit(int dimensions, absl::Span<const Surface> surfaces, absl::Span<const InletGauge> gauges,
          const BuiltLinks& built, bool is_steady);

  // Whether no outlet has a resistance, and no inlet holds a pressure.
  bool empty() const { return outlets_.empty(); }

  // Moves `state` on by an interval, from the flows that the last step left in the links' values.
  // If an inlet holds a pressure, the others differ from it by only the part `risen` of what they
  // should, since a sudden difference would make the vessel ring.
  template <typename Real>
  void Advance(const Real* values, double datum, double risen, CircuitRecord* state) const;
  // Gives the links the pressures and the flows of `state`.
  template <typename Real>
  void Apply(const CircuitRecord* state, double datum, Real* values) const;

 private:
  struct Outlet {
    int surface;
    double base_pressure;
    double proximal;
    // Over one interval, S becomes `decay` times itself plus `charging` times Q.
    double decay, charging;
    double impedance = 0;
    std::vector<int64_t> links{};
  };

  struct Source {
    struct Inlet {
      int64_t link;
      int direction;
      double share;  // Of the flow.
    };

    int surface;
    double pressure;
    InletGauge gauge;
    double impedance = 0;
    std::vector<Inlet> inlets{};
  };

  template <typename Real>
  void Steer(const Source& source, const Real* values, double datum, double wanted,
             CircuitRecord& state) const;

  std::vector<Outlet> outlets_;
  std::vector<Source> sources_;
  double source_rate_ = 0;  // The part of a change in its flow that an inlet keeps, each interval.
  int dimensions_ = 0;
  int64_t surfaces_ = 0;
};

}  // namespace hetd::lbm
