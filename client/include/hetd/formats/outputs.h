// Output files, which are checked before a computation and then written all or none.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/status.h"

namespace hetd::formats {

class OutputFile;

// Every file that a computation touches: enough to submit it as a stored job.
struct Files {
  // Both kinds.
  std::vector<std::string> outputs() const;

  std::vector<std::string> inputs;
  std::vector<std::string> matrix_outputs;  // Their names choose their formats.
  std::vector<std::string> other_outputs;
};

// Refuses an output that cannot be written, has no known format, or is named twice.
absl::Status CheckOutputs(const Files& files);

// A file that is yet to be written. See also MatrixOutput.
struct Output {
  std::string path;
  std::function<absl::Status(OutputFile&)> write;
};

// `text` must outlive the result.
Output TextOutput(std::string path, const std::string& text);

// Lives for as long as temporary files exist, so that a program can hold back its signals then.
class WriteGuard {
 public:
  virtual ~WriteGuard() = default;
  // If so, writing stops and the temporary files are removed.
  virtual bool IsInterrupted() const = 0;
};
using GuardFactory = std::function<std::unique_ptr<WriteGuard>()>;

// Files that are written but have yet to take their names. A failure or an interruption leaves
// every file as it was. Pipes and devices cannot be taken back, and are written at once.
class PendingOutputs {
 public:
  explicit PendingOutputs(GuardFactory make_guard = {});
  PendingOutputs(const PendingOutputs&) = delete;
  PendingOutputs& operator=(const PendingOutputs&) = delete;
  ~PendingOutputs();

  // Call it at most once.
  absl::Status Write(const std::vector<Output>& outputs);
  // Of `last`, the pipes and devices are written after the commit.
  absl::Status Commit(const std::vector<Output>& last = {});

  bool IsInterrupted() const { return guard_ != nullptr && guard_->IsInterrupted(); }

 private:
  absl::Status WriteFiles(const std::vector<Output>& outputs);

  GuardFactory make_guard_;
  std::unique_ptr<WriteGuard> guard_;  // It outlives the files.
  std::vector<OutputFile> files_;
};

// Writes and commits.
absl::Status WriteOutputs(const std::vector<Output>& outputs, const GuardFactory& make_guard = {});

}  // namespace hetd::formats
