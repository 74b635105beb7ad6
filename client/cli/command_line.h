// Turns het's arguments into a command with its options set.
#pragma once

#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "client/cli/command.h"
#include "hetd/node.h"

namespace hetd::cli {

// Exactly one of `command`, `help` and `version` is set.
struct CommandLine {
  // The command's, and those of the options that all computing commands have.
  Files DeclareFiles() const;

  Command* command = nullptr;
  std::string name;  // These two are the command's.
  const ComputeOptions* compute = nullptr;
  std::string help;
  bool version = false;
  ConnectOptions connection;
};

// A mistake is InvalidArgument.
absl::StatusOr<CommandLine> ParseCommandLine(absl::Span<const char* const> argv,
                                             absl::Span<const std::unique_ptr<Command>> commands);

// Whether --json is there, even in arguments that do not parse.
bool WantsJson(absl::Span<const char* const> argv);

}  // namespace hetd::cli
