// An iterative solve, as the libraries that have one take it and report it.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "hetd/sparse.h"

namespace hetd::linear {

// In the order of Preconditioner, and of IterationOptions::Method.
inline const std::vector<std::string> kPreconditioners = {"none", "jacobi", "amg", "auto"};
inline const std::vector<std::string> kIterativeMethods = {"cg", "bicgstab", "gmres"};

// What is left out takes its default, as in IterationOptions.
struct IterationSettings {
  bool operator==(const IterationSettings&) const = default;

  std::string preconditioner{};
  std::optional<double> tolerance{};  // On the relative residual.
  std::optional<int64_t> max_iterations{};
};

// The worst over all right-hand sides.
struct Convergence {
  int64_t iterations = 0;
  double relative_residual = 0;
  std::optional<double> error_estimate;  // As in IterationReport.
  PreconditionerReport preconditioning{};
};

}  // namespace hetd::linear
