#include "server/executor/executor.h"

#include <chrono>
#include <utility>

#include "base/status_macros.h"
#include "proto/wire.h"

namespace hetd::executor {
namespace {

// Long enough for an answer to reach the client and its next request to come back.
constexpr std::chrono::microseconds kSpinForRequest(200);

}  // namespace

Executor::PageLease::PageLease(const link::LeasePage& page, const v1::Inventory& inventory)
    : page_(page) {
  for (int device = 0; device < inventory.devices_size(); ++device) {
    if (inventory.devices(device).is_host()) host_ = device;
  }
}

Executor::Executor(std::vector<scheduler::Device*> devices, v1::Inventory inventory, int socket,
                   const link::LeasePage& lease, link::DemandPage& demand)
    : inventory_(std::move(inventory)),
      lease_(lease, inventory_),
      outbox_(socket),
      runtime_(std::move(devices), {.lease = &lease_}),
      buffers_(outbox_),
      views_(runtime_, buffers_, outbox_),
      runs_({runtime_, inventory_, buffers_, views_, outbox_, demand}) {}

void Executor::FollowLease() {
  for (;;) {
    const uint32_t seen = lease_.page().growth.load();
    runtime_.LeaseGrew();
    lease_.page().AwaitGrowth(seen);
  }
}

absl::Status Executor::Serve(link::MessageReader& reader) {
  for (internal::ToExecutor message; reader.Read(message).ok();) {
    if (absl::Status status = Handle(message, reader); !status.ok()) {
      internal::FromExecutor last;
      *last.mutable_fatal() = wire::ToError(status);
      outbox_.Send(last);
      return status;
    }
    // Waking is a third of a small task's round trip. While there is work, workers need the cores.
    if (runs_.IsIdle()) reader.Spin(kSpinForRequest);
  }
  return absl::OkStatus();
}

absl::Status Executor::Handle(internal::ToExecutor& message, link::MessageReader& reader) {
  switch (message.message_case()) {
    case internal::ToExecutor::kRequest:
      Handle(*message.mutable_request());
      return absl::OkStatus();
    case internal::ToExecutor::kAddSegment: {
      HETD_ASSIGN_OR_RETURN(const Descriptor memory, reader.TakeDescriptor());
      return buffers_.AddSegment(message.add_segment(), memory);
    }
    case internal::ToExecutor::kDropSegment:
      buffers_.DropSegment(message.drop_segment().id());
      return absl::OkStatus();
    case internal::ToExecutor::kAddBuffers:
      return buffers_.Add(message.add_buffers());
    default:
      return absl::InternalError("the daemon sent a message that this executor does not know");
  }
}

void Executor::Handle(v1::Request& request) {
  const uint64_t sequence = request.sequence();
  absl::Status status;
  bool answers_itself = false;
  switch (request.operation_case()) {
    case v1::Request::kSubmit:
      status = runs_.Submit(sequence, request.submit());
      answers_itself = true;
      break;
    case v1::Request::kWait:
      status = runs_.Wait(sequence, request.wait());
      answers_itself = true;
      break;
    case v1::Request::kOpenView:
      status = views_.Open(sequence, request.open_view());
      answers_itself = true;
      break;
    case v1::Request::kStage:
      status = runs_.Stage(sequence, std::move(*request.mutable_stage()->mutable_batch()));
      break;
    case v1::Request::kCancel:
      runs_.Cancel(request.cancel().run());
      break;
    case v1::Request::kCloseView:
      views_.Close(request.close_view().view());
      break;
    case v1::Request::kFreeBuffer:
      status = buffers_.Free(request.free_buffer().buffer());
      break;
    default:
      status = absl::UnimplementedError("the request has no operation that this version knows");
  }
  if (!status.ok() || !answers_itself) outbox_.Respond(wire::Answer(sequence, status));
}

}  // namespace hetd::executor
