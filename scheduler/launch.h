// What a kernel's variant is given when its task runs.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>

#include "absl/types/span.h"
#include "scheduler/call.h"
#include "scheduler/device.h"
#include "scheduler/element_type.h"
#include "scheduler/team.h"

namespace hetd::scheduler {

class Tuner;

// A tile in the memory of the device that runs the task: the client's own pages on the host, part
// of a replica elsewhere. Element (i, j) lies i * row_stride() + j * col_stride() elements past
// the first. Tiles are never empty.
struct PlacedTile {
  ElementType type = ElementType::kF64;
  int64_t rows = 0;
  int64_t cols = 0;
  int64_t stride = 0;
  bool transposed = false;
  bool conjugated = false;  // What is stored is the conjugate of what is meant.

  std::byte* host = nullptr;  // The first element, on a host device.
  Memory* memory = nullptr;   // Otherwise, the allocation and the first element's index in it.
  int64_t offset = 0;

  // The tile's place in its buffer, in the tile's own orientation.
  int64_t origin_row = 0;
  int64_t origin_col = 0;

  int64_t row_stride() const { return transposed ? stride : 1; }
  int64_t col_stride() const { return transposed ? 1 : stride; }
};

// Looks after what a variant leaves behind for its queued work, so that it can return at once.
class Epilogue {
 public:
  static constexpr int64_t kMostCheckedBytes = 64;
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
  Tuner* tuner = nullptr;
  Epilogue* epilogue = nullptr;  // Null on the host.
};

}  // namespace hetd::scheduler
