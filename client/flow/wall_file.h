// What acts on a vessel's wall, on the wall's own triangles.
#pragma once

#include <vector>

#include "absl/status/status.h"
#include "client/flow/snapshot.h"
#include "client/formats/output_file.h"

namespace hetd::flow {

// In SI units. Without means over time, the instant stands for them.
struct WallValues {
  void Add(const WallValues& other, double weight);

  Vector3 stress = {};
  double magnitude = 0;
  double pressure = 0;
  double mean_magnitude = 0;
  double oscillatory_index = 0;
};

// By the wall's points.
std::vector<WallValues> WallValuesOf(const Snapshot& now);

// As .vtp. Triangles that touch no fluid are left out. Does not commit `file`.
absl::Status WriteWall(const Snapshot& now, formats::OutputFile& file);

}  // namespace hetd::flow
