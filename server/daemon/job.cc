#include "server/daemon/job.h"

#include <unistd.h>

#include <array>
#include <utility>

#include "absl/strings/str_cat.h"
#include "proto/wire.h"

namespace hetd::daemon {

Job::Job(Parts parts)
    : executor_(std::move(parts.executor)),
      seat_(std::move(parts.admitted.seat)),
      memory_(std::move(parts.memory)),
      on_finished_(std::move(parts.on_finished)) {
  internal::ToExecutor page;
  page.mutable_lease_page();
  executor_->Send(page, parts.admitted.lease_page.get());
  page.mutable_demand_page();
  executor_->Send(page, parts.admitted.demand_page.get());
  reader_ = std::thread(&Job::ServeExecutor, this);
}

Job::~Job() {
  End(absl::AbortedError("the job was dropped"));
  reader_.join();
}

absl::Status Job::Handle(v1::Request request, const std::shared_ptr<Recipient>& recipient) {
  return ledger_.Enter(request.sequence(), recipient, [&] { Execute(request); });
}

void Job::Execute(v1::Request& request) {
  switch (request.operation_case()) {
    case v1::Request::kCreateBuffers:
      ledger_.Answer(CreateBuffers(request));
      return;
    case v1::Request::kKeepAlive:
      ledger_.Answer(wire::Answer(request.sequence(), cause()));
      return;
    case v1::Request::kCloseJob:
      closing_request_.store(request.sequence());
      End(absl::CancelledError("the job was closed"));
      return;
    case v1::Request::kFreeBuffer:
      last_free_.store(request.sequence());
      break;
    case v1::Request::kSubmit:
      seat_->NoteSubmission();
      break;
    case v1::Request::kLoad:
      RelayOutput();
      break;
    default:
      break;
  }
  internal::ToExecutor message;
  *message.mutable_request() = std::move(request);
  executor_->Send(message);
}

// The client is answered without waiting for the executor, which reads its messages in order.
v1::Response Job::CreateBuffers(const v1::Request& request) {
  auto created = memory_->Create(request.create_buffers());
  if (absl::IsResourceExhausted(created.status())) {
    AwaitFrees();
    created = memory_->Create(request.create_buffers());
  }
  v1::Response response = wire::Answer(request.sequence(), created.status());
  if (!created.ok()) return response;

  internal::ToExecutor message;
  for (const internal::Segment& segment : created->segments) {
    const auto memory = memory_->Duplicate(segment.id());
    if (!memory.ok()) {
      End(memory.status());
      return wire::Answer(request.sequence(), cause());
    }
    *message.mutable_add_segment() = segment;
    executor_->Send(message, memory->get());
  }
  *response.mutable_buffers() = created->buffers.buffers();
  *message.mutable_add_buffers() = std::move(created->buffers);
  executor_->Send(message);
  return response;
}

// What the client has freed should count for its next request. The executor releases a buffer that
// is not in use before it answers the request to free it.
void Job::AwaitFrees() {
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [this] { return last_free_answered_ == last_free_.load() || !cause_.ok(); });
}

void Job::NoteAnswer(uint64_t sequence) {
  if (sequence != last_free_.load()) return;
  const std::lock_guard lock(mutex_);
  last_free_answered_ = sequence;
  changed_.notify_all();
}

// Until a job has code of its own, what its executor prints goes to the daemon's log.
void Job::RelayOutput() {
  if (const std::lock_guard lock(mutex_); relay_ != nullptr) return;
  std::array<Descriptor, 2> writers;
  auto relay =
      OutputRelay::Start([this](v1::Output output) { ledger_.Print(std::move(output)); }, writers);
  if (!relay.ok()) {
    End(relay.status());
    return;
  }
  {
    const std::lock_guard lock(mutex_);
    relay_ = *std::move(relay);
  }
  internal::ToExecutor message;
  for (const int number : {STDOUT_FILENO, STDERR_FILENO}) {
    message.set_redirect(number);
    executor_->Send(message, writers[number - STDOUT_FILENO].get());
  }
}

void Job::FlushOutput() {
  std::unique_lock lock(mutex_);
  OutputRelay* const relay = relay_.get();
  lock.unlock();
  if (relay != nullptr) relay->Flush();
}

void Job::ServeExecutor() {
  absl::Status failure;
  for (internal::FromExecutor message; (failure = executor_->Read(message)).ok();) {
    seat_->Review();
    if (message.has_response()) {
      NoteAnswer(message.response().sequence());
      FlushOutput();
      ledger_.Answer(std::move(*message.mutable_response()));
    } else if (message.has_fatal()) {
      End(absl::AbortedError(
          absl::StrCat("the job's executor gave up: ", message.fatal().message())));
    } else if (message.has_released_buffer()) {
      if (const auto segment = memory_->Release(message.released_buffer())) {
        internal::ToExecutor drop;
        drop.mutable_drop_segment()->set_id(*segment);
        executor_->Send(drop);
      }
    }
  }
  End(Inquest(failure));
  seat_->Leave();
  memory_->Close();
  FlushOutput();
  ledger_.Answer(wire::Answer(closing_request_.load(), absl::OkStatus()));
  ledger_.Close(cause());
  finished_.store(true);
  on_finished_();
}

absl::Status Job::Inquest(const absl::Status& read_failure) {
  std::string how = executor_->Reap();
  if (absl::IsDataLoss(read_failure)) how = absl::StrCat("was stopped: ", read_failure.message());
  return absl::AbortedError(absl::StrCat("the job's executor ", how, seat_->Running()));
}

void Job::End(const absl::Status& cause) {
  {
    const std::lock_guard lock(mutex_);
    cause_.Update(cause);
  }
  changed_.notify_all();
  executor_->Kill();
}

absl::Status Job::cause() const {
  const std::lock_guard lock(mutex_);
  return cause_;
}

}  // namespace hetd::daemon
