// Which calls are worth sending. tests/bench/drop_in.py measures that.
#pragma once

#include <cstdint>
#include <optional>

#include "client/blas/call.h"

namespace hetd::blas {

// By default, no smaller call is sent.
inline constexpr int64_t kLeastDefaultSize = 1200;

// The least PowerOf a node that should be sent the call, whose own library would use `threads`
// threads. It is 0 if any node should be, and empty if none.
std::optional<int> PowerNeeded(const Call& call, int threads);

}  // namespace hetd::blas
