// Loops that return when they have run.
#pragma once

#include <type_traits>
#include <utility>
#include <variant>
#include <vector>

#include "absl/status/statusor.h"
#include "hetd/job.h"
#include "hetd/loop.h"

namespace hetd {

inline absl::Status ParallelFor(const Job& job, Kernel kernel, Range range,
                                std::vector<Argument> arguments, const RunOptions& options = {}) {
  return job.Submit(ParallelFor(std::move(kernel), std::move(range), std::move(arguments)), options)
      .Wait();
}

// T may be a real for any kernel, and an integer for one that returns an integer.
template <typename T = double>
absl::StatusOr<T> ParallelReduce(const Job& job, Kernel kernel, Range range,
                                 std::vector<Argument> arguments,
                                 Reduction reduction = Reduction::kSum,
                                 const RunOptions& options = {}) {
  const Run run = job.Submit(
      ParallelReduce(std::move(kernel), std::move(range), std::move(arguments), "", reduction),
      options);
  if (absl::Status status = run.Wait(); !status.ok()) return status;
  const Scalar result = run.result("").value();
  if (std::holds_alternative<int64_t>(result.value())) {
    const int64_t value = std::get<int64_t>(result.value());
    if constexpr (std::is_integral_v<T>) {
      if (!std::in_range<T>(value)) return absl::OutOfRangeError("the result overflows its type");
    }
    return static_cast<T>(value);
  }
  if (std::is_integral_v<T>) return absl::InvalidArgumentError("the kernel returns a real");
  return static_cast<T>(std::get<double>(result.value()));
}

}  // namespace hetd
