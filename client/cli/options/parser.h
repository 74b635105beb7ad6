// Parses het's arguments, and so sets the options of the command that they name.
#pragma once

#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "client/cli/options/usage.h"

namespace hetd::cli {

// Exactly one of `command`, `help` and `version` is set.
struct CommandLine {
  std::optional<size_t> command;  // Its place among the usages.
  std::string help;
  bool version = false;
  std::string address;
};

// A mistake is InvalidArgument.
absl::StatusOr<CommandLine> ParseCommandLine(absl::Span<const char* const> argv,
                                             absl::Span<const Usage> usages);

// Whether --json is there, even in arguments that do not parse.
bool WantsJson(absl::Span<const char* const> argv);

}  // namespace hetd::cli
