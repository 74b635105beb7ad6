// What the doubles of cuBLAS, cuSOLVER, hipBLAS and hipSOLVER share: handles, enumerations, and the
// way from a call to its stream.
//
// A call checks its arguments at once. Its matrices, workspace, info words and arrays of addresses
// are looked up when the stream reaches it, and any that the device cannot see loses the device.
#pragma once

#include <bit>
#include <cstdint>
#include <cstring>
#include <memory>
#include <optional>
#include <tuple>

#include "absl/functional/function_ref.h"
#include "base/status_macros.h"
#include "tests/doubles/gpu/arithmetic.h"
#include "tests/doubles/gpu/gpu.h"

namespace hetd::doubles::blas {

enum class Library { kBlas, kSolver };

enum class Outcome { kSuccess, kNotInitialised, kInvalidValue, kExecutionFailed, kNotSupported };

inline int CodeOf(const Gpu& gpu, Library library, Outcome outcome) {
  constexpr int kCublas[] = {0, 1, 7, 13, 15}, kCusolver[] = {0, 1, 3, 6, 9};
  constexpr int kHip[] = {0, 1, 3, 5, 7};
  const int* const codes = !gpu.is_cuda() ? kHip : library == Library::kBlas ? kCublas : kCusolver;
  return codes[static_cast<int>(outcome)];
}

struct LibraryHandle {
  const Gpu& gpu;
  Library library;
  int device;
  gpu::StreamHandle stream = nullptr;
  bool has_scalars_on_device = false;
  bool uses_tf32 = false;
};

inline Handles<LibraryHandle>& LibraryHandles() {
  static auto& handles = *new Handles<LibraryHandle>;
  return handles;
}

inline int CreateHandle(const Gpu& gpu, Library library, const char* function, void** handle) {
  if (const int fault = gpu.engine().Enter(function)) return fault;
  if (gpu.current() == Gpu::kNoContext) return CodeOf(gpu, library, Outcome::kNotInitialised);
  gpu.held_by_runtime() |= uint64_t{1} << gpu.current();
  LibraryHandles().Add(std::make_shared<LibraryHandle>(LibraryHandle{gpu, library, gpu.current()}),
                       handle);
  return 0;
}

// Runs `body` if `handle` is one of this library's, for the current device.
inline int CallLibrary(const Gpu& gpu, Library library, const char* function, const void* handle,
                       absl::FunctionRef<Outcome(LibraryHandle&)> body) {
  if (const int fault = gpu.engine().Enter(function)) return fault;
  const auto found = LibraryHandles().Find(handle);
  if (found == nullptr || &found->gpu != &gpu || found->library != library ||
      found->device != gpu.current()) {
    return CodeOf(gpu, library, Outcome::kNotInitialised);
  }
  const Outcome outcome = body(*found);
  return CodeOf(gpu, library,
                gpu.engine().health(gpu.current()).ok() ? outcome : Outcome::kExecutionFailed);
}

template <typename Value>
Outcome Set(Value& place, Value value) {
  place = value;
  return Outcome::kSuccess;
}

inline Outcome DestroyHandle(const LibraryHandle& handle) {
  LibraryHandles().Take(&handle);
  return Outcome::kSuccess;
}

// An enumeration's two values in CUDA and in ROCm, the one for "no" first.
struct Choice {
  int cuda[2];
  int hip[2];

