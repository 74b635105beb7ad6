// A progress bar on standard error, for a person who is kept waiting.
#pragma once

#include "absl/time/time.h"

namespace hetd::cli {

// Draws nothing unless standard error is a terminal and half a second has passed since it was
// made. Wipes itself on destruction.
class ProgressBar {
 public:
  ProgressBar();
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;
  ~ProgressBar();

  // If not, the caller can spare itself asking for progress.
  bool enabled() const { return enabled_; }

  void Update(double fraction);

 private:
  bool enabled_;
  absl::Time start_;
  int drawn_columns_ = 0;
};

}  // namespace hetd::cli
