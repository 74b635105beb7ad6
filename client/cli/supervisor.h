// What the command of a stored job tells the daemon while it runs, and hears from it. None of this
// does anything in another process.
#pragma once

#include "absl/strings/string_view.h"

namespace hetd::cli::supervisor {

// Called first of all, in the command of a stored job.
void Attach();
bool IsAttached();

void ReportProgress(double fraction, absl::string_view note);

// Promises to look at WantsSuspension about every second, and then to write a checkpoint and end.
void OfferSuspension();
bool WantsSuspension();

}  // namespace hetd::cli::supervisor
