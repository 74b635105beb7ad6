// What dense algorithms emit their tasks with. A function such as Gemm() makes the call of each
// kernel that proto/operations/dense declares.
#pragma once

#include <cstdint>
#include <optional>

#include "kernels/dense/declared.h"
#include "scheduler/operation/call.h"
#include "scheduler/operation/task_stream.h"
#include "scheduler/placement/machine.h"

namespace hetd::dense {

using scheduler::Call;
using scheduler::Machine;
using scheduler::TaskStream;
using scheduler::Tile;

// The call with the packed copy of its product's left operand, if there is one.
inline Call WithPacked(const std::optional<Tile>& packed, Call call) {
  if (packed) call.operands.push_back({*packed, scheduler::Access::kRead});
  return call;
}

// That copy, as its kernel passes it on.
inline Packed PackedCopy(const std::optional<PlacedBlock>& packed, int64_t first_row = 0) {
  return {packed ? packed->host : nullptr, first_row};
}

inline Tile ConjugatedIf(bool conjugates, const Tile& tile) {
  return conjugates ? tile.Conjugated() : tile;
}

inline Call WithPriority(int64_t priority, Call call) {
  call.order.priority = priority;
  return call;
}

}  // namespace hetd::dense
