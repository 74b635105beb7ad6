// A command's output files: checked before it computes, and written all or none.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "client/cli/deferred_signals.h"
#include "client/formats/output_file.h"

namespace hetd::cli {

// Every file that a command touches: enough to stage it for a run elsewhere.
struct Files {
  std::vector<std::string> inputs;
  std::vector<std::string> matrix_outputs;  // Their names choose their formats.
  std::vector<std::string> other_outputs;
};

// Refuses an output that cannot be written, has no known format, or is named twice.
absl::Status CheckOutputs(const Files& files);

struct Output {
  std::string path;
  std::function<absl::Status(formats::OutputFile&)> write;
};

// `text` must outlive the result.
Output TextOutput(std::string path, const std::string& text);

// Files that are written but have yet to take their names. A failure, or a signal such as Ctrl-C,
// leaves every file as it was. Pipes and devices cannot be taken back, and are written at once.
class PendingOutputs {
 public:
  // It is called at most once.
  absl::Status Write(const std::vector<Output>& outputs);
  // Of `last`, the pipes and devices are written after the commit.
  absl::Status Commit(const std::vector<Output>& last = {});

 private:
  absl::Status WriteFiles(const std::vector<Output>& outputs);

  std::unique_ptr<DeferredSignals> deferred_;  // So that no hidden file stays behind.
  std::vector<formats::OutputFile> files_;
};

// Writes and commits.
absl::Status WriteOutputs(const std::vector<Output>& outputs);

}  // namespace hetd::cli
