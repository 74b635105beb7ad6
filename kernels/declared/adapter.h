// How a declared operation becomes a Kernel, and how a launch reaches the kernel's Run function.
// proto/operations/README.md describes the declarations.
#pragma once

#include <vector>

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "scheduler/operation/kernel.h"

namespace hetd::declared {

// The default adapter: Run is given placed tiles and the launch, and returns a status. A domain
// whose kernels are written against something else has an adapter with the same members.
struct Direct {
  using Tile = scheduler::PlacedTile;
  using Context = const scheduler::Launch;
  using Result = absl::Status;
  // Names the tiles and scalars, and calls Run.
  using Body = Result (*)(absl::Span<const Tile>, absl::Span<const scheduler::Scalar>, Context&);

  // Returns the record that calls will name, which is never destroyed.
  static const scheduler::Kernel& Define(scheduler::Kernel declared);
  static absl::Status Start(const scheduler::Launch& launch, Body body) {
    return body(launch.tiles, launch.scalars, launch);
  }
};

// The variants of a kernel that one function implements.
std::vector<scheduler::Kernel::Variant> OnHost(scheduler::Kernel::Function run);
std::vector<scheduler::Kernel::Variant> OnEveryDevice(scheduler::Kernel::Function run);

}  // namespace hetd::declared
