// Reads the triangles of an STL surface, ASCII or binary. Link hetd::formats.
#pragma once

#include <array>
#include <string>
#include <vector>

#include "absl/status/statusor.h"

namespace hetd::formats {

using Triangle = std::array<std::array<double, 3>, 3>;

// There is at least one, and every coordinate is finite. The file's normals are ignored.
absl::StatusOr<std::vector<Triangle>> ReadStl(const std::string& path);

}  // namespace hetd::formats
