// One Level Zero GPU.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "kernels/backends/level_zero/compiler.h"
#include "kernels/backends/level_zero/driver.h"
#include "kernels/backends/level_zero/event.h"
#include "kernels/backends/level_zero/program.h"
#include "kernels/backends/level_zero/queue.h"
#include "kernels/backends/pool.h"
#include "kernels/backends/program_table.h"
#include "kernels/jit/disk_cache.h"
#include "scheduler/device/device.h"

namespace hetd::level_zero {

// What a driver says about one of its devices.
struct Description {
  // NotFound for a device that libocloc cannot compile for: any but Intel's GPUs.
  static absl::StatusOr<Description> Query(Driver& driver, ze_device_handle_t device, int number);

  scheduler::DeviceInfo info;
  Program::Target target;
  uint32_t compute_group = 0;
  std::optional<uint32_t> copy_group;
};

class Device final : public scheduler::Device {
 public:
  Device(std::shared_ptr<Driver> driver, std::shared_ptr<const Compiler> compiler,
         jit::DiskCache cache, Description description);

  const scheduler::DeviceInfo& info() const override { return description_.info; }
  absl::StatusOr<std::unique_ptr<scheduler::Memory>> Allocate(int64_t bytes) override {
    return memory_.Allocate(bytes);
  }
  absl::StatusOr<std::unique_ptr<scheduler::Memory>> Attach(std::byte* data,
                                                            int64_t bytes) override;
  void Trim() override { memory_.ReleaseIdleSlabs(); }
  void SetMemoryMode(scheduler::MemoryMode mode) override { description_.info.memory_mode = mode; }
  bool Reaches(const scheduler::Device& peer) const override;
  absl::StatusOr<std::unique_ptr<scheduler::Queue>> CreateQueue() override;
  absl::StatusOr<scheduler::Program*> Load(absl::string_view key,
                                           absl::string_view source) override;

 private:
  absl::StatusOr<void*> NewSlab(int64_t bytes);
  void FreeSlab(void* slab, int64_t bytes);
  absl::StatusOr<Queue::List> NewList(uint32_t group);

  const std::shared_ptr<Driver> driver_;
  const std::shared_ptr<const Compiler> compiler_;
  const jit::DiskCache cache_;
  Description description_;
  int64_t held_ = 0;  // In slabs.
  backends::Pool memory_;
  EventPool events_;
  backends::ProgramTable programs_;
};

}  // namespace hetd::level_zero
