// Portable source, compiled by an OpenCL driver behind prelude.cl.
#pragma once

#include <memory>
#include <utility>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "kernels/backends/opencl/api.h"
#include "scheduler/device.h"

namespace hetd::opencl {

class Program final : public scheduler::Program {
 public:
  // An error in `source` is InvalidArgument, with the compiler's log and the source's own lines.
  static absl::StatusOr<std::unique_ptr<Program>> Build(const Api& api, cl_context context,
                                                        cl_device_id device,
                                                        absl::string_view source);

  explicit Program(Owned<cl_program> handle) : handle_(std::move(handle)) {}

  cl_program handle() const { return handle_.get(); }

 private:
  Owned<cl_program> handle_;
};

}  // namespace hetd::opencl
