// The ends of the host's factorisations. recursion.h says what they compute.
#pragma once

#include <cstdint>
#include <optional>

#include "kernels/dense/primitives.h"

namespace hetd::dense::cpu {

// Each takes at most kStripWidth columns. Those of LU and QR have no gaps.
void FactorLuStrip(const Block& a, const std::optional<Pivots>& pivots);
void FactorQrStrip(const Block& a, const Block& tau);
void FactorCholeskyCorner(const Block& a);

// What Primitives::FindBadPivot stores.
int32_t FirstBadPivot(const Block& diagonal, PivotRule rule);

}  // namespace hetd::dense::cpu
