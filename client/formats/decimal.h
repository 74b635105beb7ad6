// Numbers as C and Fortran programs print them, whatever the locale.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "absl/strings/string_view.h"

namespace hetd::formats {

// Takes all of `text`: "12.", "-.27", "+1.5", "1D+03", "1.5-100", "nan", "inf". Rounds correctly,
// to infinity or zero beyond the range of a double.
std::optional<double> ParseReal(absl::string_view text);

// Takes digits that fit an int64_t, and spellings such as "3.0" or "1e3" that ExactInteger takes.
std::optional<int64_t> ParseInteger(absl::string_view text);

// The whole number that a parsed `value` stands for. From 2^53 up there is none: several round to
// the same double.
std::optional<int64_t> ExactInteger(double value);

// The shortest text that reads back as `value`, for messages.
std::string FormatReal(double value);

}  // namespace hetd::formats
