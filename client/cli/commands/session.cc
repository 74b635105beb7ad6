#include "client/cli/commands/session.h"

#include <cstdio>
#include <utility>
#include <vector>

#include "base/status_macros.h"
#include "client/cli/output/deferred_signals.h"
#include "client/reports/node.h"

namespace hetd::cli {

Session::Session(const Usage& usage, std::string address, bool wants_json)
    : compute_(usage.compute),
      wants_json_(wants_json),
      connection_{.address = std::move(address), .name = "het " + usage.name},
      outputs_(std::in_place, GuardWrites) {
  if (wants_json) {
    connection_.on_output = [](std::string_view text, bool /*is_error*/) {
      std::fwrite(text.data(), 1, text.size(), stderr);
    };
  }
  if (compute_ == nullptr) return;
  connection_.policy = compute_->policy;
  if (compute_->job_class == "interactive") connection_.job_class = JobClass::kInteractive;
  if (compute_->job_class == "background") connection_.job_class = JobClass::kBackground;
  connection_.journal.emplace(
      Journal::Options{.trace = !compute_->trace.empty() || !compute_->timeline.empty(),
                       .explain = compute_->explain});
}

absl::StatusOr<std::reference_wrapper<const Job>> Session::OpenJob() {
  if (!job_) {
    HETD_ASSIGN_OR_RETURN(job_, Job::Open(connection_));
  }
  return std::cref(*job_);
}

Control Session::MakeControl() {
  return {.on = compute_->on,
          .timeout = compute_->timeout,
          .guard_writes = GuardWrites,
          .pending = &*outputs_};
}

Control Session::MakeControl(ProgressBar& bar) {
  Control control = MakeControl();
  if (bar.enabled())
    control.on_progress = [&bar](double done, absl::string_view note) { bar.Update(done, note); };
  return control;
}

absl::Status Session::Finish(Report& report) {
  if (compute_ == nullptr) return absl::OkStatus();
  const Journal& journal = *connection_.journal;
  reports::AddJournal(journal.summary(), compute_->explain, report);
  if (!report.failure.ok()) return absl::OkStatus();

  const std::string& title = report.title.empty() ? connection_.name : report.title;
  const std::string trace = compute_->trace.empty() ? "" : journal.ChromeTrace(title);
  const std::string picture = compute_->timeline.empty() ? "" : journal.TimelineSvg(title);
  std::vector<formats::Output> last;
  if (!trace.empty()) last.push_back(formats::TextOutput(compute_->trace, trace));
  if (!picture.empty()) last.push_back(formats::TextOutput(compute_->timeline, picture));
  return outputs_->Commit(last);
}

void Session::Close(const absl::Status& outcome) {
  outputs_.reset();
  if (job_) job_->Close(outcome);
}

}  // namespace hetd::cli
