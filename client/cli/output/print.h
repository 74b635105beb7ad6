// How het ends: what it prints, and its exit status.
#pragma once

#include "absl/status/status.h"
#include "absl/strings/string_view.h"
#include "client/reports/report.h"

namespace hetd::cli {

using reports::JsonObject;
using reports::Report;

// On standard error.
void PrintWarning(absl::string_view warning);

// Each prints the outcome and returns the exit status.
int PrintReport(Report report, bool as_json);
int PrintFailure(const absl::Status& failure, bool as_json);

}  // namespace hetd::cli
