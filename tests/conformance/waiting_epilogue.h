// An epilogue for a test that calls a variant outside the runtime, and waits for it.
#pragma once

#include <cstddef>
#include <memory>
#include <utility>
#include <vector>

#include "scheduler/operation/launch.h"

namespace hetd::conformance {

class WaitingEpilogue final : public scheduler::Epilogue {
 public:
  WaitingEpilogue(scheduler::Device& device, scheduler::Queue& queue)
      : device_(device), queue_(queue) {}

  absl::StatusOr<scheduler::Memory*> Temporary(int64_t bytes) override {
    absl::StatusOr<std::unique_ptr<scheduler::Memory>> memory = device_.Allocate(bytes);
    if (!memory.ok()) return memory.status();
    return kept_.emplace_back(*std::move(memory)).get();
  }
  absl::Status CheckLater(scheduler::Memory& memory, int64_t offset, int64_t bytes,
                          Check check) override {
    std::byte* const copy = checks_.emplace_back(bytes, std::move(check)).first.data();
    return queue_.Download({&memory, offset, bytes}, {copy, bytes}, {bytes, 1});
  }

  // Takes the variant's result, waits for the queue, and returns the task's.
  absl::Status Finish(absl::Status status) {
    status.Update(queue_.Finish());
    for (const auto& [bytes, check] : std::exchange(checks_, {})) {
      if (status.ok()) status = check(bytes.data());
    }
    kept_.clear();
    return status;
  }

 private:
  scheduler::Device& device_;
  scheduler::Queue& queue_;
  std::vector<std::unique_ptr<scheduler::Memory>> kept_;
  std::vector<std::pair<std::vector<std::byte>, Check>> checks_;
};

}  // namespace hetd::conformance
