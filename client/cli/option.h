// A command's arguments, described as data so that only command_line.cc needs the parser.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/time/time.h"

namespace hetd::cli {

// Takes an argument's text. A refusal gives the cause alone, without the option's name.
using Setter = std::function<absl::Status(const std::string&)>;

struct Option {
  enum class Count : uint8_t { kOptional, kRequired, kRepeated, kFlag };

  std::string names;  // "-o,--output", or one without dashes for a positional argument.
  std::string value_name;
  std::string help;
  Setter set;
  Count count = Count::kOptional;
};

// A setter's refusal: "expected WHAT, not TEXT".
absl::Status Expected(absl::string_view what, absl::string_view text);

// Each target must outlive its setter.
Setter SetFlag(bool& target);
Setter SetText(std::string& target);
Setter SetInteger(int64_t& target, int64_t least);
Setter SetOptionalInteger(std::optional<int64_t>& target, int64_t least);
Setter SetPath(std::string& target, std::vector<std::string> endings);
Setter SetPositive(std::optional<double>& target);
Setter SetSeconds(absl::Duration& target);
// From `fewest` to `most` numbers, between commas.
Setter SetIntegers(std::vector<int64_t>& target, size_t fewest, size_t most, int64_t least);
Setter SetReals(std::vector<double>& target, size_t fewest, size_t most);
Setter SetChoice(std::string& target, std::vector<std::string> choices);
// For NAME=VALUE, once per name.
Setter AddAssignment(std::map<std::string, std::string>& target);

// What every computing command takes.
struct ComputeOptions {
  // Appends the options, which point at this object. The second leaves out --class and --timeout.
  void AddTo(std::vector<Option>& options);
  void AddSchedulingTo(std::vector<Option>& options);

  // The failure to report once `timeout` has passed.
  absl::Status TimedOut() const;

  std::vector<std::string> on;
  absl::Duration timeout = absl::InfiniteDuration();
  // A command need not look at these: see scheduling.h.
  std::string policy;
  std::string job_class = "normal";
  std::string trace;
  std::string timeline;
  bool explain = false;
};

}  // namespace hetd::cli
