// The table through which one implementation reaches CUDA's driver API and the HIP runtime. It is
// declared here so that hetd builds without either's headers; tests hold it against those.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"

// The calls that differ only in name, as X(ours, CUDA's, HIP's, parameters). Each returns a Code.
#define HETD_GPU_FUNCTIONS(X)                                                                   \
  X(init, cuInit, hipInit, (unsigned))                                                          \
  X(count_devices, cuDeviceGetCount, hipGetDeviceCount, (int*))                                 \
  X(device_at, cuDeviceGet, hipDeviceGet, (int*, int))                                          \
  X(device_name, cuDeviceGetName, hipDeviceGetName, (char*, int, int))                          \
  X(pci_address, cuDeviceGetPCIBusId, hipDeviceGetPCIBusId, (char*, int, int))                  \
  X(total_memory, cuDeviceTotalMem_v2, hipDeviceTotalMem, (size_t*, int))                       \
  X(can_reach, cuDeviceCanAccessPeer, hipDeviceCanAccessPeer, (int*, int, int))                 \
  X(allocate, cuMemAlloc_v2, hipMalloc, (void**, size_t))                                       \
  X(deallocate, cuMemFree_v2, hipFree, (void*))                                                 \
  X(pin, cuMemHostRegister_v2, hipHostRegister, (void*, size_t, unsigned))                      \
  X(unpin, cuMemHostUnregister, hipHostUnregister, (void*))                                     \
  X(mapped_address, cuMemHostGetDevicePointer_v2, hipHostGetDevicePointer,                      \
    (void**, void*, unsigned))                                                                  \
  X(priority_range, cuCtxGetStreamPriorityRange, hipDeviceGetStreamPriorityRange, (int*, int*)) \
  X(create_stream, cuStreamCreateWithPriority, hipStreamCreateWithPriority,                     \
    (StreamHandle*, unsigned, int))                                                             \
  X(destroy_stream, cuStreamDestroy_v2, hipStreamDestroy, (StreamHandle))                       \
  X(await_event, cuStreamWaitEvent, hipStreamWaitEvent, (StreamHandle, EventHandle, unsigned))  \
  X(create_event, cuEventCreate, hipEventCreateWithFlags, (EventHandle*, unsigned))             \
  X(destroy_event, cuEventDestroy_v2, hipEventDestroy, (EventHandle))                           \
  X(record_event, cuEventRecord, hipEventRecord, (EventHandle, StreamHandle))                   \
  X(query_event, cuEventQuery, hipEventQuery, (EventHandle))                                    \
  X(wait_for_event, cuEventSynchronize, hipEventSynchronize, (EventHandle))                     \
  X(load_module, cuModuleLoadData, hipModuleLoadData, (ModuleHandle*, const void*))             \
  X(unload_module, cuModuleUnload, hipModuleUnload, (ModuleHandle))                             \
  X(find_function, cuModuleGetFunction, hipModuleGetFunction,                                   \
    (FunctionHandle*, ModuleHandle, const char*))                                               \
  X(function_attribute, cuFuncGetAttribute, hipFuncGetAttribute, (int*, int, FunctionHandle))   \
  X(launch, cuLaunchKernel, hipModuleLaunchKernel,                                              \
    (FunctionHandle, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned,      \
     StreamHandle, void**, void**))

namespace hetd::gpu {

using StreamHandle = struct OpaqueStream*;
using EventHandle = struct OpaqueEvent*;
using ModuleHandle = struct OpaqueModule*;
using FunctionHandle = struct OpaqueFunction*;

// A CUresult or a hipError_t. These have one number in both.
using Code = int;
inline constexpr Code kSuccess = 0;
inline constexpr Code kInvalidValue = 1;
inline constexpr Code kOutOfMemory = 2;
inline constexpr Code kDeviceUnavailable = 46;  // CUDA alone, like kNotPermitted.
inline constexpr Code kNoDevice = 100;
inline constexpr Code kUncorrectableEcc = 214;
inline constexpr Code kOperatingSystem = 304;
inline constexpr Code kNotFound = 500;
inline constexpr Code kNotReady = 600;
inline constexpr Code kIllegalAddress = 700;
inline constexpr Code kLaunchOutOfResources = 701;
inline constexpr Code kLaunchTimeout = 702;
inline constexpr Code kAssert = 710;
inline constexpr Code kHardwareStackError = 714;  // CUDA alone names five exceptions from here on.
inline constexpr Code kLaunchFailed = 719;
inline constexpr Code kNotPermitted = 800;

// So have these flags and keys.
inline constexpr unsigned kPinForAllDevices = 1;
inline constexpr unsigned kPinMapped = 2;
inline constexpr unsigned kPinReadOnly = 8;  // AMD's devices ignore it.
inline constexpr unsigned kStreamNonBlocking = 1;
inline constexpr unsigned kEventBlocking = 1;
inline constexpr unsigned kEventUntimed = 2;
inline constexpr int kLargestGroupAttribute = 0;
inline constexpr uintptr_t kLaunchBuffer = 1;
inline constexpr uintptr_t kLaunchBufferSize = 2;

// A strided copy. Host and devices share one address space, so the addresses give its direction.
struct Transfer {
  std::byte* to;
  int64_t to_pitch;
  const std::byte* from;
  int64_t from_pitch;
  int64_t column_bytes;
  int64_t columns;
};

// What each vendor tells in a way of its own.
struct Traits {
  std::string target;  // For the compiler: "sm_90", or "gfx90a:sramecc+:xnack-".
  bool computes_in_place = false;
  bool has_fast_tf32 = false;  // Three products in TF32 take well under the time of one in f32.
};

struct Driver {
#define HETD_DECLARE(name, cuda, hip, parameters) Code(*name) parameters = nullptr;
  HETD_GPU_FUNCTIONS(HETD_DECLARE)
#undef HETD_DECLARE

  // The size of a kernel's parameter, or kInvalidValue past the last. Null if the driver lacks it.
  Code (*parameter)(FunctionHandle, size_t index, size_t* offset, size_t* bytes) = nullptr;

  // CUDA has a context to retain and make current, and HIP has only a current device.
  std::function<Code(int device, void** context)> retain;
  std::function<Code(int device, void* context)> make_current;
  std::function<void(int device)> release;
  // Destroys the context, whoever else in this process holds it.
  std::function<void(int device)> reset;
  // Lets the current device address the other's memory.
  std::function<Code(int device, void* context)> reach;
  // One column is a linear copy, whatever the pitches.
  std::function<Code(const Transfer&, StreamHandle)> copy;
  std::function<Code(int device, Traits*)> traits;
  // Null for a code that it does not know.
  std::function<const char*(Code)> error_name;

  uintptr_t launch_end = 0;  // Ends the list of a launch's options.
  int64_t pin_granule = 1;   // Pinned ranges are kept apart in units of this many bytes.
  int64_t longest_axis = 0;  // In work-items.

  // OK for kSuccess, and otherwise a failure that names `action` and the code.
  absl::Status ToStatus(Code code, absl::string_view action) const;
};

}  // namespace hetd::gpu
