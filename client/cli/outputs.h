// A command's output files: checked before it computes, and written all or none.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "client/cli/command.h"
#include "client/formats/output_file.h"

namespace hetd::cli {

// Refuses an output that cannot be written, has no known format, or is named twice.
absl::Status CheckOutputs(const Files& files);

struct Output {
  std::string path;
  std::function<absl::Status(formats::OutputFile&)> write;
};

// `text` must outlive the result.
Output TextOutput(std::string path, const std::string& text);

// A failure, or a signal such as Ctrl-C, leaves every file as it was. Pipes and devices cannot be
// taken back, and are written first.
absl::Status WriteOutputs(const std::vector<Output>& outputs);

}  // namespace hetd::cli
