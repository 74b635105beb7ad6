// Options' values that are arrays, from .npy files or from memory.
#pragma once

#include <cstdint>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "hetd/fem/model.h"

namespace hetd::fem {

// In C order. A file must have one of the shapes, and an array in memory as many elements.
absl::StatusOr<std::vector<double>> ArrayOf(absl::string_view flag, const Values& given,
                                            const std::vector<std::vector<int64_t>>& shapes);

}  // namespace hetd::fem
