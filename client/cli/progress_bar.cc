#include "client/cli/progress_bar.h"

#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <string>

#include "absl/strings/str_format.h"
#include "absl/time/clock.h"

namespace hetd::cli {

ProgressBar::ProgressBar() : enabled_(isatty(STDERR_FILENO) == 1), start_(absl::Now()) {}

// Spaces wipe it on any terminal, including those that know no escape sequences.
ProgressBar::~ProgressBar() {
  if (drawn_columns_ > 0) std::fprintf(stderr, "\r%*s\r", drawn_columns_, "");
}

void ProgressBar::Update(double fraction) {
  constexpr int kWidth = 30;
  const absl::Duration elapsed = absl::Now() - start_;
  if (!enabled_ || elapsed < absl::Milliseconds(500)) return;
  const double done = fraction > 0 ? std::min(fraction, 1.0) : 0;
  const std::string line = absl::StrFormat(
      "[%-*s] %3d%%  %d s", kWidth, std::string(static_cast<size_t>(done * kWidth), '#'),
      static_cast<int>(done * 100), absl::ToInt64Seconds(elapsed));
  std::fprintf(stderr, "\r%s", line.c_str());
  drawn_columns_ = static_cast<int>(line.size());
}

}  // namespace hetd::cli
