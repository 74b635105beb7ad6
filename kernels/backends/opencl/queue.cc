#include "kernels/backends/opencl/queue.h"

#include <array>
#include <utility>
#include <variant>

#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "kernels/backends/opencl/memory.h"
#include "kernels/backends/opencl/program.h"

namespace hetd::opencl {
namespace {

using scheduler::DeviceRegion;
using scheduler::Extent;
using scheduler::HostRegion;
using Triple = std::array<size_t, 3>;

class Event final : public scheduler::Event {
 public:
  Event(const Api& api, Health& health, cl_event handle)
      : api_(api), health_(health), handle_(handle, api.clReleaseEvent) {}

  absl::StatusOr<bool> Poll() override {
    cl_int state = CL_QUEUED;
    const cl_int code = api_.clGetEventInfo(handle_.get(), CL_EVENT_COMMAND_EXECUTION_STATUS,
                                            sizeof state, &state, nullptr);
    // Only a finished command has an outcome: until then, it may still be using the host's memory.
    if (code == CL_SUCCESS && state > CL_COMPLETE) return false;
    HETD_RETURN_IF_ERROR(health_.OutcomeOfWork(code != CL_SUCCESS ? code : state));
    return true;
  }

  absl::Status Wait() override {
    cl_event handle = handle_.get();
    const cl_int code = api_.clWaitForEvents(1, &handle);
    // This code says only that something failed. The event's state holds the cause.
    if (code == CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST) HETD_RETURN_IF_ERROR(Poll().status());
    return health_.OutcomeOfWork(code);
  }

  cl_event handle() const { return handle_.get(); }

