// The node's cores as a device. Its kernels run on the worker's own thread and the client's pages.
#pragma once

#include <memory>

#include "kernels/backends/cpu/blas.h"
#include "kernels/backends/cpu/topology.h"
#include "scheduler/device/device.h"
#include "scheduler/operation/launch.h"

namespace hetd::cpu {

class CpuDevice final : public scheduler::Device {
 public:
  CpuDevice(Topology topology, Blas blas);

  const scheduler::DeviceInfo& info() const override { return info_; }
  absl::StatusOr<std::unique_ptr<scheduler::Memory>> Allocate(int64_t bytes) override;
  // Its queues do each operation at once.
  absl::StatusOr<std::unique_ptr<scheduler::Queue>> CreateQueue() override;
  // Unimplemented: kernels have variants in C++ for the CPU.
  absl::StatusOr<scheduler::Program*> Load(absl::string_view key,
                                           absl::string_view source) override;
  void BindWorker(int worker) override { topology_.BindToCore(worker); }
  void BindNear(const scheduler::DeviceInfo& device) override {
    topology_.BindNear(device.pci_address);
  }

  const Blas& blas() const { return blas_; }

 private:
  Topology topology_;
  Blas blas_;
  scheduler::DeviceInfo info_;
};

// For a variant of this back end.
inline const Blas& BlasOf(const scheduler::Launch& launch) {
  return static_cast<const CpuDevice&>(launch.device).blas();
}

}  // namespace hetd::cpu
