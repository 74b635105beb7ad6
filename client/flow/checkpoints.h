// When a flow writes a checkpoint, and where. With a Recovery it writes them unasked too.
#pragma once

#include <cstdint>
#include <functional>
#include <string>

#include "absl/status/status.h"
#include "absl/time/clock.h"
#include "hetd/flow/simulation.h"

namespace hetd::flow {

class Checkpoints {
 public:
  // Writes and commits one.
  using Writer = std::function<absl::Status(const std::string& path)>;

  // `options` must outlive it. `bytes` is about the size of one.
  Checkpoints(const Options& options, int64_t bytes, Writer write);

  absl::Status WriteIfDue();
  // At a timeout or a cancellation.
  absl::Status WriteIfAsked();
  // For the supervisor, which wants the run to end.
  void WriteLast();
  // The flow has come to an end from which nobody would go on.
  void DiscardUnasked() const;

 private:
  absl::Status Write();
  bool Fits() const;

  const std::optional<Recovery>& recovery_;
  const bool is_asked_;
  const std::string path_;
  const absl::Duration every_;
  const int64_t bytes_;
  const Writer write_;
  const absl::Time start_ = absl::Now();
  absl::Time written_ = start_;
  absl::Duration cost_;
};

}  // namespace hetd::flow
