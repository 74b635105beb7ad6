// The code that is generated round a user's kernels, and how it is called.
#pragma once

#include <array>
#include <cstdint>
#include <string>

#include "kernels/jit/signature.h"
#include "kernels/jit/source.h"

namespace hetd::jit {

// Generated code knows these by number.
enum class Reduction : int32_t { kNone = 0, kSum = 1, kMin = 2, kMax = 3 };

// The iterations [first, end) on each axis. An axis that the kernel lacks is [0, 1).
struct Box {
  int64_t extent(int axis) const { return end[axis] - first[axis]; }
  int64_t size() const { return extent(0) * extent(1) * extent(2); }

  std::array<int64_t, kMaxDimensions> first = {0, 0, 0};
  std::array<int64_t, kMaxDimensions> end = {1, 1, 1};
};

std::string EntryName(const Signature& kernel);

// Runs iterations [from, to) of the box, counted with the first axis fastest. An argument is an
// array's element 0, or the address of a value of the parameter's type. For a reduction, `result`
// comes in as the identity.
using HostEntry = void (*)(const Box* box, int64_t from, int64_t to, void* const* arguments,
                           Reduction reduction, void* result);

// C++ with a HostEntry for each of the kernels.
std::string HostCode(const Source& source);

// The work-items in a group of a device's entry, in any shape.
inline constexpr int64_t kGroupItems = 256;

// Portable source for one kernel. Its entry takes `first` and `end` for each of the kernel's axes,
// and then its parameters, an array being a pointer and an offset in elements. Each work-item does
// one iteration.
//
// A reduction's entry also takes the Reduction, its identity, and an array for a value from each
// group. It strides over the box with a grid of any size. Then one group of kFinishEntry takes a
// count, that array, the Reduction, the identity and the array for the result.
std::string DeviceCode(const Source& source, const Signature& kernel);
inline constexpr char kFinishEntry[] = "hetd_finish";

}  // namespace hetd::jit
