// Modules and kernels. A "native binary" is the "SPIR-V" behind a line that holds the build flags.
#include <algorithm>
#include <cstring>
#include <string>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "tests/doubles/level_zero/objects.h"

namespace hetd::doubles::ze {
namespace {

struct ModuleObject : Object {
  ModuleObject(Object& context, Module compiled, std::string native, bool has_wide_offsets)
      : Object(&context),
        module(std::move(compiled)),
        binary(std::move(native)),
        wide_offsets(has_wide_offsets) {}

  Module module;
  std::string binary;
  bool wide_offsets;
};

struct Log : Object {
  using Object::Object;

  std::string text;
};

// The two calls by which the API gives bytes.
ze_result_t GiveBytes(absl::string_view bytes, size_t* size, void* place) {
  if (place != nullptr) {
    Require(*size >= bytes.size(), "there is no room for the result");
    std::memcpy(place, bytes.data(), bytes.size());
  }
  *size = bytes.size();
  return ZE_RESULT_SUCCESS;
}

ze_result_t CreateModule(ze_context_handle_t context, ze_device_handle_t,
                         const ze_module_desc_t* description, ze_module_handle_t* module,
                         ze_module_build_log_handle_t* log_handle) {
  Expect(description, ZE_STRUCTURE_TYPE_MODULE_DESC);
  auto* log = new Log(&From<Object>(context));
  Give(log, log_handle);
  std::string binary(reinterpret_cast<const char*>(description->pInputModule),
                     description->inputSize);
  if (description->format == ZE_MODULE_FORMAT_IL_SPIRV) {
    Engine().Enter("SPIR-V compiler");
    binary = absl::StrCat("native ", description->pBuildFlags, "\n", binary);
  }
  const std::pair<std::string, std::string> parts =
      absl::StrSplit(binary, absl::MaxSplits('\n', 1));
  const auto& [flags, spirv] = parts;
  if (!flags.starts_with("native ")) return ZE_RESULT_ERROR_INVALID_NATIVE_BINARY;
  if (!absl::StartsWith(spirv, kSpirvMark)) return ZE_RESULT_ERROR_MODULE_BUILD_FAILURE;

  absl::StatusOr<Module> compiled = Module::Load(spirv.substr(kSpirvMark.size()));
  log->text = std::string(compiled.status().message());
  if (!compiled.ok()) return ZE_RESULT_ERROR_MODULE_BUILD_FAILURE;
  return Give(
      new ModuleObject(From<Object>(context), *std::move(compiled), binary,
                       absl::StrContains(flags, "-ze-opt-greater-than-4GB-buffer-required")),
      module);
}

ze_result_t GetBinary(ze_module_handle_t module, size_t* size, uint8_t* binary) {
  return GiveBytes(From<ModuleObject>(module).binary, size, binary);
}

ze_result_t GetLog(ze_module_build_log_handle_t log, size_t* size, char* text) {
  return GiveBytes(From<Log>(log).text + '\0', size, text);
}

ze_result_t CreateKernel(ze_module_handle_t handle, const ze_kernel_desc_t* description,
                         ze_kernel_handle_t* kernel) {
  auto& module = From<ModuleObject>(handle);
  absl::StatusOr<Kernel> found =
      module.module.Find(Expect(description, ZE_STRUCTURE_TYPE_KERNEL_DESC).pKernelName);
  if (!found.ok()) return ZE_RESULT_ERROR_INVALID_KERNEL_NAME;
  return Give(new KernelObject(module, *std::move(found), module.wide_offsets), kernel);
}

ze_result_t GetProperties(ze_kernel_handle_t kernel, ze_kernel_properties_t* properties) {
  Expect(properties, ZE_STRUCTURE_TYPE_KERNEL_PROPERTIES).numKernelArgs =
      From<KernelObject>(kernel).arguments.size();
  return ZE_RESULT_SUCCESS;
}

ze_result_t SetArgument(ze_kernel_handle_t handle, uint32_t index, size_t bytes,
                        const void* value) {
  auto& kernel = From<KernelObject>(handle);
  if (index >= kernel.arguments.size()) return ZE_RESULT_ERROR_INVALID_KERNEL_ARGUMENT_INDEX;
  if (bytes != kernel.kernel.parameters()[index].bytes || bytes > sizeof(uint64_t)) {
    return ZE_RESULT_ERROR_INVALID_KERNEL_ARGUMENT_SIZE;
  }
  uint64_t& argument = kernel.arguments[index].emplace(0);
  if (value != nullptr) std::memcpy(&argument, value, bytes);
  return ZE_RESULT_SUCCESS;
}

ze_result_t SetGroupSize(ze_kernel_handle_t kernel, uint32_t x, uint32_t y, uint32_t z) {
  constexpr uint32_t kLargest = 256;  // As on Intel's smallest devices.
  if (std::max({x, y, z}) > kLargest || x * y * z > kLargest || x * y * z == 0) {
    return ZE_RESULT_ERROR_INVALID_GROUP_SIZE_DIMENSION;
  }
  From<KernelObject>(kernel).group_size = {x, y, z};
  return ZE_RESULT_SUCCESS;
}

ze_result_t SetIndirectAccess(ze_kernel_handle_t kernel, ze_kernel_indirect_access_flags_t flags) {
  From<KernelObject>(kernel).indirect_host_access = flags & ZE_KERNEL_INDIRECT_ACCESS_FLAG_HOST;
  return ZE_RESULT_SUCCESS;
}

}  // namespace

HETD_TABLE(Module, ze_module_dditable_t) {
  table.pfnCreate = HETD_ENTRY(zeModuleCreate, CreateModule);
  table.pfnDestroy = HETD_ENTRY(zeModuleDestroy, Destroy<ModuleObject>);
  table.pfnGetNativeBinary = HETD_ENTRY(zeModuleGetNativeBinary, GetBinary);
}

HETD_TABLE(ModuleBuildLog, ze_module_build_log_dditable_t) {
  table.pfnDestroy = HETD_ENTRY(zeModuleBuildLogDestroy, Destroy<Log>);
  table.pfnGetString = HETD_ENTRY(zeModuleBuildLogGetString, GetLog);
}

HETD_TABLE(Kernel, ze_kernel_dditable_t) {
  table.pfnCreate = HETD_ENTRY(zeKernelCreate, CreateKernel);
  table.pfnDestroy = HETD_ENTRY(zeKernelDestroy, Destroy<KernelObject>);
  table.pfnGetProperties = HETD_ENTRY(zeKernelGetProperties, GetProperties);
  table.pfnSetArgumentValue = HETD_ENTRY(zeKernelSetArgumentValue, SetArgument);
  table.pfnSetGroupSize = HETD_ENTRY(zeKernelSetGroupSize, SetGroupSize);
  table.pfnSetIndirectAccess = HETD_ENTRY(zeKernelSetIndirectAccess, SetIndirectAccess);
}

}  // namespace hetd::doubles::ze
