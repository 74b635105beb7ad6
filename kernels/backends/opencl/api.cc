#include "kernels/backends/opencl/api.h"

#include "absl/strings/str_cat.h"
#include "base/shared_library.h"
#include "base/status_macros.h"

namespace hetd::opencl {
namespace {

struct Error {
  cl_int code;
  const char* name;
  absl::StatusCode kind;
};

#define HETD_ERROR(code, kind) \
  Error { code, #code, absl::StatusCode::kind }
// The codes that the calls of this back end can meet in practice. Others are given by number.
constexpr Error kErrors[] = {
    HETD_ERROR(CL_MEM_OBJECT_ALLOCATION_FAILURE, kResourceExhausted),
    HETD_ERROR(CL_OUT_OF_RESOURCES, kResourceExhausted),
    HETD_ERROR(CL_OUT_OF_HOST_MEMORY, kResourceExhausted),
    HETD_ERROR(CL_DEVICE_NOT_AVAILABLE, kUnavailable),
    HETD_ERROR(CL_COMPILER_NOT_AVAILABLE, kFailedPrecondition),
    HETD_ERROR(CL_INVALID_KERNEL_NAME, kNotFound),
    HETD_ERROR(CL_BUILD_PROGRAM_FAILURE, kInvalidArgument),
    HETD_ERROR(CL_INVALID_VALUE, kInvalidArgument),
    HETD_ERROR(CL_INVALID_BUFFER_SIZE, kInvalidArgument),
    HETD_ERROR(CL_INVALID_MEM_OBJECT, kInvalidArgument),
    HETD_ERROR(CL_INVALID_ARG_INDEX, kInvalidArgument),
    HETD_ERROR(CL_INVALID_ARG_SIZE, kInvalidArgument),
    HETD_ERROR(CL_INVALID_ARG_VALUE, kInvalidArgument),
    HETD_ERROR(CL_INVALID_KERNEL_ARGS, kInvalidArgument),
    HETD_ERROR(CL_INVALID_GLOBAL_WORK_SIZE, kInvalidArgument),
    HETD_ERROR(CL_INVALID_WORK_GROUP_SIZE, kInvalidArgument),
    HETD_ERROR(CL_INVALID_WORK_ITEM_SIZE, kInvalidArgument),
    HETD_ERROR(CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST, kInternal),
    HETD_ERROR(CL_INVALID_COMMAND_QUEUE, kInternal),
    HETD_ERROR(CL_INVALID_OPERATION, kInternal),
};
#undef HETD_ERROR

}  // namespace

absl::StatusOr<Api> Api::Open(const std::string& loader) {
  HETD_ASSIGN_OR_RETURN(const SharedLibrary library, SharedLibrary::Open(loader));
  Api api;
  absl::Status status;
#define HETD_BIND(name) status.Update(library.Bind(#name, api.name));
  HETD_OPENCL_FUNCTIONS(HETD_BIND)
  if (!status.ok()) return status;
  HETD_OPENCL_SVM_FUNCTIONS(HETD_BIND)
#undef HETD_BIND
  api.has_svm = status.ok();
  return api;
}

absl::Status ToStatus(cl_int code, absl::string_view action) {
  if (code == CL_SUCCESS) return absl::OkStatus();
  for (const Error& error : kErrors) {
    if (error.code == code) return {error.kind, absl::StrCat(action, " failed: ", error.name)};
  }
  return absl::InternalError(absl::StrCat(action, " failed with OpenCL error ", code));
}

}  // namespace hetd::opencl