  std::optional<bool> Of(const LibraryHandle& handle, int value) const {
    const auto [no, yes] = handle.gpu.is_cuda() ? cuda : hip;
    return value == no || value == yes ? std::optional(value == yes) : std::nullopt;
  }
};
inline constexpr Choice kUpper = {{0, 1}, {122, 121}};
inline constexpr Choice kUnit = {{0, 1}, {131, 132}};
inline constexpr Choice kRight = {{0, 1}, {141, 142}};

inline std::optional<Operation> OperationOf(const LibraryHandle& handle, int value) {
  const int index = value - (handle.gpu.is_cuda() ? 0 : 111);
  return index >= 0 && index <= 2 ? std::optional(static_cast<Operation>(index)) : std::nullopt;
}

template <typename T>
bool IsAligned(const T* address) {
  return std::bit_cast<uintptr_t>(address) % sizeof(T) == 0;
}

// Whether a scalar, or a result, is where the host can use it.
template <typename T>
bool IsOnHost(const LibraryHandle& handle, const T* address) {
  const auto range = handle.gpu.engine().memory().Find(address);
  return address != nullptr && IsAligned(address) &&
         (!range || range->kind != Memory::Kind::kDevice);
}

// Where the host finds `count` elements that the device knows at `address`.
template <typename T>
absl::StatusOr<T*> Resolve(const Gpu& gpu, const T* address, int64_t count) {
  if (!IsAligned(address)) return absl::InvalidArgumentError("a misaligned address");
  const Memory& memory = gpu.engine().memory();
  T* const seen = static_cast<T*>(gpu.SeenByDevice(address));
  const auto range = memory.Find(seen);
  // Pinned memory may run on from one registration into the next.
  if (range && range->kind == Memory::Kind::kPinned) {
    HETD_RETURN_IF_ERROR(memory.Resolve(seen + count - 1, sizeof(T)).status());
    return seen;
  }
  HETD_ASSIGN_OR_RETURN(const Memory::Bytes bytes, memory.Resolve(seen, count * sizeof(T)));
  return reinterpret_cast<T*>(bytes.get());
}

// Matrices that are stored by columns, as a call names them: `next` apart, or in a `list`.
template <typename T>
struct Operand {
  static Operand Listed(const T* const* list, int64_t rows, int64_t cols, int64_t stride) {
    return {nullptr, rows, cols, stride, 0, list};
  }
  static Operand Column(const T* first, int64_t rows) { return {first, rows, 1, rows, rows}; }

  bool is_valid() const {
    return (first != nullptr || list != nullptr) && rows > 0 && cols > 0 && stride >= rows;
  }

  absl::Status Find(const Gpu& gpu, int64_t index, Matrix<T>& matrix) const {
    const T* address = nullptr;
    if (list != nullptr) {
      HETD_ASSIGN_OR_RETURN(const auto* const entry,
                            Resolve(gpu, reinterpret_cast<const uintptr_t*>(list + index), 1));
      address = std::bit_cast<const T*>(*entry);
    } else {
      address = first + index * next;
    }
    HETD_ASSIGN_OR_RETURN(T* const data, Resolve(gpu, address, (cols - 1) * stride + rows));
    matrix = {data, rows, cols, 1, stride};
    return absl::OkStatus();
  }

  const T* first;
  int64_t rows, cols, stride;
  int64_t next = 0;
  const T* const* list = nullptr;
};

// Queues `work` on each of `count` sets of matrices, if they are valid.
template <typename Work, typename... T>
Outcome Enqueue(const LibraryHandle& handle, int count, Work work, Operand<T>... operands) {
  if (count <= 0 || !(operands.is_valid() && ...)) return Outcome::kInvalidValue;
  const auto stream = handle.gpu.FindStream(handle.stream);
  if (stream == nullptr) return Outcome::kExecutionFailed;
  stream->queue.Enqueue([&gpu = handle.gpu, count, work, operands...] {
    absl::Status status;
    for (int i = 0; i < count && status.ok(); ++i) {
      [&](Matrix<T>... matrices) {
        (status.Update(operands.Find(gpu, i, matrices)), ...);
        if (status.ok()) work(matrices...);
      }(Matrix<T>{}...);
    }
    return status;
  });
  return Outcome::kSuccess;
}

}  // namespace hetd::doubles::blas

// Defines a function of a library. `parameters` begin with `void* id`, and the last argument, an
// Outcome, finds that as `handle`.
#define HETD_ROUTINE(vendor, library, name, parameters, ...)                \
  extern "C" int name parameters {                                          \
    return CallLibrary(Gpu::vendor(), Library::library, #name, id,          \
                       [&](LibraryHandle& handle) { return __VA_ARGS__; }); \
  }

#define HETD_EXPORT_HANDLE_CALLS(vendor, library, prefix, suffix)                                \
  extern "C" int prefix##Create##suffix(void** id) {                                             \
    return CreateHandle(Gpu::vendor(), Library::library, #prefix "Create" #suffix, id);          \
  }                                                                                              \
  HETD_ROUTINE(vendor, library, prefix##Destroy##suffix, (void* id), DestroyHandle(handle))      \
  HETD_ROUTINE(vendor, library, prefix##SetStream##suffix, (void* id, gpu::StreamHandle stream), \
               Set(handle.stream, stream))
