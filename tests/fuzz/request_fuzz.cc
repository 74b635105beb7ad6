// Fuzzes the checks that a job's requests meet, in the daemon and in the executor. The input is
// requests, each after its length as a varint. Graphs are accepted or refused, and no kernel is
// run.

#include <sys/socket.h>

#include "base/status_macros.h"
#include "google/protobuf/util/delimited_message_util.h"
#include "server/daemon/jobs/job_memory.h"
#include "server/executor/program.h"
#include "server/messages/model.h"
#include "tests/fuzz/check_reader.h"

namespace hetd {
namespace {

// It is never read, and the outbox gives up on it at once.
Descriptor BrokenSocket() { return Descriptor(socket(AF_UNIX, SOCK_STREAM, 0)); }

v1::Inventory OneCpu() {
  v1::Inventory inventory;
  inventory.add_devices()->set_name("cpu0");
  inventory.mutable_devices(0)->set_backend("cpu");
  return inventory;
}

class Checks {
 public:
  absl::Status Take(const v1::Request& request) {
    switch (request.operation_case()) {
      case v1::Request::kCreateBuffers:
        return Create(request.create_buffers());
      case v1::Request::kFreeBuffer:
        return buffers_.Take(request.free_buffer().buffer()).status();
      case v1::Request::kOpenView:
        return views_.Open(++last_view_, request.open_view());
      case v1::Request::kCloseView:
        views_.Close(request.close_view().view());
        return absl::OkStatus();
      case v1::Request::kPublish:
        return names_.Reserve(1, request.publish()).status();
      case v1::Request::kOpenName:
        return names_.Open(1, request.open_name().name()).status();
      case v1::Request::kLoad:
        return jit::Source::Parse(request.load().name(), request.load().source().text()).status();
      default:
        return Accept(request.submit());
    }
  }

 private:
  absl::Status Create(const v1::CreateBuffers& request) {
    if (request.count() > 100) return absl::OkStatus();  // Sound, and slow.
    HETD_ASSIGN_OR_RETURN(const daemon::JobMemory::Created created, memory_.Create(request));
    for (const internal::Segment& segment : created.segments) {
      HETD_RETURN_IF_ERROR(buffers_.AddSegment(segment, memory_.Duplicate(segment.id()).value()));
    }
    return buffers_.Add(created.buffers);
  }

  absl::Status Accept(const v1::Submit& request) {
    const auto graph = std::make_shared<v1::Body>();
    if (!graph->add_batches()->ParseFromString(request.batch())) return absl::OkStatus();
    HETD_ASSIGN_OR_RETURN(const auto devices, messages::SelectDevices(inventory_, request.on()));
    HETD_RETURN_IF_ERROR(runtime_.policies().Find(request.policy()).status());
    executor::Scope scope{
        &catalog_, &modules_, &inventory_, devices, {{"p", {scheduler::Scalar::Real(1)}}},
        {},        &buffers_};
    return executor::Program::Accept(graph, std::move(scope), views_, /*room_for_steps=*/100)
        .status();
  }

  const v1::Inventory inventory_ = OneCpu();
  daemon::Accounts accounts_{{}, {4 << 20}};
  daemon::NameTable names_{accounts_, [] {}};
  std::atomic<uint64_t> last_id_ = 0;
  daemon::JobAccount account_{accounts_.Of(1)};
  daemon::JobMemory memory_{account_, last_id_};

  const Descriptor socket_ = BrokenSocket();
  executor::Outbox outbox_{socket_.get()};
  const link::LeasePage lease_{};
  link::DemandPage demand_{};
  const executor::LeaseHolder lease_holder_{lease_, demand_, inventory_};
  executor::UserCodeTracker user_code_{demand_, outbox_};
  const kernels::Catalog catalog_;
  executor::ModuleTable modules_{inventory_, jit::DiskCache(""), user_code_};
  scheduler::Runtime runtime_{{}};
  executor::BufferTable buffers_{outbox_, lease_holder_};
  executor::ViewTable views_{runtime_, buffers_, outbox_, {inventory_.devices(), 0}};
  uint64_t last_view_ = 0;
};

}  // namespace
}  // namespace hetd

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const google::protobuf::LogSilencer silence;
  google::protobuf::io::CodedInputStream input(data, static_cast<int>(size));
  hetd::Checks checks;
  for (hetd::v1::Request request;
       google::protobuf::util::ParseDelimitedFromCodedStream(&request, &input, nullptr);
       request.Clear()) {
    hetd::test::CheckClientRefusal(checks.Take(request), size);
  }
  return 0;
}
