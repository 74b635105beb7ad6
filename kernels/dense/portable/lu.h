// LU factorisation, over lu.cl. Each function waits for the device at its end.
#pragma once

#include <cstdint>
#include <optional>

#include "absl/status/status.h"
#include "kernels/dense/portable/program.h"

namespace hetd::dense::portable {

// Row j is exchanged with row entries[j] - 1 - first_row.
struct Pivots {
  PlacedTile entries;
  int64_t first_row;
};

// P a = L U, or a = L U without `pivots`.
absl::Status Getrf(const Program& program, const PlacedTile& a,
                   const std::optional<Pivots>& pivots);

absl::Status Laswp(const Program& program, const Pivots& pivots, bool reverse, const PlacedTile& a);

absl::Status LuUpdate(const Program& program, const PlacedTile& panel, const Pivots& pivots,
                      const PlacedTile& a);

}  // namespace hetd::dense::portable
