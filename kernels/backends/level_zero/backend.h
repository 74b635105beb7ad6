// The Level Zero back end: Intel's GPUs.
#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "kernels/backends/backend.h"
#include "kernels/backends/level_zero/compiler.h"

namespace hetd::level_zero {

backends::Backend LevelZeroBackend();

// What the back end opens, as sonames or paths.
struct Libraries {
  std::string loader = "libze_loader.so.1";
  std::string compiler = Compiler::kLibrary;
};

// The back end's `discover`, with a choice of libraries.
absl::StatusOr<backends::Devices> Discover(const backends::BackendOptions& options,
                                           const Libraries& libraries);

}  // namespace hetd::level_zero
