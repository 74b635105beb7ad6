// The code that is generated round a user's kernels, and how it is called.
#pragma once

#include <cstdint>
#include <string>

#include "kernels/jit/loop_values.h"
#include "kernels/jit/source.h"

namespace hetd::jit {

// Which sites an entry checks. The fewer are for iterations that the Prover has cleared.
enum class Checks : int32_t { kUnforeseen = 0, kAll = 1 };

std::string EntryName(const Signature& kernel);

struct HostLaunch {
  Box box;
  // For each parameter: an array's element 0, or the address of a value of the parameter's type.
  void* const* arguments;
  const Window* windows;
  Reduction reduction;
};

// Runs iterations [from, to) of the box, counted with the first axis fastest, or stops at a fault.
// For a reduction, `result` comes in as the identity. It is an Int128 if the kernel's is an
// integer.
using HostEntry = void (*)(const HostLaunch* launch, int64_t from, int64_t to, Checks checks,
                           void* result, Fault* fault);

// C++ with a HostEntry for each of the kernels.
std::string HostCode(const Source& source);

// The work-items in a group of a device's entry, in any shape.
inline constexpr int64_t kGroupItems = 256;

// Portable source for one kernel. Its entry takes `first` and `end` for each of the kernel's axes,
// then its parameters, an array being a pointer and an offset in elements, and then the ledger.
// Each work-item does one iteration.
//
// A reduction's entry also takes the Reduction, its identity, and results for a value from each
// group. Results are a pointer, an offset in bytes, and the bytes of each as an int. An integer
// that they cannot hold is a fault, and 16 bytes hold any. It strides over the box with a grid of
// any size. Then one group of kFinishEntry takes a count, those results, the ledger, the Reduction,
// the identity and results for the one value.
std::string DeviceCode(const Source::Kernel& kernel, Checks checks);
inline constexpr char kFinishEntry[] = "hetd_finish";

// The ledger is device memory that begins with the Fault, and then has each array's Window. If a
// launch does not use it, any memory will do.
bool UsesLedger(const Source::Kernel& kernel, Checks checks);
inline constexpr int64_t kLedgerBytes = 64 + kMaxParameters * sizeof(Window);

// One work-item of this clears the fault. It takes the ledger, a number of an array as an int, and
// the fields of kWindowsAtOnce windows to store from that number on.
inline constexpr char kPrepareEntry[] = "hetd_prepare";
inline constexpr int kWindowsAtOnce = 8;
static_assert(kMaxParameters % kWindowsAtOnce == 0);

}  // namespace hetd::jit
