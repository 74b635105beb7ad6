// One GPU, under CUDA or HIP.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <string>

#include "kernels/backends/gpu/context.h"
#include "kernels/backends/gpu/platform.h"
#include "kernels/backends/gpu/pool.h"
#include "kernels/backends/gpu/program.h"
#include "scheduler/device.h"

namespace hetd::gpu {

class Device final : public scheduler::Device {
 public:
  // `context` is one of the platform's, and `target` is what to compile for.
  Device(std::shared_ptr<Platform> platform, Context& context, scheduler::DeviceInfo info,
         std::string target);

  const scheduler::DeviceInfo& info() const override { return info_; }
  absl::StatusOr<std::unique_ptr<scheduler::Memory>> Allocate(int64_t bytes) override {
    return pool_.Allocate(bytes);
  }
  absl::StatusOr<std::unique_ptr<scheduler::Memory>> Attach(std::byte* data,
                                                            int64_t bytes) override;
  void SetMemoryMode(scheduler::MemoryMode mode) override { info_.memory_mode = mode; }
  absl::StatusOr<std::unique_ptr<scheduler::Queue>> CreateQueue() override;
  // The source may also be CUDA C++ or HIP, with `extern "C" __global__` entries.
  absl::StatusOr<scheduler::Program*> Load(absl::string_view key,
                                           absl::string_view source) override;

 private:
  // A compilation holds up only those who want the same program.
  struct Slot {
    std::mutex mutex;
    std::unique_ptr<Program> program;
    absl::Status refusal;  // Of the source. Other failures may pass, and are not kept.
  };

  const std::shared_ptr<Platform> platform_;
  Context& context_;
  scheduler::DeviceInfo info_;
  const std::string target_;
  Pool pool_;

  std::mutex slots_mutex_;
  std::map<std::string, Slot> slots_;
};

}  // namespace hetd::gpu
