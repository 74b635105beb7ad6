// What a call reads and writes, and whether its arguments are sound.
#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "client/blas/call.h"

namespace hetd::blas {

struct Operand {
  // One that is kChecked goes in, and what becomes of it is looked at but not returned.
  enum Use : uint8_t { kScratch = 0, kIn = 1, kOut = 2, kInOut = 3, kChecked = 5 };

  Extent extent;
  Array array;
  Use use;
  char uplo;  // As for Copy.
};

// In the order of protocol.h.
std::vector<Operand> OperandsOf(const Call& call);

// Whether the reference routine would take the arguments, and have something to compute. Any other
// call is left to the program's library, which reports errors and answers queries in its own way.
// If there is work, the workspaces begin with their best sizes, as they do after LAPACK's routines.
bool HasWork(const Call& call, const std::function<void()>& query);

}  // namespace hetd::blas
