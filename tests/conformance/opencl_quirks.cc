#include "tests/conformance/opencl_quirks.h"

#include <cstdint>
#include <memory>

#include "base/status_macros.h"
#include "kernels/backends/opencl/backend.h"

namespace hetd::conformance {
namespace {

const absl::StatusOr<opencl::Api>& Loader() {
  static const auto& api = *new auto(opencl::Api::Open(opencl::Libraries().loader));
  return api;
}

// The work has really ended by then, so the test's memory is safe.
cl_int AfterWaiting(cl_int code) { return OpenClQuirks().is_lost ? CL_OUT_OF_RESOURCES : code; }

cl_int GetDeviceInfo(cl_device_id device, cl_device_info key, size_t room, void* value,
                     size_t* size) {
  const auto answer = OpenClQuirks().answers.find(key);
  if (answer == OpenClQuirks().answers.end())
    return Loader()->clGetDeviceInfo(device, key, room, value, size);
  if (size != nullptr) *size = answer->second.size();
  if (value == nullptr) return CL_SUCCESS;
  if (room < answer->second.size()) return CL_INVALID_VALUE;
  answer->second.copy(static_cast<char*>(value), room);
  return CL_SUCCESS;
}

cl_int GetEventInfo(cl_event event, cl_event_info key, size_t room, void* value, size_t* size) {
  const cl_int code = Loader()->clGetEventInfo(event, key, room, value, size);
  if (cl_int& state = *static_cast<cl_int*>(value); state == CL_COMPLETE)
    state = AfterWaiting(state);
  return code;
}

cl_mem CreateBuffer(cl_context context, cl_mem_flags flags, size_t bytes, void* host,
                    cl_int* code) {
  if (OpenClQuirks().copies_partial_pages && reinterpret_cast<uintptr_t>(host) % 4096 != 0) {
    flags ^= CL_MEM_USE_HOST_PTR | CL_MEM_COPY_HOST_PTR;
  }
  return Loader()->clCreateBuffer(context, flags, bytes, host, code);
}

}  // namespace

Quirks& OpenClQuirks() {
  static Quirks& quirks = *new Quirks;
  return quirks;
}

opencl::Api QuirkyApi() {
  opencl::Api api = *Loader();
  api.clGetDeviceInfo = GetDeviceInfo;
  api.clGetEventInfo = GetEventInfo;
  api.clCreateBuffer = CreateBuffer;
  api.clFinish = [](auto... arguments) { return AfterWaiting(Loader()->clFinish(arguments...)); };
  api.clWaitForEvents = [](auto... arguments) {
    return AfterWaiting(Loader()->clWaitForEvents(arguments...));
  };
  api.clEnqueueNDRangeKernel = [](auto... arguments) {
    return OpenClQuirks().is_lost ? CL_OUT_OF_RESOURCES
                                  : Loader()->clEnqueueNDRangeKernel(arguments...);
  };
  api.clCreateProgramWithSource = [](auto... arguments) {
    ++OpenClQuirks().programs_from_source;
    return Loader()->clCreateProgramWithSource(arguments...);
  };
  api.clCreateProgramWithBinary = [](cl_context context, cl_uint count, auto... rest) {
    return Loader()->clCreateProgramWithBinary(context, OpenClQuirks().refuses_binaries ? 0 : count,
                                               rest...);
  };
  return api;
}

absl::StatusOr<backends::Devices> DiscoverQuirkyOpenCl(const backends::BackendOptions& options) {
  HETD_RETURN_IF_ERROR(Loader().status());
  std::destroy_at(&OpenClQuirks());
  std::construct_at(&OpenClQuirks());
  return opencl::DiscoverWith(options, QuirkyApi(), opencl::Libraries().blas);
}

}  // namespace hetd::conformance
