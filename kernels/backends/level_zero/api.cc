#include "kernels/backends/level_zero/api.h"

#include "absl/strings/str_cat.h"
#include "base/shared_library.h"
#include "base/status_macros.h"

namespace hetd::level_zero {

absl::StatusOr<Api> Api::Open(const std::string& loader) {
  HETD_ASSIGN_OR_RETURN(const SharedLibrary library, SharedLibrary::Open(loader));
  Api api;
#define HETD_BIND(name) HETD_RETURN_IF_ERROR(library.Bind(#name, api.name));
  HETD_LEVEL_ZERO_FUNCTIONS(HETD_BIND)
#undef HETD_BIND
  return api;
}

absl::Status ToStatus(ze_result_t code, absl::string_view action) {
#define HETD_ERROR(name, kind) \
  case ZE_RESULT_ERROR_##name: \
    return absl::kind##Error(absl::StrCat(action, " failed: ZE_RESULT_ERROR_" #name));
  // The codes that the calls of this back end can meet in practice. Others are given by number.
  switch (code) {
    case ZE_RESULT_SUCCESS:
      return absl::OkStatus();
      HETD_ERROR(DEVICE_LOST, Aborted)
      HETD_ERROR(DEVICE_REQUIRES_RESET, Aborted)
      HETD_ERROR(OUT_OF_HOST_MEMORY, ResourceExhausted)
      HETD_ERROR(OUT_OF_DEVICE_MEMORY, ResourceExhausted)
      HETD_ERROR(UNSUPPORTED_SIZE, ResourceExhausted)
      HETD_ERROR(UNINITIALIZED, FailedPrecondition)
      HETD_ERROR(DEPENDENCY_UNAVAILABLE, FailedPrecondition)
      HETD_ERROR(INSUFFICIENT_PERMISSIONS, PermissionDenied)
      HETD_ERROR(UNSUPPORTED_FEATURE, Unimplemented)
      HETD_ERROR(INVALID_KERNEL_NAME, NotFound)
      HETD_ERROR(MODULE_BUILD_FAILURE, InvalidArgument)
      HETD_ERROR(MODULE_LINK_FAILURE, InvalidArgument)
      HETD_ERROR(INVALID_MODULE_UNLINKED, InvalidArgument)
      HETD_ERROR(INVALID_ARGUMENT, InvalidArgument)
      HETD_ERROR(INVALID_KERNEL_ARGUMENT_SIZE, InvalidArgument)
      HETD_ERROR(INVALID_GROUP_SIZE_DIMENSION, InvalidArgument)
      HETD_ERROR(INVALID_GLOBAL_WIDTH_DIMENSION, InvalidArgument)
    default:
      return absl::InternalError(
          absl::StrCat(action, " failed with Level Zero error 0x", absl::Hex(code)));
  }
#undef HETD_ERROR
}

}  // namespace hetd::level_zero
