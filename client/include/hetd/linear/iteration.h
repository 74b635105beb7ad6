// An iterative solve, as the libraries that have one take it and report it.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace hetd::linear {

inline const std::vector<std::string> kPreconditioners = {"none", "jacobi"};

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
};

}  // namespace hetd::linear
