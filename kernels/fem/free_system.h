// Eliminates the fixed values from a system.
#pragma once

#include <cstdint>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "kernels/fem/csr.h"

namespace hetd::fem {

// The equations of the free unknowns, for u less `offset`. No digits then go on a value that all
// nodes share, and the diagonal follows from the exact sum of its row.
struct FreeSystem {
  // `fixed` has a value or NaN for each row. Unless `is_forced`, sources and fluxes are left out.
  // The unknowns take the `order` of the first rows, which may be empty, and then the rest.
  static absl::StatusOr<FreeSystem> Create(Team& team, const Equations& whole,
                                           absl::Span<const double> fixed,
                                           absl::Span<const int32_t> order, bool is_forced);

  Equations equations;
  std::vector<int32_t> unknowns;  // For each of its rows, the row in the whole system.
  double offset = 0;
};

}  // namespace hetd::fem
