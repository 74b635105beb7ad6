// Predicts how a factorisation would go on a node that is only described, as `het simulate` does.
// docs/simulator.md has the model.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "hetd/node.h"
#include "hetd/run.h"

namespace hetd {

struct SimulateOptions {
  // "4xv100", "8xmi250x", "4xa100-4xmi100" or "8xh100"; or "here" for the daemon's node as it was
  // measured. With `toml`, it is only a name for messages.
  std::string node;
  std::optional<std::string> toml{};  // The text of a node's description.
  int64_t order = 16'384;             // The matrix's.
  std::string method = "lu";          // Or "lu-nopivot", "cholesky", "qr" or "gemm".
  std::string precision = "f64";      // Or "f32".
  int64_t tile = 0;                   // 0 leaves it to the model.
  int64_t gpus = -1;                  // Enables only so many accelerators. -1 is all.
  double outliers = 0;                // The percentage of timings that are 100 times too long.
  bool copy_always = false;           // Keeps no tile on a device between tasks.
  std::vector<std::string> on{};      // As in RunOptions.
};

struct Prediction {
  std::string node;
  std::vector<std::string> devices;
  int64_t tile = 0;
  RunReport run;          // Its seconds are simulated.
  double peak_flops = 0;  // Of the enabled devices, in a second.
  // Three lower bounds on the time.
  double work_seconds = 0;
  double critical_path_seconds = 0;
  double link_seconds = 0;
};

// It runs the program hetd-simulate, and needs a daemon only for "here". The connection's policy is
// the one simulated, and its journal is told of the run as of a real one.
absl::StatusOr<Prediction> Simulate(const SimulateOptions& options,
                                    const ConnectOptions& connection = {});

}  // namespace hetd
