// A field on a surface of triangles as a figure.
#pragma once

#include <cstdint>
#include <string>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "client/formats/figure.h"

namespace hetd::formats {

struct SurfaceField {
  absl::Span<const double> points;      // x, y and z of each in turn. All are finite.
  absl::Span<const int32_t> triangles;  // Three points each, in range and in either orientation.
  absl::Span<const double> values;      // One for each point. It is linear over a triangle.
};

// A surface in a plane of two axes is drawn flat, with rulers. Any other is seen from above and
// aside, with z upwards, and is shaded and outlined. The colour bar spans all the values, including
// those of points that are out of sight or on no triangle.
absl::StatusOr<Picture> DrawSurface(const SurfaceField& field, const std::string& title,
                                    ColourScale scale);

}  // namespace hetd::formats
