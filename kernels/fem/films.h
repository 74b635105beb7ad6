// The faces through which transfer × (ambient − u) flows in.
//
// Behind a strong film, u all but equals the ambient value. A matrix and a right-hand side would
// lose the difference to rounding, and with it the flow. So the films are kept apart from the
// cells' equations, and join them only while a solver is made.
#pragma once

#include <cstdint>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/types/span.h"
#include "kernels/fem/csr.h"
#include "kernels/fem/precise_field.h"
#include "kernels/fem/problem.h"

namespace hetd::fem {

// Its functions take `ambients` in the order of the problem's, or else empty for zeros.
class Films {
 public:
  Films() = default;
  explicit Films(const Problem& problem);

  bool empty() const { return faces_.empty(); }

  // Calls `use` while `equations` include the films, and then restores them exactly. Their pattern
  // must contain the mesh's.
  absl::Status WhileIn(Equations& equations, absl::Span<const double> ambients,
                       absl::FunctionRef<absl::Status()> use) const;

  // Adds what flows in to each node's total, and to that of each of the problem's fluxes.
  void AddInflows(const PreciseField& u, absl::Span<const double> ambients,
                  absl::Span<double> at_nodes, absl::Span<double> at_faces) const;

  // Calls `visit` on each ambient value that has an effect.
  void ForEachAmbient(absl::Span<const double> ambients, const auto& visit) const {
    for (size_t point = 0; point < conductances_.size(); ++point) {
      if (conductances_[point] > 0) visit(ambients.empty() ? 0 : ambients[point]);
    }
  }

 private:
  struct Face {
    Flux flux;
    int64_t number;  // Among the problem's fluxes.
  };

  std::vector<Face> faces_;
  // For each quadrature point, the transfer coefficient times the area that the point stands for.
  std::vector<double> conductances_;
};

}  // namespace hetd::fem
