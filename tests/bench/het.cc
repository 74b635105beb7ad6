#include "tests/bench/het.h"

#include <nlohmann/json.hpp>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_split.h"
#include "tests/support/process.h"

namespace hetd::bench {

absl::StatusOr<Figures> Het(const std::string& words) {
  const std::vector<std::string> arguments = absl::StrSplit(words, ' ', absl::SkipEmpty());
  return Het(arguments);
}

absl::StatusOr<Figures> Het(std::vector<std::string> arguments) {
  arguments.insert(arguments.begin(), {test::ProgramPath("het"), "--json"});
  const test::ProgramResult ran = test::RunProgram(arguments);
  if (ran.exit_code != 0) return absl::InternalError(absl::StripAsciiWhitespace(ran.err));
  const nlohmann::json flat = nlohmann::json::parse(ran.out).flatten();
  Figures figures;
  for (const auto& [path, value] : flat.items()) {
    if (value.is_number()) figures[path] = value.get<double>();
  }
  return figures;
}

}  // namespace hetd::bench
