#include "kernels/backends/opencl/turnstile.h"

namespace hetd::opencl {

bool Turnstile::IsNeededBy(const Api& api, cl_device_id device) {
  auto* const platform = QueryDevice<cl_platform_id>(api, device, CL_DEVICE_PLATFORM);
  return IsCpu(api, device) && QueryText(api.clGetPlatformInfo, platform, CL_PLATFORM_NAME) ==
                                   "Portable Computing Language";
}

std::unique_lock<std::mutex> Turnstile::Enter(cl_command_queue queue) {
  std::unique_lock lock(mutex_);
  if (last_.get() != queue) {
    if (last_ != nullptr) api_.clFinish(last_.get());  // A failure is for its owner to meet.
    api_.clRetainCommandQueue(queue);
    last_.reset(queue);
  }
  return lock;
}

}  // namespace hetd::opencl
