// When a flow writes a checkpoint, and where. A stored flow writes them unasked too, and goes on
// from the latest if the daemon starts it again.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>

#include "absl/status/status.h"
#include "absl/time/clock.h"
#include "client/formats/output_file.h"

namespace hetd::cli {

// The checkpoint that an earlier attempt at this stored job has left.
std::optional<std::string> CheckpointToResume();

class FlowCheckpoints {
 public:
  using Writer = std::function<absl::Status(formats::OutputFile&)>;

  // `path` is empty unless the user has asked for checkpoints. `bytes` is about the size of one.
  FlowCheckpoints(std::string path, absl::Duration every, int64_t bytes, Writer write);

  absl::Status WriteIfDue();
  // At a timeout.
  absl::Status WriteIfAsked();
  // For the daemon, which wants the command to end.
  void WriteLast();
  // The flow has come to an end from which nobody would go on.
  void DiscardUnasked() const;

 private:
  absl::Status Write();
  bool Fits() const;

  const bool is_asked_;
  const std::string path_;
  const absl::Duration every_;
  const int64_t bytes_;
  const Writer write_;
  const absl::Time start_ = absl::Now();
  absl::Time written_ = start_;
  absl::Duration cost_;
};

}  // namespace hetd::cli
