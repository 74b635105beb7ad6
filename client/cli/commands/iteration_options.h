// The options of the commands that solve by iteration.
#pragma once

#include <string>
#include <vector>

#include "absl/strings/str_format.h"
#include "client/cli/options/usage.h"
#include "client/formats/decimal.h"
#include "hetd/linear/iteration.h"

namespace hetd::cli {

// Appends --preconditioner, --tolerance and --max-iterations, which point at `settings`.
inline void AddIterationOptions(linear::IterationSettings& settings, const char* default_tolerance,
                                std::vector<Option>& options) {
  const auto set_tolerance = [&settings](const std::string& text) {
    settings.tolerance = formats::ParseReal(text);
    return settings.tolerance >= 0 ? absl::OkStatus() : Expected("a number from 0 up", text);
  };
  options.insert(options.end(),
                 {{"--preconditioner", "NAME", "auto (default), amg, jacobi or none",
                   SetChoice(settings.preconditioner, linear::kPreconditioners)},
                  {"--tolerance", "NUMBER",
                   absl::StrFormat("On the relative residual (default: %s, or 1e-5 in f32)",
                                   default_tolerance),
                   set_tolerance},
                  {"--max-iterations", "N",
                   "The most (default: 10 n or 10000; amg 1000); with tolerance 0, exactly these",
                   SetOptionalInteger(settings.max_iterations, 0)}});
}

}  // namespace hetd::cli
