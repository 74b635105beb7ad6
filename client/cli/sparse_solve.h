// `het solve` by an iterative method, on a matrix that is never made dense.
#pragma once

#include <string>

#include "client/cli/iteration.h"
#include "client/cli/linear_system.h"

namespace hetd::cli {

struct SparseSolve {
  absl::StatusOr<Report> Run(const Job& job, SystemSource source) const;

  std::string method;
  std::string precision;
  std::string output;  // Or empty.
  IterationFlags flags;
  ComputeOptions compute;
};

}  // namespace hetd::cli
