// A lattice's steps in turn with a plain copy, whose bandwidth sets the roofline.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "hetd/hetd.h"
#include "tests/bench/benchmarks.h"
#include "tests/bench/measure.h"

namespace hetd::bench {

struct LatticeRace {
  // D3Q19 in f32, or D2Q9 in f64. It is periodic, or a forced duct round a ball with curved walls.
  absl::Status Run(int dimensions, bool has_walls, std::optional<double> target) const;

  // Prints the speed, and returns it as fractions of the roofline. `ours` makes `updates`.
  absl::StatusOr<Samples> Time(const std::string& name, int dimensions, int64_t updates,
                               Side ours) const;
  int64_t Edge(int dimensions) const;

  const Setup& setup;
  const Job& job;
  int64_t steps;  // In a turn.
  Side copy;      // Returns the seconds for each byte read or written.
};

}  // namespace hetd::bench
