// The autotuner, as `het tune` runs it: it tries each kernel's variants on each device, and stores
// the fastest for the user's later jobs. Link hetd::diagnostics.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "hetd/control.h"
#include "hetd/job.h"

namespace hetd::diagnostics {

struct TuneOptions {
  absl::Duration budget = absl::Seconds(30);  // For each kernel on each device.
  // One kernel: 1 to 3 are tetrahedra, prisms and hexahedra in f32, and 4 to 6 in f64. 0 is all.
  int64_t only = 0;
};

struct Trial {
  std::string device;
  std::string kernel;
  std::string variant;
  std::string verdict;
  double seconds_each = 0;  // For one cell.
};

struct Tuning {
  std::vector<Trial> trials;
  absl::Status failure;  // Of a run that has some trials all the same.
  Work work;
};

absl::StatusOr<Tuning> Tune(const Job& job, const TuneOptions& options = {},
                            const Control& control = {});

}  // namespace hetd::diagnostics
