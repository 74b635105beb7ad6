#include "kernels/backends/opencl/health.h"

#include "base/status_macros.h"

namespace hetd::opencl {

absl::Status Health::Check() const {
  const absl::Status cause = ToStatus(cause_.load(), "the device is lost: queued work");
  return cause.ok() ? cause : absl::AbortedError(cause.message());
}

absl::Status Health::OutcomeOfWork(cl_int code) {
  if (code != CL_SUCCESS && code != CL_MEM_OBJECT_ALLOCATION_FAILURE &&
      code != CL_OUT_OF_HOST_MEMORY) {
    Lose(code);
  }
  HETD_RETURN_IF_ERROR(Check());
  return ToStatus(code, "queued work");
}

void Health::Lose(cl_int cause) {
  cl_int none = CL_SUCCESS;
  cause_.compare_exchange_strong(none, cause);
}

}  // namespace hetd::opencl
