// The daemon's log: one line of key=value pairs for each event, on standard error.
#pragma once

#include <cstdint>
#include <initializer_list>

#include "absl/strings/str_cat.h"

namespace hetd::daemon {

enum class Severity : uint8_t { kInfo, kWarning, kError };

void StartLog();

// Values are escaped, so a user's text can neither end a line nor add a key.
struct LogField {
  const char* key;
  const absl::AlphaNum& value;
};
void Log(Severity severity, absl::string_view message, std::initializer_list<LogField> fields = {});

}  // namespace hetd::daemon
