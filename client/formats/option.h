// Settings that are given as text, by a flag or by a key of a case file. They are described as
// data, so that the parser of either needs to know none of them.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/string_view.h"
#include "absl/time/time.h"

namespace hetd::formats {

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

inline const std::vector<std::string> kPrecisions = {"f32", "f64"};

// A setter's refusal: "expected WHAT, not TEXT".
absl::Status Expected(absl::string_view what, absl::string_view text);

// Each target must outlive its setter.
Setter SetFlag(bool& target);
Setter SetText(std::string& target);
Setter SetInteger(int64_t& target, int64_t min_value);
Setter SetOptionalInteger(std::optional<int64_t>& target, int64_t min_value);
Setter SetPath(std::string& target, std::vector<std::string> endings);
Setter SetPositive(std::optional<double>& target);
Setter SetSeconds(absl::Duration& target);
// From `min_count` to `max_count` numbers, between commas.
Setter SetIntegers(std::vector<int64_t>& target, size_t min_count, size_t max_count,
                   int64_t min_value);
Setter SetReals(std::vector<double>& target, size_t min_count, size_t max_count);
Setter SetChoice(std::string& target, std::vector<std::string> choices);
// For NAME=VALUE, once per name.
Setter AddAssignment(std::map<std::string, std::string>& target);

// Refuses a member of a library's options as its flag would be refused. Empty text passes.
absl::Status CheckChoice(absl::string_view flag, const std::string& value,
                         const std::vector<std::string>& choices);
absl::Status CheckPath(absl::string_view flag, const std::string& path,
                       const std::vector<std::string>& endings);
absl::Status CheckAtLeast(absl::string_view flag, int64_t value, int64_t min_value);

}  // namespace hetd::formats
