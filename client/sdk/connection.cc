#include "client/sdk/connection.h"

#include <fcntl.h>
#include <pthread.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "base/status_context.h"
#include "base/status_macros.h"
#include "base/unix_socket.h"
#include "client/sdk/address.h"
#include "client/sdk/journal_state.h"
#include "client/sdk/lane_transport.h"
#include "client/sdk/mirror.h"
#include "client/sdk/stream_transport.h"
#include "hetd/v1/descriptors.pb.h"
#include "proto/wire.h"

namespace hetd::internal {
namespace {

constexpr absl::Duration kCloseTimeout = absl::Seconds(5);
constexpr size_t kDescriptorsKept = 16;

absl::Status LostDaemon(const absl::Status& cause) {
  return absl::UnavailableError(absl::StrCat("hetd is unavailable: ", cause.message()));
}

void Print(std::string_view text, bool is_error) {
  std::FILE* const file = is_error ? stderr : stdout;
  std::fwrite(text.data(), 1, text.size(), file);
  std::fflush(file);
}

// Asking for the process's id would take a tenth of a call's time.
std::atomic<uint64_t> forks_so_far = 0;

uint64_t CountForks() {
  [[maybe_unused]] static const int kWatched =
      pthread_atfork(nullptr, nullptr, [] { ++forks_so_far; });
  return forks_so_far.load();
}

bool WantsLane(const ConnectOptions& options) {
  const char* const setting = std::getenv("HETD_LANE");
  return options.uses_lane && (setting == nullptr || std::string_view(setting) != "0");
}

}  // namespace

Connection::Connection() : forks_(CountForks()) {}

Connection::~Connection() {
  // gRPC's threads did not come along, and its sockets are still the parent's.
  if (IsForked()) std::ignore = transport_.release();
}

bool Connection::IsForked() const { return forks_so_far.load(std::memory_order_relaxed) != forks_; }

std::shared_ptr<Reply> Connection::Refusal() {
  return std::make_shared<Reply>(
      Reply{.answer = absl::FailedPreconditionError(
                "this job belongs to the process that this one was forked from")});
}

absl::StatusOr<std::shared_ptr<Connection>> Connection::Open(const ConnectOptions& options) {
  std::shared_ptr<Connection> connection(new Connection);
  HETD_RETURN_IF_ERROR(
      WithDaemon(options, [&](Route& route) { return connection->Greet(route, options); }));
  return connection;
}

absl::Status Connection::Greet(Route& route, const ConnectOptions& options) {
  HETD_ASSIGN_OR_RETURN(channel_, Channel::Open(route));
  std::unique_ptr<StreamTransport> stream = StreamTransport::Create(channel_);
  auto second = is_remote() ? Descriptor() : route.connect_for_descriptors();
  if (!second.ok()) return LostDaemon(second.status());
  descriptor_socket_ = *std::move(second);
  policy_ = wire::AsUtf8(options.policy);
  journal_ = options.journal;
  if (journal_) recording_ = JournalState::Of(*journal_).options;
  const auto on_response = [print = options.on_output ? options.on_output : Print,
                            journal = options.journal,
                            began = SteadySeconds()](const v1::Response& response) {
    for (const v1::Output& output : response.output()) print(output.text(), output.is_error());
    if (!journal) return;
    JournalState& state = JournalState::Of(*journal);
    state.Note(response, began - state.began);
  };
  v1::OpenJobRequest request;
  request.set_job_class(static_cast<v1::JobClass>(options.job_class));
  request.set_name(wire::AsUtf8(options.name));
  if (!is_remote() && WantsLane(options)) request.set_lane_version(lane::kVersion);
  HETD_ASSIGN_OR_RETURN(job_, stream->OpenJob(request, on_response));
  inventory_ = FromWire(job_.inventory());
  if (!is_remote() && !job_.has_lane()) {
    transport_ = std::move(stream);
    return FetchDescriptor(0).status();  // Ties the job to this process.
  }
  // A stream keeps its job from expiring once it has named it, and brings what the lane cannot.
  v1::Request hello;
  hello.mutable_keep_alive();
  const std::shared_ptr<Reply> greeted = stream->Send(std::move(hello));
  if (is_remote()) {
    transport_ = std::move(stream);
    return absl::OkStatus();
  }
  HETD_ASSIGN_OR_RETURN(const Descriptor memory, FetchDescriptor(0, /*lane=*/true));
  HETD_ASSIGN_OR_RETURN(Mapping page, Mapping::Shared(memory.get(), sizeof(lane::Page),
                                                      Mapping::Protection::kReadWrite));
  auto lane = std::make_unique<LaneTransport>(
      std::move(page), std::move(stream),
      options.journal ? StreamTransport::OnResponse(on_response) : nullptr);
  views_.emplace(*lane);
  pool_.emplace(*lane);
  transport_ = std::move(lane);
  return Await(*greeted, absl::InfiniteFuture())->status();
}

std::shared_ptr<Reply> Connection::Send(v1::Request request) {
  if (request.has_open_view()) request.mutable_open_view()->set_record_trace(recording_.trace);
  if (request.has_submit()) {
    v1::Submit& submit = *request.mutable_submit();
    if (submit.policy().empty()) submit.set_policy(policy_);
    submit.set_record_trace(recording_.trace);
    submit.set_explain(submit.explain() || recording_.explain);
  }
  if (IsForked()) return Refusal();
  const bool may_conflict =
      request.has_submit() || request.has_open_view() || request.has_publish();
  const OpenViews::Sending sending(may_conflict ? views() : nullptr);
  return transport_->Send(std::move(request));
}

std::shared_ptr<Reply> Connection::Repeat(const std::shared_ptr<KeptGraph>& graph,
                                          absl::Span<const lane::Number> values) {
  const OpenViews::Sending sending(views());
  return transport_->Repeat(graph, values);
}

const Reply* Connection::AwaitReply(Reply& reply, absl::Time deadline) {
  if (IsForked()) {
    static const auto* const kRefusal = new std::shared_ptr<Reply>(Refusal());
    return kRefusal->get();
  }
  return transport_->Await(reply, deadline) ? &reply : nullptr;
}

const absl::StatusOr<v1::Response>* Connection::Await(Reply& reply, absl::Time deadline) {
  const Reply* const answered = AwaitReply(reply, deadline);
  return answered != nullptr ? &*answered->answer : nullptr;
}

absl::StatusOr<v1::Response> Connection::Call(v1::Request request) {
  const std::shared_ptr<Reply> reply = Send(std::move(request));
  return *Await(*reply, absl::InfiniteFuture());
}

absl::StatusOr<std::shared_ptr<Reply>> Connection::Load(const Module& module) {
  HETD_RETURN_IF_ERROR(module.refusal);
  if (IsForked()) return Refusal();
  const std::lock_guard lock(loading_);
  std::shared_ptr<Reply>& reply = loaded_[module.id()];
  if (reply == nullptr) reply = Send(module.request);
  return reply;
}

absl::StatusOr<Descriptor> Connection::FetchDescriptor(uint64_t segment, bool lane) {
  v1::DescriptorRequest request;
  request.set_job(job_.job());
  request.set_segment(segment);
  request.set_lane(lane);
  std::array<char, 4096> packet{};
  std::vector<Descriptor> passed;
  // A daemon that has refused the connection has left its reason there, behind an error if the
  // request had reached it.
  const bool is_sent = SendSome(descriptor_socket_.get(), request.SerializeAsString()).ok();
  const auto receive = [&](int flags) {
    return ReceiveSome(descriptor_socket_.get(), absl::MakeSpan(packet), &passed, flags);
  };
  absl::StatusOr<size_t> size = receive(is_sent ? 0 : MSG_DONTWAIT);
  if (!size.ok()) size = receive(MSG_DONTWAIT);
  if (!is_sent && size.value_or(1) == 0) size = absl::UnavailableError("a request was not sent");
  if (!size.ok()) return LostDaemon(size.status());

  v1::DescriptorReply reply;
  if (!reply.ParseFromArray(packet.data(), static_cast<int>(*size))) {
    return absl::InternalError("hetd sent a malformed DescriptorReply");
  }
  HETD_RETURN_IF_ERROR(wire::ToStatus(reply.error()));
  if (!passed.empty()) return std::move(passed.front());
  if (segment == 0 && !lane) return Descriptor();
  return absl::ResourceExhaustedError("this process has no file descriptor left for shared memory");
}

absl::StatusOr<std::shared_ptr<Mapping>> Connection::Map(const v1::Placement& placement,
                                                         Mapping::Protection protection) {
  const std::lock_guard lock(mutex_);
  if (const auto known = segments_.find(placement.segment()); known != segments_.end()) {
    if (const auto segment = known->second.lock())
      return std::shared_ptr<Mapping>(segment, &segment->mapping);
  }
  HETD_ASSIGN_OR_RETURN(const Descriptor memory, FetchDescriptor(placement.segment()));
  HETD_ASSIGN_OR_RETURN(Mapping mapping,
                        Mapping::Shared(memory.get(), placement.segment_bytes(), protection));
  const auto segment = std::make_shared<Segment>(std::move(mapping));
  absl::erase_if(segments_, [](const auto& entry) { return entry.second.expired(); });
  segments_[placement.segment()] = segment;
  return std::shared_ptr<Mapping>(segment, &segment->mapping);
}

absl::StatusOr<Descriptor> Connection::OpenSegment(const v1::Placement& placement) {
  if (is_remote()) return absl::FailedPreconditionError("a remote job has no shared memory");
  const std::lock_guard lock(mutex_);
  const auto known = segments_.find(placement.segment());
  const std::shared_ptr<Segment> segment =
      known != segments_.end() ? known->second.lock() : nullptr;
  if (segment == nullptr) return FetchDescriptor(placement.segment());
  if (!segment->memory.valid()) {
    HETD_ASSIGN_OR_RETURN(segment->memory, FetchDescriptor(placement.segment()));
    reopened_.push_back(segment);
  }
  if (reopened_.size() > kDescriptorsKept) {
    if (const auto oldest = reopened_.front().lock()) oldest->memory = {};
    reopened_.pop_front();
  }
  Descriptor copy(fcntl(segment->memory.get(), F_DUPFD_CLOEXEC, 0));
  if (!copy.valid()) return absl::ErrnoToStatus(errno, "cannot map a buffer again");
  return copy;
}

absl::Status Connection::Download(uint64_t view, wire::Chunks& copy, bool is_blank) const {
  return AfterOutage(Mirror(channel_, id(), view).Download(copy, is_blank));
}

void Connection::Upload(uint64_t view, wire::Chunks& copy) {
  if (IsForked()) return;
  const absl::Status status = AfterOutage(Mirror(channel_, id(), view).Upload(copy));
  if (!status.ok()) transport_->Close(WithContext("a view was not uploaded", status));
}

void Connection::Close(const std::optional<absl::Status>& outcome) {
  if (IsForked()) return;
  v1::Request request;
  v1::CloseJob& close = *request.mutable_close_job();
  if (outcome) *close.mutable_outcome() = wire::ToError(*outcome);
  Await(*Send(std::move(request)), absl::Now() + kCloseTimeout);
  transport_->Close(absl::CancelledError("the job was closed"));
  if (pool_) pool_->Sweep();
  shutdown(descriptor_socket_.get(), SHUT_RDWR);
}

}  // namespace hetd::internal
