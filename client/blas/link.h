// The drop-in library's way to its relay.
#pragma once

#include <array>
#include <functional>

#include "client/blas/copy.h"
#include "client/blas/protocol.h"

namespace hetd::blas {

using Pooled = std::array<Array, kMaxOperands>;
using Fill = std::function<void(const Pooled&)>;
// It may decline the results, if it has touched nothing.
using Take = std::function<bool(const Pooled&)>;

// Has the daemon solve the problem, between `fill` and `take`. If it returns false, as it does with
// no daemon and in a forked child, no result has been taken. Threads take turns.
bool Relay(const Problem& problem, const Fill& fill, const Take& take);

}  // namespace hetd::blas
