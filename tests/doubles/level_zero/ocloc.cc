// The double of libocloc. It checks a source with the engine, and passes it on as the "SPIR-V".
#include <algorithm>
#include <cstring>
#include <string>
#include <type_traits>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "kernels/backends/level_zero/compiler.h"
#include "tests/doubles/level_zero/objects.h"

#if __has_include(<ocloc_api.h>)
#include <ocloc_api.h>
static_assert(std::is_same_v<decltype(oclocInvoke), hetd::level_zero::Compiler::InvokeFunction>);
static_assert(std::is_same_v<decltype(oclocFreeOutput), hetd::level_zero::Compiler::FreeFunction>);
#endif

namespace hetd::doubles::ze {
namespace {

struct Outcome {
  int code;  // As in ocloc_error_t.
  std::string file;
  std::string contents;
};

Outcome Invoke(const std::vector<std::string>& words, absl::string_view name,
               absl::string_view source) {
  if (words.at(1) == "query") return {0, words.at(2), "double"};
  const auto after = [&](const char* option) {
    const auto found = std::ranges::find(words, option);
    return found < words.end() - 1 ? found[1] : "";
  };
  if (words[1] != "compile" || std::ranges::count(words, "-spv_only") != 1) {
    return {-5150, "stdout.log", "Invalid command line"};
  }
  if (after("-file") != name) return {-5151, "stdout.log", "Input file is missing"};
  const bool has_f64 = after("-device") == absl::StrFormat("0x%04x", kPonteVecchio);
  if (!has_f64 && after("-device") != absl::StrFormat("0x%04x", kAlchemist)) {
    return {-33, "stdout.log", "Could not determine target"};
  }
  Require(!source.empty() && source.back() == '\0', "a source does not end in a null");
  source.remove_suffix(1);

  if (const int fault = Engine().Enter("oclocInvoke")) return {fault, "stdout.log", "A fault"};
  const absl::StatusOr<std::string> code =
      Module::Compile(source, has_f64 ? Dialect::kOpenCl : Dialect::kOpenClWithoutF64);
  if (code.ok()) return {0, "program_double.spv", absl::StrCat(kSpirvMark, *code)};
  const absl::Status& status = code.status();
  return {absl::IsInvalidArgument(status) ? -11 : -5152, "stdout.log",
          std::string(status.message())};
}

// The library gives arrays, and the double always one output.
struct Output {
  uint8_t* contents;
  uint64_t length;
  char* name;
  Outcome* outcome;
};

}  // namespace

// NOLINTBEGIN(readability-identifier-naming, readability-inconsistent-declaration-parameter-name)
extern "C" int oclocInvoke(unsigned count, const char** words, uint32_t, const uint8_t** sources,
                           const uint64_t* lengths, const char** names, uint32_t, const uint8_t**,
                           const uint64_t*, const char**, uint32_t* outputs, uint8_t*** contents,
                           uint64_t** output_lengths, char*** output_names) {
  auto* outcome = new Outcome(Invoke({words, words + count}, names[0],
                                     {reinterpret_cast<const char*>(sources[0]), lengths[0]}));
  auto* output = new Output{reinterpret_cast<uint8_t*>(outcome->contents.data()),
                            outcome->contents.size(), outcome->file.data(), outcome};
  *outputs = 1;
  *contents = &output->contents;
  *output_lengths = &output->length;
  *output_names = &output->name;
  return outcome->code;
}

extern "C" int oclocFreeOutput(uint32_t*, uint8_t*** contents, uint64_t**, char***) {
  const auto* output = reinterpret_cast<Output*>(*contents);
  delete output->outcome;
  delete output;
  return 0;
}
// NOLINTEND(readability-identifier-naming, readability-inconsistent-declaration-parameter-name)

}  // namespace hetd::doubles::ze
