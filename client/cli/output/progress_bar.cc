#include "client/cli/output/progress_bar.h"

#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <string>

#include "absl/strings/str_format.h"
#include "absl/time/clock.h"
#include "client/cli/output/supervisor.h"

namespace hetd::cli {

ProgressBar::ProgressBar(Visibility visibility)
    : visibility_(visibility),
      is_terminal_(isatty(STDERR_FILENO) == 1),
      start_(absl::Now()),
      shown_(start_) {}

// Spaces wipe it on any terminal, including those that know no escape sequences.
ProgressBar::~ProgressBar() {
  if (drawn_columns_ > 0) std::fprintf(stderr, "\r%*s\r", drawn_columns_, "");
}

bool ProgressBar::enabled() const {
  return is_terminal_ || visibility_ == kAlsoInLogs || supervisor::IsAttached();
}

void ProgressBar::Update(double fraction, absl::string_view note) {
  constexpr int kWidth = 20;
  const absl::Time now = absl::Now();
  if (supervisor::IsAttached() && now - reported_ >= absl::Milliseconds(200)) {
    reported_ = now;
    supervisor::ReportProgress(fraction, note.empty() ? "computing" : note);
  }
  if ((!is_terminal_ && visibility_ == kTerminalOnly) || now - start_ < absl::Milliseconds(500) ||
      now - shown_ < absl::Milliseconds(is_terminal_ ? 50 : 30'000)) {
    return;
  }
  shown_ = now;
  const double done = fraction > 0 ? std::min(fraction, 1.0) : 0;
  const std::string line = absl::StrFormat(
      "[%-*s] %3d%%  %s", kWidth, std::string(static_cast<size_t>(done * kWidth), '#'),
      static_cast<int>(done * 100),
      note.empty() ? absl::StrFormat("%d s", absl::ToInt64Seconds(now - start_)) : note);
  if (is_terminal_) {
    drawn_columns_ = std::max(drawn_columns_, static_cast<int>(line.size()));
    std::fprintf(stderr, "\r%-*s", drawn_columns_, line.c_str());
  } else {
    std::fprintf(stderr, "%s\n", line.c_str());
  }
}

}  // namespace hetd::cli
