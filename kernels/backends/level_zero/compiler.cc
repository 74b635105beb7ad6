#include "kernels/backends/level_zero/compiler.h"

#include <utility>

#include "absl/memory/memory.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "base/shared_library.h"
#include "base/status_macros.h"

namespace hetd::level_zero {
namespace {

constexpr char kPrelude[] =
#include "../opencl/prelude.cl.inc"
    ;

constexpr char kOptions[] = "-cl-std=CL1.2";
constexpr char kInput[] = "program.cl";
constexpr int kBuildProgramFailure = -11;  // OCLOC_BUILD_PROGRAM_FAILURE

}  // namespace

absl::StatusOr<std::unique_ptr<Compiler>> Compiler::Open(const std::string& library) {
  const absl::StatusOr<SharedLibrary> opened = SharedLibrary::Open(library);
  if (!opened.ok()) {
    return absl::NotFoundError(absl::StrCat(
        opened.status().message(),
        "; install Intel's offline compiler (Debian 12: intel-opencl-icd; later: intel-ocloc)"));
  }
  auto compiler = absl::WrapUnique(new Compiler);
  HETD_RETURN_IF_ERROR(opened->Bind("oclocInvoke", compiler->invoke_));
  HETD_RETURN_IF_ERROR(opened->Bind("oclocFreeOutput", compiler->free_output_));
  return compiler;
}

absl::StatusOr<std::string> Compiler::Compile(absl::string_view source,
                                              const std::string& device) const {
  Result result = Run({"ocloc", "compile", "-q", "-spv_only", "-file", kInput, "-device",
                       device.c_str(), "-options", kOptions},
                      absl::StrCat(kPrelude, "#line 1 \"source\"\n", source));
  for (auto& [name, bytes] : result.files) {
    if (result.code == 0 && name.ends_with(".spv")) return std::move(bytes);
  }
  // The log may end in a null.
  const absl::string_view log = absl::StripAsciiWhitespace(result.files["stdout.log"].c_str());
  if (result.code == kBuildProgramFailure) {
    return absl::InvalidArgumentError(absl::StrCat("the kernel does not compile\n", log));
  }
  return absl::FailedPreconditionError(
      absl::StrCat("libocloc made no SPIR-V for ", device, " (error ", result.code, ")\n", log));
}

std::string Compiler::Identity() const {
  Result version = Run({"ocloc", "query", "OCL_DRIVER_VERSION"}, "");
  return absl::StrCat(version.files["OCL_DRIVER_VERSION"], kOptions, kPrelude);
}

Compiler::Result Compiler::Run(std::vector<const char*> arguments,
                               const std::string& source) const {
  const auto* text = reinterpret_cast<const uint8_t*>(source.c_str());
  const uint64_t length = source.size() + 1;  // The library looks for the null.
  const char* name = kInput;
  uint32_t count = 0;
  uint8_t** contents = nullptr;
  uint64_t* lengths = nullptr;
  char** names = nullptr;

  const std::lock_guard lock(mutex_);
  Result result = {.code = invoke_(arguments.size(), arguments.data(), 1, &text, &length, &name, 0,
                                   nullptr, nullptr, nullptr, &count, &contents, &lengths, &names)};
  for (uint32_t i = 0; i < count; ++i) {
    result.files[names[i]].assign(reinterpret_cast<const char*>(contents[i]), lengths[i]);
  }
  free_output_(&count, &contents, &lengths, &names);
  return result;
}

}  // namespace hetd::level_zero