 private:
  const Api& api_;
  Health& health_;
  Owned<cl_event> handle_;
};

constexpr Triple kHostOrigin = {0, 0, 0};

// OpenCL calls a contiguous line a row, so our columns run along its second axis.
Triple OriginOf(DeviceRegion region) {
  return {static_cast<size_t>(region.offset % region.pitch),
          static_cast<size_t>(region.offset / region.pitch), 0};
}

Triple SizeOf(Extent extent) {
  return {static_cast<size_t>(extent.column_bytes), static_cast<size_t>(extent.columns), 1};
}

size_t BytesOf(Extent extent) { return extent.column_bytes * extent.columns; }

// Such a copy takes the drivers' faster linear path, and the pitch of one column may be anything.
bool IsContiguous(Extent extent, int64_t from_pitch, int64_t to_pitch) {
  return extent.columns == 1 || (from_pitch == extent.column_bytes && to_pitch == from_pitch);
}

cl_int SetArgument(const Api& api, cl_kernel kernel, cl_uint index, scheduler::Memory* memory) {
  if (const std::byte* svm = Memory::Of(memory).svm()) {
    return api.clSetKernelArgSVMPointer(kernel, index, svm);
  }
  cl_mem handle = HandleOf(memory);
  return api.clSetKernelArg(kernel, index, sizeof(cl_mem), &handle);
}

template <typename Number>
cl_int SetArgument(const Api& api, cl_kernel kernel, cl_uint index, Number value) {
  return api.clSetKernelArg(kernel, index, sizeof value, &value);
}

}  // namespace

absl::Status Queue::Upload(HostRegion from, DeviceRegion to, Extent extent) {
  if (BytesOf(extent) == 0) return absl::OkStatus();
  if (SvmCopier::CanReach(to, extent)) return Explained(svm_copier_.Upload(from, to, extent));
  const cl_int code =
      IsContiguous(extent, from.pitch, to.pitch)
          ? api_.clEnqueueWriteBuffer(handle_.get(), HandleOf(to.memory), CL_NON_BLOCKING,
                                      to.offset, BytesOf(extent), from.data, 0, nullptr, nullptr)
          : api_.clEnqueueWriteBufferRect(handle_.get(), HandleOf(to.memory), CL_NON_BLOCKING,
                                          OriginOf(to).data(), kHostOrigin.data(),
                                          SizeOf(extent).data(), to.pitch, 0, from.pitch, 0,
                                          from.data, 0, nullptr, nullptr);
  return Explained(ToStatus(code, "a copy to the device"));
}

absl::Status Queue::Download(DeviceRegion from, HostRegion to, Extent extent) {
  if (BytesOf(extent) == 0) return absl::OkStatus();
  if (SvmCopier::CanReach(from, extent)) return Explained(svm_copier_.Download(from, to, extent));
  const cl_int code =
      IsContiguous(extent, from.pitch, to.pitch)
          ? api_.clEnqueueReadBuffer(handle_.get(), HandleOf(from.memory), CL_NON_BLOCKING,
                                     from.offset, BytesOf(extent), to.data, 0, nullptr, nullptr)
          : api_.clEnqueueReadBufferRect(handle_.get(), HandleOf(from.memory), CL_NON_BLOCKING,
                                         OriginOf(from).data(), kHostOrigin.data(),
                                         SizeOf(extent).data(), from.pitch, 0, to.pitch, 0, to.data,
                                         0, nullptr, nullptr);
  return Explained(ToStatus(code, "a copy from the device"));
}

absl::Status Queue::Copy(DeviceRegion from, DeviceRegion to, Extent extent) {
  if (BytesOf(extent) == 0) return absl::OkStatus();
  const cl_int code =
      IsContiguous(extent, from.pitch, to.pitch)
          ? api_.clEnqueueCopyBuffer(handle_.get(), HandleOf(from.memory), HandleOf(to.memory),
                                     from.offset, to.offset, BytesOf(extent), 0, nullptr, nullptr)
          : api_.clEnqueueCopyBufferRect(handle_.get(), HandleOf(from.memory), HandleOf(to.memory),
                                         OriginOf(from).data(), OriginOf(to).data(),
                                         SizeOf(extent).data(), from.pitch, 0, to.pitch, 0, 0,
                                         nullptr, nullptr);
  return Explained(ToStatus(code, "a copy within the device"));
}

absl::Status Queue::Launch(scheduler::Program& program, absl::string_view entry,
                           const scheduler::LaunchShape& shape,
                           absl::Span<const scheduler::LaunchArgument> arguments) {
  HETD_ASSIGN_OR_RETURN(cl_kernel kernel,
                        KernelFor(static_cast<Program&>(program).handle(), entry));
  for (cl_uint i = 0; i < arguments.size(); ++i) {
    const cl_int code =
        std::visit([&](auto value) { return SetArgument(api_, kernel, i, value); }, arguments[i]);
    if (code != CL_SUCCESS) return ToStatus(code, absl::StrCat("argument ", i + 1, " of ", entry));
  }
  Triple global = {};
  Triple local = {};
  for (size_t axis = 0; axis < 3; ++axis) {
    local[axis] = shape.group_size[axis];
    global[axis] = shape.groups[axis] * local[axis];
  }
  const auto turn = TakeTurn();
  const cl_int code = api_.clEnqueueNDRangeKernel(handle_.get(), kernel, 3, nullptr, global.data(),
                                                  local.data(), 0, nullptr, nullptr);
  return Explained(ToStatus(code, entry));
}

// Record has flushed the event's queue, as OpenCL requires before another waits for it.
absl::Status Queue::Await(scheduler::Event& event) {
  cl_event handle = static_cast<Event&>(event).handle();
  return Explained(ToStatus(api_.clEnqueueBarrierWithWaitList(handle_.get(), 1, &handle, nullptr),
                            "clEnqueueBarrierWithWaitList"));
}

absl::StatusOr<std::shared_ptr<scheduler::Event>> Queue::Record() {
  cl_event marker = nullptr;
  const cl_int code = api_.clEnqueueMarkerWithWaitList(handle_.get(), 0, nullptr, &marker);
  HETD_RETURN_IF_ERROR(Explained(ToStatus(code, "clEnqueueMarkerWithWaitList")));
  auto event = std::make_shared<Event>(api_, health_, marker);
  HETD_RETURN_IF_ERROR(Explained(ToStatus(api_.clFlush(handle_.get()), "clFlush")));
  return event;
}

absl::Status Queue::Finish() { return health_.OutcomeOfWork(api_.clFinish(handle_.get())); }

absl::Status Queue::Gemm(Complex alpha, const backends::Matrices& a, const backends::Matrices& b,
                         Complex beta, const backends::Matrices& c) {
  const auto turn = TakeTurn();
  return Explained(blas_.Gemm(handle_.get(), alpha, a, b, beta, c));
}

absl::Status Queue::Explained(absl::Status queued) {
  if (queued.ok() || absl::IsUnimplemented(queued)) return queued;
  HETD_RETURN_IF_ERROR(Finish());
  return queued;
}

std::unique_lock<std::mutex> Queue::TakeTurn() {
  return turnstile_ != nullptr ? turnstile_->Enter(handle_.get()) : std::unique_lock<std::mutex>();
}

absl::StatusOr<cl_kernel> Queue::KernelFor(cl_program program, absl::string_view entry) {
  auto& by_entry = kernels_[program];
  if (const auto found = by_entry.find(entry); found != by_entry.end()) return found->second.get();

  std::string name(entry);
  cl_int code = CL_SUCCESS;
  Owned<cl_kernel> kernel(api_.clCreateKernel(program, name.c_str(), &code), api_.clReleaseKernel);
  HETD_RETURN_IF_ERROR(ToStatus(code, absl::StrCat("looking up ", entry)));
  return by_entry.emplace(std::move(name), std::move(kernel)).first->second.get();
}

}  // namespace hetd::opencl
