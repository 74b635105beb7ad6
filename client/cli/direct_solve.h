// `het solve` by a factorisation, and `het factor`, which keeps one for later solves.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "client/cli/linear_system.h"
#include "client/cli/option.h"
#include "client/cli/report.h"
#include "hetd/solve.h"

namespace hetd::cli {

// In place of A, before the name of a kept factorisation.
inline constexpr absl::string_view kKept = "kept:";

class DirectSolve {
 public:
  // Appends --precision, --tile, --seed and --dot, which point at this object.
  void AddTo(std::vector<Option>& options);

  absl::StatusOr<Report> Run(const Job& job, SystemSource source) const;
  absl::StatusOr<Report> Keep(const Job& job, SystemSource source, const std::string& name,
                              const PublishOptions& options) const;
  // `b` is a file. The factorisation decides the method and the precision.
  absl::StatusOr<Report> RunKept(const Job& job, const std::string& name,
                                 const std::string& b) const;

  std::string method = "lu";
  std::string precision;  // Empty is f64.
  int64_t tile = 0;
  int64_t seed = 0;
  std::string dot;  // These are files, or empty.
  std::string output;
  ComputeOptions compute;

 private:
  template <typename T>
  absl::StatusOr<Report> RunIn(const Job& job, SystemSource source) const;
  ElementType TypeFor(const SystemSource& source) const;
  SolveOptions Options(std::function<absl::Status()> restore = nullptr) const;
  absl::Status Advise(const std::string& a, const absl::Status& failure) const;
};

}  // namespace hetd::cli
