// What the dense tile kernels do beside their arithmetic, for the cost model. Each function
// corrects the Work that has been counted from a declaration's flops and tiles.
#pragma once

#include <optional>

#include "scheduler/memory/tile.h"
#include "scheduler/operation/work.h"

namespace hetd::dense::counts {

using scheduler::Tile;
using scheduler::Work;

// A core's second-level cache and its part of the third, on today's server processors.
inline constexpr double kCacheBytes = 4 << 20;

void Product(const Tile& a, const Tile& c, const std::optional<Tile>& packed, Work& work);
void Triangle(const Tile& t, const Tile& b, Work& work);
void Pack(const Tile& a, const Tile& packed, Work& work);
void Lu(const Tile& a, Work& work);
void Laswp(const Tile& pivots, const Tile& a, Work& work);
void LuUpdate(const Tile& panel, const Tile& a, const std::optional<Tile>& packed, Work& work);
void Cholesky(const Tile& a, Work& work);
void Qr(const Tile& a, Work& work);
void Reflection(const Tile& v, const Tile& a, const std::optional<Tile>& packed, Work& work);
void TopReflection(const Tile& v, const Tile& a, const Tile& sums, Work& work);

}  // namespace hetd::dense::counts
