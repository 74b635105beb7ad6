#include "server/executor/executor.h"

#include <unistd.h>

#include <chrono>
#include <cmath>
#include <cstdio>
#include <utility>

#include "base/status_macros.h"
#include "proto/wire.h"

namespace hetd::executor {
namespace {

// Long enough for an answer to reach the client and its next request to come back.
constexpr std::chrono::microseconds kSpinForRequest(200);

}  // namespace

Executor::Executor(std::vector<scheduler::Device*> devices, v1::Inventory inventory, int socket,
                   const link::LeasePage& lease, link::DemandPage& demand, lane::Page* lane,
                   const std::string& cache_directory)
    : inventory_(std::move(inventory)),
      cache_(cache_directory),
      lease_holder_(lease, demand, inventory_),
      outbox_(socket),
      user_code_(demand, outbox_),
      modules_(inventory_, cache_, user_code_),
      tunings_(cache_),
      models_(cache_directory, inventory_),
      lane_(ServerOf(lane)),
      runtime_(std::move(devices), {.lease = &lease_holder_,
                                    .watcher = &user_code_,
                                    .tunings = &tunings_,
                                    .knowledge = models_.knowledge(),
                                    .inbox = lane_.get()}),
      watchdog_(runtime_, user_code_, outbox_),
      buffers_(outbox_, lease_holder_, lane),
      views_(runtime_, buffers_, outbox_, {inventory_.devices(), began_}),
      runs_({runtime_,
             inventory_,
             buffers_,
             views_,
             kept_,
             modules_,
             watchdog_,
             outbox_,
             lease_holder_,
             models_,
             {inventory_.devices(), began_},
             [this] { lane_->NoteEndOfRun(); }}) {}

std::unique_ptr<LaneServer> Executor::ServerOf(lane::Page* page) {
  if (page == nullptr) return nullptr;
  lease_holder_.OnShortage([this] { lane_->ReleasePool(); });
  return std::make_unique<LaneServer>(
      *page, LaneServer::Context{turn_, runtime_, runs_, kept_, buffers_, lease_holder_, models_,
                                 outbox_, [this](v1::Request& request) { Handle(request); }});
}

absl::Status Executor::Serve(link::MessageReader& reader) {
  for (internal::ToExecutor message; reader.Read(message).ok();) {
    if (absl::Status status = Handle(message, reader); !status.ok()) {
      outbox_.GiveUp(status);
      return status;
    }
    // Waking is a third of a small task's round trip. While there is work, workers need the cores.
    if (lane_ == nullptr && !lease_holder_.IsContended() && runs_.IsIdle())
      reader.Spin(kSpinForRequest);
  }
  return absl::OkStatus();
}

absl::Status Executor::Handle(internal::ToExecutor& message, link::MessageReader& reader) {
  std::unique_lock turn(turn_);
  if (lane_ != nullptr) lane_->CatchUp(turn);
  switch (message.message_case()) {
    case internal::ToExecutor::kRequest:
      Handle(*message.mutable_request());
      return absl::OkStatus();
    case internal::ToExecutor::kPassed:
      lane_->NotePassed(message.passed(), turn);
      return absl::OkStatus();
    case internal::ToExecutor::kReclaim: {
      if (lane_ != nullptr) lane_->ReleasePool();
      internal::FromExecutor answer;
      answer.set_reclaimed(message.reclaim());
      outbox_.Send(answer);
      return absl::OkStatus();
    }
    case internal::ToExecutor::kAddSegment: {
      HETD_ASSIGN_OR_RETURN(const Descriptor memory, reader.TakeDescriptor());
      return buffers_.AddSegment(message.add_segment(), memory);
    }
    case internal::ToExecutor::kDropSegment:
      buffers_.DropSegment(message.drop_segment().id());
      return absl::OkStatus();
    case internal::ToExecutor::kAddBuffers:
      return buffers_.Add(message.add_buffers());
    case internal::ToExecutor::kRedirect: {
      HETD_ASSIGN_OR_RETURN(const Descriptor pipe, reader.TakeDescriptor());
      std::setvbuf(stdout, nullptr, _IOLBF, 0);  // As on a terminal: a crash loses no whole line.
      dup2(pipe.get(), message.redirect());
      return absl::OkStatus();
    }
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
      status = runs_.Submit(sequence, *request.mutable_submit());
      answers_itself = true;
      break;
    case v1::Request::kRepeat:
      status = runs_.Repeat(sequence, request.repeat());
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
    case v1::Request::kLoad:
      status = Load(sequence, request.load());
      answers_itself = true;
      break;
    case v1::Request::kGetModel: {
      v1::Response response = wire::Answer(sequence, absl::OkStatus());
      *response.mutable_model() = models_.Current(runtime_.model());
      outbox_.Respond(std::move(response));
      return;
    }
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
      kept_.NoteFreed(request.free_buffer().buffer());
      status = buffers_.Take(request.free_buffer().buffer()).status();
      break;
    default:
      status = absl::UnimplementedError("the request has no operation that this version knows");
  }
  if (lane::IsSequence(sequence) && wire::HasNoAnswerInLane(request)) return;
  if (!status.ok() || !answers_itself) outbox_.Respond(wire::Answer(sequence, status));
}

absl::Status Executor::Load(uint64_t sequence, const v1::Load& request) {
  v1::Response response = wire::Answer(sequence, absl::OkStatus());
  link::DemandPage& demand = lease_holder_.demand();
  const double start = SteadySeconds();
  has_library_ |= request.code_case() == v1::Load::kLibrary;
  // The dialect cannot print.
  if (outbox_.lane() != nullptr && (has_library_ || !request.source().variants().empty()))
    outbox_.lane()->WatchOutput();
  demand.is_compiling = 1;
  absl::StatusOr<v1::Module> module = modules_.Load(request);
  demand.is_compiling = 0;
  demand.loading_time += std::llround(1e6 * (SteadySeconds() - start));
  HETD_ASSIGN_OR_RETURN(*response.mutable_module(), std::move(module));
  outbox_.Respond(std::move(response));
  return absl::OkStatus();
}

// A library may keep memory or handles of its own in a context.
void Executor::CloseDevices() {
  std::unique_lock turn(turn_, std::try_to_lock);
  if (!turn.owns_lock() || has_library_) return;
  if (lane_ != nullptr) {
    lane_->CatchUp(turn);
    lane_->ReleasePool();
  }
  runtime_.CloseDevices(buffers_.All());
}

}  // namespace hetd::executor
