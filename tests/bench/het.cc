#include "tests/bench/het.h"

#include <nlohmann/json.hpp>
#include <vector>

#include "absl/strings/str_split.h"
#include "tests/support/process.h"

namespace hetd::bench {

absl::StatusOr<Figures> Het(const std::string& words) {
  std::vector<std::string> argv = absl::StrSplit("het --json " + words, ' ', absl::SkipEmpty());
  argv.front() = test::ProgramPath("het");
  const test::ProgramResult ran = test::RunProgram(argv);
  if (ran.exit_code != 0) return absl::InternalError(ran.err);
  const nlohmann::json flat = nlohmann::json::parse(ran.out).flatten();
  Figures figures;
  for (const auto& [path, value] : flat.items()) {
    if (value.is_number()) figures[path] = value.get<double>();
  }
  return figures;
}

}  // namespace hetd::bench
