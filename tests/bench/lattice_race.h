// A lattice's steps in turn with its peers', and with a plain copy that sets the roofline.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "hetd/hetd.h"
#include "tests/bench/benchmarks.h"
#include "tests/bench/measure.h"

namespace hetd::bench {

struct LatticeRace {
  // D3Q19 in f32, or D2Q9 in f64. It is periodic, or a forced duct round a ball with curved walls.
  // `target` is a fraction of the roofline. A peer's turn is as many steps on a like lattice.
  absl::Status Run(int dimensions, bool has_walls, std::optional<double> target,
                   const std::vector<Runner>& peers = {}) const;

  // The public aorta in f32, with only its fluid stored. Its peer is the same vessel in a full box.
  absl::Status RunVessel(std::optional<double> target) const;

  // Prints the speeds. The first runner is hetd, and each turn makes `updates`.
  absl::Status Time(int dimensions, int64_t updates, std::vector<Runner> runners,
                    std::optional<double> target) const;
  int64_t Edge(int dimensions) const;

  const Setup& setup;
  const Job& job;
  int64_t steps;  // In a turn.
  Side copy;      // Returns the seconds for each byte read or written.
};

}  // namespace hetd::bench
