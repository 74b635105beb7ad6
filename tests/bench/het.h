// Running `het` for its figures.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "absl/status/statusor.h"

namespace hetd::bench {

// The numbers of its JSON, by their paths, such as "/seconds". `words` are parted by spaces.
using Figures = std::map<std::string, double>;
absl::StatusOr<Figures> Het(const std::string& words);
absl::StatusOr<Figures> Het(std::vector<std::string> arguments);

}  // namespace hetd::bench
