// A progress bar on standard error, for a person who is kept waiting.
#pragma once

#include <cstdint>

#include "absl/strings/string_view.h"
#include "absl/time/time.h"

namespace hetd::cli {

// Draws nothing unless standard error is a terminal and half a second has passed since it was
// made. Wipes itself on destruction. A stored job's progress goes to the daemon too.
class ProgressBar {
 public:
  // With kAlsoInLogs, a standard error that is no terminal gets a line every half minute.
  enum Visibility : uint8_t { kTerminalOnly, kAlsoInLogs };

  explicit ProgressBar(Visibility visibility = kTerminalOnly);
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;
  ~ProgressBar();

  // If not, the caller can spare itself asking for progress.
  bool enabled() const;

  void Update(double fraction, absl::string_view note = "");

 private:
  Visibility visibility_;
  bool is_terminal_;
  absl::Time start_;
  absl::Time shown_;
  absl::Time reported_ = absl::InfinitePast();
  int drawn_columns_ = 0;
};

}  // namespace hetd::cli
