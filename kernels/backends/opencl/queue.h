// An in-order OpenCL command queue.
#pragma once

#include <memory>
#include <mutex>
#include <string>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "kernels/backends/device_blas.h"
#include "kernels/backends/opencl/api.h"
#include "kernels/backends/opencl/clblast.h"
#include "kernels/backends/opencl/health.h"
#include "kernels/backends/opencl/svm_copier.h"
#include "kernels/backends/opencl/turnstile.h"
#include "scheduler/device/device.h"

namespace hetd::opencl {

// Its device must outlive it and its events.
class Queue final : public scheduler::Queue, public backends::BlasQueue, backends::DeviceBlas {
 public:
  // `turnstile` may be null.
  Queue(const Api& api, const ClBlast& blas, Turnstile* turnstile, Health& health,
        cl_context context, Owned<cl_command_queue> handle)
      : api_(api),
        blas_(blas),
        turnstile_(turnstile),
        health_(health),
        handle_(std::move(handle)),
        svm_copier_(api, health, context, handle_.get()) {}

  absl::Status Upload(scheduler::HostRegion from, scheduler::DeviceRegion to,
                      scheduler::Extent extent) override;
  absl::Status Download(scheduler::DeviceRegion from, scheduler::HostRegion to,
                        scheduler::Extent extent) override;
  absl::Status Copy(scheduler::DeviceRegion from, scheduler::DeviceRegion to,
                    scheduler::Extent extent) override;
  absl::Status Launch(scheduler::Program& program, absl::string_view entry,
                      const scheduler::LaunchShape& shape,
                      absl::Span<const scheduler::LaunchArgument> arguments) override;
  absl::Status Await(scheduler::Event& event) override;
  absl::StatusOr<std::shared_ptr<scheduler::Event>> Record() override;
  absl::Status Finish() override;
  void* native() override { return handle_.get(); }

  backends::DeviceBlas& blas() override { return *this; }

 private:
  bool TakesGemm(const backends::Matrices& c, int64_t depth) override {
    return blas_.TakesGemm(c, depth);
  }
  absl::Status Gemm(Complex alpha, const backends::Matrices& a, const backends::Matrices& b,
                    Complex beta, const backends::Matrices& c) override;

  // The outcome of queueing a command, unless it failed because earlier work had.
  absl::Status Explained(absl::Status queued);
  // To be held while kernels are enqueued.
  std::unique_lock<std::mutex> TakeTurn();
  absl::StatusOr<cl_kernel> KernelFor(cl_program program, absl::string_view entry);

  const Api& api_;
  const ClBlast& blas_;
  Turnstile* turnstile_;
  Health& health_;
  Owned<cl_command_queue> handle_;
  SvmCopier svm_copier_;
  // A kernel object holds its arguments, so threads cannot share one: each queue makes its own.
  absl::flat_hash_map<cl_program, absl::flat_hash_map<std::string, Owned<cl_kernel>>> kernels_;
};

}  // namespace hetd::opencl
