// The ends of the LU and QR recursions: up to kLanes columns, of any height.
#pragma once

#include <optional>

#include "kernels/dense/portable/launcher.h"

namespace hetd::dense::portable {

// One group factors each matrix, which may then have up to kGroupSize columns.
void FactorLuInGroup(Launcher& launcher, const Condition& condition, const Block& a,
                     const std::optional<Pivots>& pivots);
void FactorQrInGroup(Launcher& launcher, const Condition& condition, const Block& a,
                     const Block& tau);

// Likewise, but tall columns are spread over the device.
void FactorLuLeaf(Launcher& launcher, const Block& a, const std::optional<Pivots>& pivots);
void FactorQrLeaf(Launcher& launcher, const Block& a, const Block& tau);

inline const SafeSquares& SafeSquaresOf(ElementType type) {
  return NeedsF64(type) ? kSafeInF64 : kSafeInF32;
}

}  // namespace hetd::dense::portable
