// What a user should be told of an iterative solve that has found its answer.
#pragma once

#include <string>
#include <vector>

#include "hetd/sparse.h"

namespace hetd::internal {

// Where rounding keeps the residual above a default tolerance, only a large residual is worth a
// word.
std::vector<std::string> WarningsFor(const IterationReport& report, const IterationOptions& options,
                                     ElementType type);

}  // namespace hetd::internal
