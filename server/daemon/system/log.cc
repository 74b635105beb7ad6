#include "server/daemon/system/log.h"

#include <algorithm>
#include <string>

#include "absl/strings/ascii.h"
#include "base/text.h"
#include "spdlog/sinks/stdout_sinks.h"
#include "spdlog/spdlog.h"

namespace hetd::daemon {
namespace {

std::string Value(absl::string_view text) {
  const auto is_plain = [](char c) {
    return absl::ascii_isgraph(c) && c != '"' && c != '=' && c != '\\';
  };
  return !text.empty() && std::ranges::all_of(text, is_plain) ? std::string(text)
                                                              : Quoted(text, '"');
}

}  // namespace

void StartLog() {
  spdlog::set_default_logger(spdlog::stderr_logger_mt("hetd"));
  spdlog::set_pattern("time=%Y-%m-%dT%H:%M:%S.%eZ level=%l %v", spdlog::pattern_time_type::utc);
}

void Log(Severity severity, absl::string_view message, std::initializer_list<LogField> fields) {
  std::string line = "msg=" + Value(message);
  for (const auto& [key, value] : fields)
    absl::StrAppend(&line, " ", key, "=", Value(value.Piece()));
  constexpr spdlog::level::level_enum kLevels[] = {spdlog::level::info, spdlog::level::warn,
                                                   spdlog::level::err};
  spdlog::log(kLevels[static_cast<int>(severity)], "{}", line);
}

}  // namespace hetd::daemon
