// What the command of a stored job tells the daemon while it runs, and hears from it. None of this
// does anything in another process.
#pragma once

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "client/cli/output/print.h"

namespace hetd::cli::supervisor {

// Called first of all, in the command of a stored job.
void Attach();
bool IsAttached();

void ReportProgress(double fraction, absl::string_view note);

// Promises to look at WantsSuspension about every second, and then to write a checkpoint and end.
void OfferSuspension();
bool WantsSuspension();

// In place of printing, since the daemon keeps both forms of the report. Returns the exit status.
int SendOutcome(const absl::StatusOr<Report>& report);

}  // namespace hetd::cli::supervisor
