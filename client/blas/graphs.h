// BLAS's and LAPACK's routines in terms of the dense algorithms.
#pragma once

#include <array>

#include "client/blas/protocol.h"
#include "hetd/graph.h"

namespace hetd::blas {

// A factorisation that returns its factors goes on past a bad pivot, which it leaves on the
// diagonal.
Graph GraphOf(const Operation& operation, const std::array<Tile, kMaxOperands>& operands);

}  // namespace hetd::blas
