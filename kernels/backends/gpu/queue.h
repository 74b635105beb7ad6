// A stream, with the copies, launches and library calls that go on it.
#pragma once

#include <memory>
#include <utility>

#include "kernels/backends/device_blas.h"
#include "kernels/backends/gpu/blas.h"
#include "kernels/backends/gpu/context.h"
#include "kernels/backends/gpu/pins.h"
#include "kernels/backends/gpu/stream.h"
#include "scheduler/device/device.h"

namespace hetd::gpu {

// Its device must outlive it and its events.
class Queue final : public scheduler::Queue, public backends::BlasQueue {
 public:
  Queue(Context& context, const Pins& pins, const MathLibraries& libraries,
        std::unique_ptr<Stream> stream, bool has_fast_tf32)
      : context_(context),
        pins_(pins),
        stream_(std::move(stream)),
        blas_(context, libraries, *stream_, has_fast_tf32) {}

  absl::Status Upload(scheduler::HostRegion from, scheduler::DeviceRegion to,
                      scheduler::Extent extent) override;
  absl::Status Download(scheduler::DeviceRegion from, scheduler::HostRegion to,
                        scheduler::Extent extent) override;
  absl::Status Copy(scheduler::DeviceRegion from, scheduler::DeviceRegion to,
                    scheduler::Extent extent) override;
  absl::Status CopyFromPeer(scheduler::Device& peer, scheduler::DeviceRegion from,
                            scheduler::DeviceRegion to, scheduler::Extent extent) override;
  absl::Status Launch(scheduler::Program& program, absl::string_view entry,
                      const scheduler::LaunchShape& shape,
                      absl::Span<const scheduler::LaunchArgument> arguments) override;
  absl::Status Await(scheduler::Event& event) override {
    return stream_->Await(static_cast<Event&>(event));
  }
  absl::StatusOr<std::shared_ptr<scheduler::Event>> Record() override;
  absl::Status Finish() override { return stream_->Finish(); }
  // A CUstream or a hipStream_t, whose context becomes this thread's.
  void* native() override;

  backends::DeviceBlas& blas() override { return blas_; }

 private:
  absl::Status Move(scheduler::HostRegion from, scheduler::HostRegion to, scheduler::Extent extent,
                    absl::string_view action);

  Context& context_;
  const Pins& pins_;
  const std::unique_ptr<Stream> stream_;
  Blas blas_;
};

}  // namespace hetd::gpu
