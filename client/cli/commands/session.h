// What a command has while it runs: its way to the daemon, its job, and its pending output files.
// It acts on the options that all computing commands share.
#pragma once

#include <functional>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "client/cli/options/usage.h"
#include "client/cli/output/print.h"
#include "client/cli/output/progress_bar.h"
#include "hetd/control.h"
#include "hetd/job.h"

namespace hetd::cli {

class Session {
 public:
  Session(const Usage& usage, std::string address, bool wants_json);

  const ConnectOptions& connection() const { return connection_; }
  bool wants_json() const { return wants_json_; }

  // Every call gives the same job, which stays open until the command's outcome is known.
  absl::StatusOr<std::reference_wrapper<const Job>> OpenJob();

  // For a computing command's call of a library. The second shows the progress on `bar`.
  Control MakeControl();
  Control MakeControl(ProgressBar& bar);

  // After a computing command: commits its outputs with the trace and the timeline, and adds each
  // device's time and the explanation to the report.
  absl::Status Finish(Report& report);
  // Removes outputs that were not committed, and tells the daemon how the command has ended.
  void Close(const absl::Status& outcome);

 private:
  const ComputeOptions* const compute_;
  const bool wants_json_;
  ConnectOptions connection_;
  std::optional<Job> job_;
  std::optional<formats::PendingOutputs> outputs_;
};

}  // namespace hetd::cli
