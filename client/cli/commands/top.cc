// het top: the devices and the open jobs, redrawn until Ctrl-C.

#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <memory>
#include <string>
#include <utility>

#include "absl/strings/str_format.h"
#include "absl/strings/str_split.h"
#include "absl/time/clock.h"
#include "base/clock.h"
#include "base/status_macros.h"
#include "client/cli/commands/command.h"
#include "client/reports/node.h"

namespace hetd::cli {
namespace {

// From the top left, over the last frame, and cut to the window.
void Draw(const std::string& frame) {
  winsize window{.ws_row = 24, .ws_col = 80};
  ioctl(STDOUT_FILENO, TIOCGWINSZ, &window);
  std::string drawn = "\x1b[H";
  int left = window.ws_row > 0 ? window.ws_row - 1 : 23;
  for (const absl::string_view line : absl::StrSplit(frame, '\n')) {
    if (left-- == 0) break;
    absl::StrAppendFormat(&drawn, "%s\x1b[K\n",
                          line.substr(0, window.ws_col > 0 ? window.ws_col : 80));
  }
  absl::PrintF("%s\x1b[J", drawn);
  std::fflush(stdout);
}

class TopCommand : public Command {
 public:
  Usage DeclareUsage() override {
    return {"top",
            "Watch the devices and the jobs",
            {{"--interval", "SECONDS", "Between frames (default: 1)", SetSeconds(interval_)},
             {"--frames", "N", "Stop after so many (default: never on a terminal, else 1)",
              SetInteger(frames_, 1)}}};
  }

  absl::StatusOr<Report> Execute(Session& session) const override {
    const bool is_live = isatty(STDOUT_FILENO) != 0 && !session.wants_json();
    HETD_ASSIGN_OR_RETURN(NodeStatus before, ListJobs({.only_live = true}, session.connection()));
    double then = SteadySeconds();
    for (int64_t frame = 1;; ++frame) {
      absl::SleepFor(frame == 1 ? std::min(interval_, absl::Milliseconds(300)) : interval_);
      HETD_ASSIGN_OR_RETURN(NodeStatus now, ListJobs({.only_live = true}, session.connection()));
      const double seconds = SteadySeconds() - then;
      then += seconds;
      std::erase_if(now.jobs, [](const JobStatus& job) {
        return job.state != "queued" && job.state != "running";
      });
      Report report{
          .text = absl::StrFormat("busy: %d jobs, of %d users; stored and queued: %d\n%s\n%s\n%s",
                                  now.busy_jobs, now.busy_users, now.queued_jobs,
                                  now.store_error.empty() ? "" : Printable(now.store_error) + "\n",
                                  reports::DeviceTable(now, &before, seconds),
                                  reports::JobTable(now, &before, seconds))};
      if (is_live) Draw(std::exchange(report.text, ""));
      if (frame == frames_ || (frames_ == 0 && !is_live)) {
        reports::AddTo(report.json, now);
        return report;
      }
      before = std::move(now);
    }
  }

 private:
  absl::Duration interval_ = absl::Seconds(1);
  int64_t frames_ = 0;
};

}  // namespace

std::unique_ptr<Command> MakeTopCommand() { return std::make_unique<TopCommand>(); }

}  // namespace hetd::cli
