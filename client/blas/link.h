// The drop-in library's way to its relay.
#pragma once

#include <array>
#include <functional>

#include "client/blas/copy.h"
#include "client/blas/protocol.h"

namespace hetd::blas {

using Pooled = std::array<Array, kMostOperands>;
using PooledUser = std::function<void(const Pooled&)>;

// Has the daemon solve the problem, between `fill` and `take`. If it returns false, as it does with
// no daemon and in a forked child, `take` has not been called. Threads take turns.
bool Relay(const Problem& problem, const PooledUser& fill, const PooledUser& take);

}  // namespace hetd::blas
