// Solid things in a box: masks, STL surfaces, spheres and cylinders. Each adds to those before it.
#pragma once

#include "absl/status/status.h"
#include "client/flow/case.h"

namespace hetd::flow {

// ".npy", ".png", ".stl" or empty: by its name, or else by that of the file in its archive.
absl::StatusOr<absl::string_view> SolidFormatOf(const std::string& path);

// Reads Settings::solid if it is a .npy or .png file, and takes the lattice's size from it.
absl::Status AddMask(const Settings& settings, absl::string_view format, Case& flow);

// Settings::solid if it is an .stl file, and Settings::balls. Their walls are interpolated.
absl::Status AddBodies(const Settings& settings, absl::string_view format, Case& flow);
absl::Status AddBall(const Ball& ball, Case& flow);

struct Silhouette {
  double height = 0;  // Along y.
  double area = 0;
};
Silhouette SilhouetteAlongX(const Mask& mask);

}  // namespace hetd::flow
