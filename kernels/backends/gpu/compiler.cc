#include "kernels/backends/gpu/compiler.h"

#include <algorithm>
#include <array>
#include <filesystem>
#include <system_error>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "base/status_macros.h"
#include "kernels/backends/gpu/libraries.h"

namespace hetd::gpu {
namespace {

constexpr char kPrelude[] =
#include "prelude.cl.inc"
    ;

absl::Status Check(int code, absl::string_view action) {
  if (code == 0) return absl::OkStatus();
  return absl::InternalError(absl::StrCat("the compiler failed with error ", code, " ", action));
}

// NVRTC starts a message with "FILE(LINE):", and every other compiler with "FILE:LINE:".
std::string WithUsualPlaces(absl::string_view log) {
  std::vector<std::string> lines = absl::StrSplit(log, '\n');
  for (std::string& line : lines) {
    const size_t open = line.find_first_of("( ");
    if (open == std::string::npos || line[open] != '(') continue;
    const size_t close = line.find_first_not_of("0123456789", open + 1);
    if (close == std::string::npos || line.compare(close, 2, "):") != 0) continue;
    line[open] = ':';
    line.erase(close, 1);
  }
  return absl::StrJoin(lines, "\n");
}

absl::StatusOr<std::string> Read(void* program, int (*get_size)(void*, size_t*),
                                 int (*get)(void*, char*)) {
  size_t size = 0;
  HETD_RETURN_IF_ERROR(Check(get_size(program, &size), "to size its output"));
  std::string bytes(size, '\0');
  if (size > 0) HETD_RETURN_IF_ERROR(Check(get(program, bytes.data()), "to give its output"));
  return bytes;
}

}  // namespace

Compiler::Compiler(const Api& api, std::string target_option, std::vector<std::string> targets)
    : api_(api),
      target_option_(std::move(target_option)),
      targets_(std::move(targets)),
      file_(FileOf(reinterpret_cast<const void*>(api.compile))) {
  // NVRTC leaves its patch level out and every hiprtc says 9.0, so the file counts as well.
  int major = 0;
  int minor = 0;
  api_.version(&major, &minor);
  std::error_code ignored;
  version_ = absl::StrCat(major, ".", minor, " ", std::filesystem::file_size(file_, ignored));
}

absl::Status Compiler::CheckTarget(absl::string_view target) const {
  const absl::string_view processor = target.substr(0, target.find(':'));
  if (targets_.empty() || std::ranges::count(targets_, processor) > 0) return absl::OkStatus();
  return absl::FailedPreconditionError(absl::StrCat(file_, " cannot compile for ", processor,
                                                    ", only for ", absl::StrJoin(targets_, ", ")));
}

absl::StatusOr<std::string> Compiler::Compile(absl::string_view source, absl::string_view target,
                                              const jit::DiskCache& cache) const {
  HETD_RETURN_IF_ERROR(CheckTarget(target));
  const std::string text = absl::StrCat(kPrelude, "#line 1 \"source\"\n", source, "\n");
  const std::string option = absl::StrCat(target_option_, target);
  return cache.Get({file_, version_, option, text}, [&] { return Run(text, option); });
}

// By default both divide exactly and keep subnormals, as the CPU does.
absl::StatusOr<std::string> Compiler::Run(const std::string& text,
                                          const std::string& option) const {
  void* program = nullptr;
  HETD_RETURN_IF_ERROR(
      Check(api_.create(&program, text.c_str(), "source", 0, nullptr, nullptr), "to start"));
  const absl::Cleanup destroy = [&] { api_.destroy(&program); };

  std::array options = {option.c_str()};
  const int code = api_.compile(program, options.size(), options.data());
  if (code == 0) return Read(program, api_.binary_size, api_.binary);

  std::string log = Read(program, api_.log_size, api_.log).value_or("");
  std::erase(log, '\0');
  log = WithUsualPlaces(absl::StripAsciiWhitespace(log));
  if (code != kCompilationError) return Check(code, absl::StrCat("to compile\n", log));
  return absl::InvalidArgumentError(absl::StrCat("the source does not compile\n", log));
}

}  // namespace hetd::gpu
