#include "kernels/backends/opencl/device.h"

#include <algorithm>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "base/byte_count.h"
#include "base/status_macros.h"
#include "kernels/backends/opencl/memory.h"
#include "kernels/backends/opencl/queue.h"

namespace hetd::opencl {
namespace {

int64_t QueryBytes(const Api& api, cl_device_id id, cl_device_info key) {
  return static_cast<int64_t>(QueryDevice<cl_ulong>(api, id, key));
}

scheduler::DeviceInfo Describe(const Api& api, cl_device_id id, int number) {
  std::string model = QueryText(api.clGetDeviceInfo, id, CL_DEVICE_NAME);
  absl::StripAsciiWhitespace(&model);
  return {.name = absl::StrCat("opencl", number),
          .backend = "opencl",
          .model = std::move(model),
          .memory_bytes = QueryBytes(api, id, CL_DEVICE_GLOBAL_MEM_SIZE),
          .workers = 2,
          .has_f64 = QueryDevice<cl_device_fp_config>(api, id, CL_DEVICE_DOUBLE_FP_CONFIG) != 0};
}

std::string Bytes(int64_t bytes) { return ByteCount(static_cast<double>(bytes)); }

}  // namespace

Device::Device(const Api& api, std::shared_ptr<const ClBlast> blas,
               std::shared_ptr<Turnstile> turnstile, cl_device_id id, int number)
    : api_(api),
      blas_(std::move(blas)),
      turnstile_(std::move(turnstile)),
      id_(id),
      info_(Describe(api, id, number)),
      largest_allocation_(QueryBytes(api, id, CL_DEVICE_MAX_MEM_ALLOC_SIZE)),
      context_(nullptr, api.clReleaseContext),
      allocation_queue_(nullptr, api.clReleaseCommandQueue) {}

absl::StatusOr<std::unique_ptr<scheduler::Memory>> Device::Allocate(int64_t bytes) {
  bytes = std::max<int64_t>(bytes, 1);  // OpenCL has no empty buffers.
  if (bytes > largest_allocation_) {
    return absl::ResourceExhaustedError(absl::StrCat(info_.name, " cannot allocate ", Bytes(bytes),
                                                     ": its limit for one allocation is ",
                                                     Bytes(largest_allocation_)));
  }
  HETD_ASSIGN_OR_RETURN(cl_context context, Context());

  const std::lock_guard lock(allocation_mutex_);
  // Drivers overcommit, then page to the host or fail at some later launch.
  if (const int64_t free = info_.memory_bytes - allocated_; bytes > free) {
    return absl::ResourceExhaustedError(absl::StrCat(info_.name, " cannot allocate ", Bytes(bytes),
                                                     ": it has ", Bytes(free), " free"));
  }
  cl_int code = CL_SUCCESS;
  Owned<cl_mem> buffer(api_.clCreateBuffer(context, CL_MEM_READ_WRITE, bytes, nullptr, &code),
                       api_.clReleaseMemObject);
  HETD_RETURN_IF_ERROR(ToStatus(code, "clCreateBuffer"));
  HETD_RETURN_IF_ERROR(Commit(buffer.get()));
  return std::make_unique<Memory>(std::move(buffer), bytes, allocated_);
}

absl::StatusOr<std::unique_ptr<scheduler::Queue>> Device::CreateQueue() {
  HETD_ASSIGN_OR_RETURN(Owned<cl_command_queue> handle, NewCommandQueue());
  return std::make_unique<Queue>(api_, *blas_, turnstile_.get(), std::move(handle));
}

absl::StatusOr<scheduler::Program*> Device::Load(absl::string_view key, absl::string_view source) {
  HETD_ASSIGN_OR_RETURN(cl_context context, Context());
  // A build takes seconds, and holds up only those who want the same program.
  Loaded& slot = SlotFor(key);
  std::call_once(slot.once, [&] { slot.program = Program::Build(api_, context, id_, source); });
  HETD_RETURN_IF_ERROR(slot.program.status());
  return slot.program->get();
}

absl::StatusOr<cl_context> Device::Context() {
  const std::lock_guard lock(context_mutex_);
  if (context_ == nullptr) {
    cl_int code = CL_SUCCESS;
    context_.reset(api_.clCreateContext(nullptr, 1, &id_, nullptr, nullptr, &code));
    HETD_RETURN_IF_ERROR(ToStatus(code, "clCreateContext"));
  }
  return context_.get();
}

absl::StatusOr<Owned<cl_command_queue>> Device::NewCommandQueue() {
  HETD_ASSIGN_OR_RETURN(cl_context context, Context());
  cl_int code = CL_SUCCESS;
  Owned<cl_command_queue> queue(api_.clCreateCommandQueue(context, id_, 0, &code),
                                api_.clReleaseCommandQueue);
  HETD_RETURN_IF_ERROR(ToStatus(code, "clCreateCommandQueue"));
  return queue;
}

// clCreateBuffer may put off allocating until the first use, when it is too late to evict.
absl::Status Device::Commit(cl_mem buffer) {
  if (allocation_queue_ == nullptr) {
    HETD_ASSIGN_OR_RETURN(allocation_queue_, NewCommandQueue());
  }
  const cl_int code =
      api_.clEnqueueMigrateMemObjects(allocation_queue_.get(), 1, &buffer,
                                      CL_MIGRATE_MEM_OBJECT_CONTENT_UNDEFINED, 0, nullptr, nullptr);
  HETD_RETURN_IF_ERROR(ToStatus(code, "allocating device memory"));
  return ToStatus(api_.clFinish(allocation_queue_.get()), "allocating device memory");
}

Device::Loaded& Device::SlotFor(absl::string_view key) {
  const std::lock_guard lock(programs_mutex_);
  const auto found = programs_.find(key);
  return found != programs_.end() ? found->second : programs_[std::string(key)];
}

}  // namespace hetd::opencl
