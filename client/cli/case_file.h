// A flow's TOML case file, which docs/lattices.md describes.
#pragma once

#include <string>

#include "absl/status/status.h"
#include "client/flow/settings.h"

namespace hetd::cli {

// Changes only what the file names. A refusal gives the line and the key.
absl::Status ReadCaseFile(const std::string& path, flow::Settings& settings);

}  // namespace hetd::cli
