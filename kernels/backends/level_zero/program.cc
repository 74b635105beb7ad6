#include "kernels/backends/level_zero/program.h"

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "base/status_macros.h"

namespace hetd::level_zero {
namespace {

using Module = Owned<ze_module_handle_t>;

// By default offsets have 32 bits, and an f32 quotient may be far enough out to hide a zero pivot.
std::string BuildFlags(const Program::Target& target) {
  return absl::StrCat("-ze-opt-greater-than-4GB-buffer-required",
                      target.rounds_f32_division ? " -ze-fp32-correctly-rounded-divide-sqrt" : "");
}

std::string TextOf(const Api& api, ze_module_build_log_handle_t log) {
  size_t size = 0;
  if (log == nullptr || api.zeModuleBuildLogGetString(log, &size, nullptr) != ZE_RESULT_SUCCESS) {
    return "";
  }
  std::string text(size, '\0');
  api.zeModuleBuildLogGetString(log, &size, text.data());
  return std::string(absl::StripAsciiWhitespace(text.c_str()));
}

absl::StatusOr<Module> CreateModule(Driver& driver, const Program::Target& target,
                                    ze_module_format_t format, const std::string& binary) {
  const Api& api = driver.api();
  HETD_ASSIGN_OR_RETURN(ze_context_handle_t context, driver.Context());
  const std::string flags = BuildFlags(target);
  const ze_module_desc_t description = {
      .stype = ZE_STRUCTURE_TYPE_MODULE_DESC,
      .format = format,
      .inputSize = binary.size(),
      .pInputModule = reinterpret_cast<const uint8_t*>(binary.data()),
      .pBuildFlags = flags.c_str()};
  ze_module_handle_t module = nullptr;
  ze_module_build_log_handle_t log = nullptr;
  const absl::Status status =
      HETD_ZE_CALL(api, zeModuleCreate, context, target.device, &description, &module, &log);
  const Owned<ze_module_build_log_handle_t> owned_log(log, api.zeModuleBuildLogDestroy);
  if (status.ok()) return Module(module, api.zeModuleDestroy);
  return absl::Status(status.code(), absl::StrCat(status.message(), "\n", TextOf(api, log)));
}

absl::StatusOr<std::string> NativeBinary(const Api& api, ze_module_handle_t module) {
  size_t size = 0;
  HETD_RETURN_IF_ERROR(HETD_ZE_CALL(api, zeModuleGetNativeBinary, module, &size, nullptr));
  std::string binary(size, '\0');
  HETD_RETURN_IF_ERROR(HETD_ZE_CALL(api, zeModuleGetNativeBinary, module, &size,
                                    reinterpret_cast<uint8_t*>(binary.data())));
  return binary;
}

}  // namespace

absl::StatusOr<std::unique_ptr<Program>> Program::Build(Driver& driver, const Compiler& compiler,
                                                        const jit::DiskCache& cache,
                                                        const Target& target,
                                                        absl::string_view source) {
  const std::string device = absl::StrFormat("0x%04x", target.pci_device_id);
  Module module(nullptr, driver.api().zeModuleDestroy);
  const auto compile = [&]() -> absl::StatusOr<std::string> {
    HETD_ASSIGN_OR_RETURN(const std::string spirv, compiler.Compile(source, device));
    HETD_ASSIGN_OR_RETURN(module, CreateModule(driver, target, ZE_MODULE_FORMAT_IL_SPIRV, spirv));
    return NativeBinary(driver.api(), module.get());
  };
  const absl::StatusOr<std::string> native =
      cache.Get({"level-zero", source, device, absl::StrCat(driver.version()), compiler.Identity(),
                 BuildFlags(target)},
                compile);

  if (module == nullptr) {
    HETD_RETURN_IF_ERROR(native.status());
    // A driver may refuse the code of another revision of the same chip.
    if (auto cached = CreateModule(driver, target, ZE_MODULE_FORMAT_NATIVE, *native); cached.ok()) {
      module = *std::move(cached);
    } else {
      HETD_RETURN_IF_ERROR(compile().status());
    }
  }
  return std::make_unique<Program>(std::move(module));
}

}  // namespace hetd::level_zero
