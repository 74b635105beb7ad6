// Device memory that lasts for one task.
#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "absl/status/statusor.h"
#include "kernels/dense/portable/program.h"

namespace hetd::dense::portable {

class Workspace {
 public:
  explicit Workspace(const Program& program) : device_(program.device()), queue_(program.queue()) {}
  Workspace(const Workspace&) = delete;
  Workspace& operator=(const Workspace&) = delete;
  // Waits for the queue if that may still use the memory.
  ~Workspace();

  // A compact tile with undefined contents.
  absl::StatusOr<PlacedTile> NewTile(scheduler::ElementType type, int64_t rows, int64_t cols);

  // An i32 that starts as 0, where kernels note a failure without a trip to the host.
  absl::StatusOr<PlacedTile> NewFault();
  // Waits for the queue, and returns what `fault` then holds.
  absl::StatusOr<int32_t> ReadFault(const PlacedTile& fault);

  // Waits for the queue and frees every tile. Unlike the destructor, it reports a failure.
  absl::Status Finish();

 private:
  scheduler::Device& device_;
  scheduler::Queue& queue_;
  std::vector<std::unique_ptr<scheduler::Memory>> allocations_;
  int32_t word_ = 0;  // The host's end of both copies of a fault.
};

}  // namespace hetd::dense::portable
