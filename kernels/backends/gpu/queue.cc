#include "kernels/backends/gpu/queue.h"

#include "base/status_macros.h"
#include "kernels/backends/gpu/device.h"
#include "kernels/backends/gpu/program.h"

namespace hetd::gpu {
namespace {

using scheduler::DeviceRegion;
using scheduler::Extent;
using scheduler::HostRegion;

// In the address space that the host and the devices share.
HostRegion Addressed(DeviceRegion region) {
  return {static_cast<std::byte*>(region.memory->native()) + region.offset, region.pitch};
}

}  // namespace

absl::Status Queue::Upload(HostRegion from, DeviceRegion to, Extent extent) {
  return Move(from, Addressed(to), extent, "a copy to the device");
}

absl::Status Queue::Download(DeviceRegion from, HostRegion to, Extent extent) {
  // A copy to pageable memory returns only when it is done, and the driver spins until then.
  if (!pins_.IsPinned(to.data)) HETD_RETURN_IF_ERROR(Finish());
  return Move(Addressed(from), to, extent, "a copy from the device");
}

absl::Status Queue::Copy(DeviceRegion from, DeviceRegion to, Extent extent) {
  return Move(Addressed(from), Addressed(to), extent, "a copy within the device");
}

absl::Status Queue::CopyFromPeer(scheduler::Device& peer, DeviceRegion from, DeviceRegion to,
                                 Extent extent) {
  HETD_RETURN_IF_ERROR(context_.Connect(static_cast<Device&>(peer).context()));
  return Move(Addressed(from), Addressed(to), extent, "a copy from another device");
}

absl::Status Queue::Launch(scheduler::Program& program, absl::string_view entry,
                           const scheduler::LaunchShape& shape,
                           absl::Span<const scheduler::LaunchArgument> arguments) {
  return static_cast<Program&>(program).Launch(stream_->handle(), entry, shape, arguments);
}

absl::StatusOr<std::shared_ptr<scheduler::Event>> Queue::Record() {
  HETD_ASSIGN_OR_RETURN(std::shared_ptr<Event> event, Event::Create(context_));
  HETD_RETURN_IF_ERROR(stream_->Record(*event));
  return event;
}

void* Queue::native() {
  context_.Enter().IgnoreError();  // A lost device fails the calls on the stream, and Finish.
  return stream_->handle();
}

absl::Status Queue::Move(HostRegion from, HostRegion to, Extent extent, absl::string_view action) {
  HETD_RETURN_IF_ERROR(context_.Enter());
  return pins_.Split(
      {to.data, to.pitch, from.data, from.pitch, extent.column_bytes, extent.columns},
      [&](const Transfer& part) {
        return context_.Check(context_.driver().copy(part, stream_->handle()), action);
      });
}

}  // namespace hetd::gpu
