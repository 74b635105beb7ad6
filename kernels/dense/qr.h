// Applying the Q of a QR factorisation, as a stream of tile tasks.
#pragma once

#include <cstdint>

#include "kernels/dense/tile_kernels.h"

namespace hetd::dense {

// b = Q b, or Qᴴ b. Each task applies `width` reflectors to `columns` columns.
TaskStream QrApply(Tile qr, Tile tau, bool adjoint, Tile b, int64_t width, int64_t columns);

}  // namespace hetd::dense
