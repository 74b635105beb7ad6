// One GPU, under CUDA or HIP.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "kernels/backends/gpu/context.h"
#include "kernels/backends/gpu/platform.h"
#include "kernels/backends/pool.h"
#include "kernels/backends/program_table.h"
#include "scheduler/device/device.h"

namespace hetd::gpu {

class Device final : public scheduler::Device {
 public:
  // `context` is one of the platform's.
  Device(std::shared_ptr<Platform> platform, Context& context, scheduler::DeviceInfo info,
         Traits traits);

  const scheduler::DeviceInfo& info() const override { return info_; }
  absl::StatusOr<std::unique_ptr<scheduler::Memory>> Allocate(int64_t bytes) override;
  absl::StatusOr<std::unique_ptr<scheduler::Memory>> Attach(std::byte* data,
                                                            int64_t bytes) override;
  absl::StatusOr<std::unique_ptr<scheduler::Memory>> AttachReadOnly(const std::byte* data,
                                                                    int64_t bytes) override {
    return platform_->pins.Pin(context_, const_cast<std::byte*>(data), bytes, kPinReadOnly);
  }
  void Trim() override { pool_.ReleaseIdleSlabs(); }
  bool IsOpen() const override { return context_.is_made(); }
  void Close() override;
  void SetMemoryMode(scheduler::MemoryMode mode) override { info_.memory_mode = mode; }
  bool Reaches(const scheduler::Device& peer) const override;
  std::vector<std::string> MissingLibraries() const override;
  absl::StatusOr<std::unique_ptr<scheduler::Queue>> CreateQueue() override;
  // The source may also be CUDA C++ or HIP, with `extern "C" __global__` entries.
  absl::StatusOr<scheduler::Program*> Load(absl::string_view key,
                                           absl::string_view source) override;

  Context& context() const { return context_; }

 private:
  const std::shared_ptr<Platform> platform_;
  Context& context_;
  scheduler::DeviceInfo info_;
  const Traits traits_;
  backends::Pool pool_;
  backends::ProgramTable programs_;
};

}  // namespace hetd::gpu
