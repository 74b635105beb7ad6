// The sides of a box, as users name them.
#pragma once

namespace hetd::formats {

// In the order of Geometry::sides.
inline constexpr const char* kSideNames[] = {"x_low",  "x_high", "y_low",
                                             "y_high", "z_low",  "z_high"};

}  // namespace hetd::formats
