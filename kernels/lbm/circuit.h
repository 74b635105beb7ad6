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
#pragma once

#include <cstdint>
#include <vector>

#include "absl/types/span.h"
#include "base/lattice_arrays.h"
#include "kernels/lbm/layout.h"

namespace hetd::lbm {

struct Surface;

// Immutable, and so thread-safe.
class Circuit {
 public:
  // The outlets' pressures change after every so many steps.
  static constexpr int64_t kInterval = 4;

  Circuit() = default;
  Circuit(int dimensions, absl::Span<const Surface> surfaces, absl::Span<const Link> links);

  // Whether no outlet has a resistance.
  bool empty() const { return outlets_.empty(); }

  // Moves `state` on by an interval, from the flows that the last step left in the links' values.
  template <typename Real>
  void Advance(const Real* values, CircuitRecord* state) const;
  // Gives the outlets' links the pressures of `state`.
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

  std::vector<Outlet> outlets_;
  int64_t surfaces_ = 0;
};

}  // namespace hetd::lbm
