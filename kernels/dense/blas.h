// Level-3 BLAS operations of any size, as streams of tile tasks. `edge` is the tiles' size.
#pragma once

#include <cstdint>

#include "kernels/dense/tile_kernels.h"
#include "scheduler/placement/machine.h"

namespace hetd::dense {

// c = alpha a b + beta c, within a shape of c, which is square unless that is kWhole.
struct TiledProduct {
  Complex alpha;
  Tile a;
  Tile b;
  Complex beta;
  Tile c;
  Shape shape = kWhole;
  bool hermitian = false;  // The diagonal is made real.
};

TaskStream TiledGemm(TiledProduct product, int64_t edge, scheduler::Machine machine);

// b = alpha t⁻¹ b, and b = alpha t b.
TaskStream TiledTrsm(Triangle triangle, Diagonal diagonal, Tile t, Tile b, int64_t edge,
                     Complex alpha = 1);
TaskStream TiledTrmm(Triangle triangle, Diagonal diagonal, Tile t, Tile b, int64_t edge,
                     Complex alpha = 1);

}  // namespace hetd::dense
