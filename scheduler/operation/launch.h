// What a kernel's variant is given when its task runs.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>

#include "absl/types/span.h"
#include "scheduler/device/device.h"
#include "scheduler/memory/placed_tile.h"
#include "scheduler/operation/call.h"
#include "scheduler/operation/team.h"

namespace hetd::scheduler {

class Autotuner;

// Looks after what a variant leaves behind for its queued work, so that it can return at once.
class Epilogue {
 public:
  static constexpr int64_t kMaxCheckedBytes = 64;
  // It runs on any thread after the variant has returned, so it must own all that it uses.
  using Check = std::function<absl::Status(const std::byte* bytes)>;

  virtual ~Epilogue() = default;

  // Device memory with undefined contents, for this task's work on its own queue. Later tasks on
  // that queue may be given the same.
  virtual absl::StatusOr<Memory*> Temporary(int64_t bytes) = 0;
  // Queues a copy of a few bytes to the host. If the task's work ends well, `check` is given them,
  // and the first check that fails is the task's failure. Its dependants on the device may have run
  // by then. They fail with it, and must only be safe on whatever it has left in its tiles.
  virtual absl::Status CheckLater(Memory& memory, int64_t offset, int64_t bytes, Check check) = 0;
};

struct Launch {
  absl::Span<const PlacedTile> tiles;
  absl::Span<const Scalar> scalars;
  Device& device;
  // The variant has it to itself. The task ends when its work there does, so a variant should not
  // wait: that holds up the tasks that could be queued behind it.
  Queue& queue;
  const Kernel* kernel = nullptr;
  Team* team = nullptr;
  Autotuner* tuner = nullptr;
  Epilogue* epilogue = nullptr;  // Null on the host.
};

}  // namespace hetd::scheduler
