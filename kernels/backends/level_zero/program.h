// Portable source, compiled to SPIR-V by libocloc and from that to a device's code by its driver.
#pragma once

#include <memory>
#include <string>
#include <utility>

#include "kernels/backends/level_zero/compiler.h"
#include "kernels/backends/level_zero/driver.h"
#include "kernels/jit/disk_cache.h"
#include "scheduler/device/device.h"

namespace hetd::level_zero {

class Program final : public scheduler::Program {
 public:
  struct Target {
    ze_device_handle_t device;
    uint32_t pci_device_id;
    bool rounds_f32_division;
  };

  // The cache holds the device's code, so a later job runs neither compiler.
  static absl::StatusOr<std::unique_ptr<Program>> Build(Driver& driver, const Compiler& compiler,
                                                        const jit::DiskCache& cache,
                                                        const Target& target,
                                                        absl::string_view source);

  explicit Program(Owned<ze_module_handle_t> handle) : handle_(std::move(handle)) {}

  ze_module_handle_t handle() const { return handle_.get(); }

 private:
  Owned<ze_module_handle_t> handle_;
};

}  // namespace hetd::level_zero
