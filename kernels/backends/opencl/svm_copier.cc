#include "kernels/backends/opencl/svm_copier.h"

#include <cstring>
#include <utility>

#include "base/status_macros.h"
#include "kernels/backends/opencl/memory.h"

namespace hetd::opencl {
namespace {

using scheduler::DeviceRegion;
using scheduler::Extent;
using scheduler::HostRegion;

HostRegion AsHostRegion(DeviceRegion region) {
  return {Memory::Of(region.memory).svm() + region.offset, region.pitch};
}

}  // namespace

bool SvmCopier::CanReach(DeviceRegion region, Extent extent) {
  const Memory& memory = Memory::Of(region.memory);
  return memory.svm() != nullptr &&
         (memory.is_fine_grained() || extent.columns == 1 || region.pitch == extent.column_bytes);
}

absl::Status SvmCopier::Upload(HostRegion from, DeviceRegion to, Extent extent) {
  return Enqueue(to, CL_MAP_WRITE_INVALIDATE_REGION, from, AsHostRegion(to), extent);
}

absl::Status SvmCopier::Download(DeviceRegion from, HostRegion to, Extent extent) {
  return Enqueue(from, CL_MAP_READ, AsHostRegion(from), to, extent);
}

absl::Status SvmCopier::Enqueue(DeviceRegion region, cl_map_flags access, HostRegion from,
                                HostRegion to, Extent extent) {
  constexpr char kAction[] = "a copy through shared virtual memory";
  const bool maps = !Memory::Of(region.memory).is_fine_grained();
  std::byte* const svm = AsHostRegion(region).data;

  cl_int code = CL_SUCCESS;
  Job job{from,
          to,
          extent,
          {nullptr, api_.clReleaseEvent},
          {api_.clCreateUserEvent(context_, &code), api_.clReleaseEvent}};
  HETD_RETURN_IF_ERROR(ToStatus(code, kAction));

  cl_event ready = nullptr;
  code = maps ? api_.clEnqueueSVMMap(queue_, CL_NON_BLOCKING, access, svm,
                                     extent.column_bytes * extent.columns, 0, nullptr, &ready)
              : api_.clEnqueueMarkerWithWaitList(queue_, 0, nullptr, &ready);
  HETD_RETURN_IF_ERROR(ToStatus(code, kAction));
  job.ready.reset(ready);

  cl_event done = job.done.get();
  code = maps ? api_.clEnqueueSVMUnmap(queue_, svm, 1, &done, nullptr)
              : api_.clEnqueueBarrierWithWaitList(queue_, 1, &done, nullptr);
  HETD_RETURN_IF_ERROR(ToStatus(code, kAction));

  if (!thread_.joinable()) {
    thread_ = std::jthread([this](const std::stop_token& stop) { Serve(stop); });
  }
  {
    const std::lock_guard lock(mutex_);
    jobs_.push(std::move(job));
  }
  filled_.notify_one();
  return ToStatus(api_.clFlush(queue_), kAction);
}

void SvmCopier::Serve(const std::stop_token& stop) {
  for (;;) {
    std::unique_lock lock(mutex_);
    if (!filled_.wait(lock, stop, [this] { return !jobs_.empty(); })) return;
    const Job job = std::move(jobs_.front());
    jobs_.pop();
    lock.unlock();

    cl_event ready = job.ready.get();
    const cl_int code = api_.clWaitForEvents(1, &ready);
    for (int64_t col = 0; code == CL_SUCCESS && col < job.extent.columns; ++col) {
      std::memcpy(job.to.data + col * job.to.pitch, job.from.data + col * job.from.pitch,
                  job.extent.column_bytes);
    }
    // The queue goes on without the copy, so none of its results can be trusted. Failing the event
    // instead would be simpler, but PoCL 3.1 aborts at that.
    if (code != CL_SUCCESS) health_.Lose(code);
    api_.clSetUserEventStatus(job.done.get(), CL_COMPLETE);
  }
}

}  // namespace hetd::opencl
