#include "server/daemon/job.h"

#include <unistd.h>

#include <array>
#include <utility>

#include "absl/strings/str_cat.h"
#include "base/clock.h"
#include "base/status_macros.h"
#include "proto/wire.h"

namespace hetd::daemon {
namespace {

// An executor may have worded it.
constexpr size_t kLongestRefusal = 1000;

}  // namespace

Job::Job(Parts parts)
    : executor_(std::move(parts.executor)),
      ticket_(std::move(parts.admitted.ticket)),
      account_(*parts.permit),
      permit_(std::move(parts.permit)),
      budget_("the job_memory limit", account_.quotas().job_memory, &account_.memory()),
      memory_(std::make_unique<JobMemory>(budget_, parts.last_buffer_id, parts.pages)),
      names_(parts.names),
      publisher_(names_, account_, *memory_, *executor_,
                 [this](v1::Response response) { Answer(std::move(response)); }),
      may_load_(std::move(parts.may_load)),
      on_finished_(std::move(parts.on_finished)) {
  ticket_->Occupy({executor_->pid(), [this](bool is_stopped) { executor_->SetStopped(is_stopped); },
                   [this](const absl::Status& cause) { End(cause); }});
  internal::ToExecutor page;
  page.mutable_lease_page();
  Send(page, parts.admitted.lease_page.get());
  page.mutable_demand_page();
  Send(page, parts.admitted.demand_page.get());
  reader_ = std::thread(&Job::ServeExecutor, this);
}

Job::~Job() {
  End(absl::AbortedError("the job was dropped"));
  reader_.join();
}

absl::Status Job::Handle(v1::Request request, const std::shared_ptr<Recipient>& recipient) {
  return ledger_.Enter(request.sequence(), recipient, [&] { Execute(request); });
}

absl::StatusOr<Descriptor> Job::Segment(uint64_t id) {
  absl::StatusOr<Descriptor> segment = memory_->Duplicate(id);
  HETD_RETURN_IF_ERROR(cause());
  return segment;
}

absl::Status Job::WithView(uint64_t view, bool writes,
                           absl::FunctionRef<absl::Status(wire::Chunks&)> use) {
  HETD_RETURN_IF_ERROR(cause());
  return windows_.With(view, writes, use);
}

// What lets go of something is never refused.
absl::Status Job::Admit(const v1::Request& request) {
  if (request.has_load()) HETD_RETURN_IF_ERROR(may_load_);
  const bool takes = request.has_load() || request.has_create_buffers() ||
                     request.has_open_view() || request.has_get_model() || request.has_publish() ||
                     request.has_open_name() ||
                     (request.has_submit() && request.submit().staged().empty());
  return takes ? account_.CountRequest(SteadySeconds()) : absl::OkStatus();
}

void Job::Answer(v1::Response response) {
  const v1::Error& error = response.has_run() ? response.run().failure().error() : response.error();
  if (error.code() == static_cast<int>(absl::StatusCode::kResourceExhausted)) {
    const std::lock_guard lock(mutex_);
    last_refusal_ = wire::AsUtf8(error.message().substr(0, kLongestRefusal));
  }
  ledger_.Answer(std::move(response));
}

// A job that is ending has lost its memory, which is not what its client needs to hear.
void Job::Refuse(uint64_t sequence, const absl::Status& refusal) {
  absl::Status status = cause();
  status.Update(refusal);
  Answer(wire::Answer(sequence, status));
}

void Job::Describe(v1::JobStatus& status) const {
  ticket_->Describe(status);
  status.set_executor_pid(executor_pid());
  status.set_memory_bytes(budget_.used());
  const std::lock_guard lock(mutex_);
  if (status.binding_limit().empty()) status.set_binding_limit(last_refusal_);
  if (cause_.ok()) return;
  // A job that its client closed has done what was asked of it.
  const bool is_done = closing_request_.load() != 0 && absl::IsCancelled(cause_);
  status.set_state(is_done ? "done" : absl::IsCancelled(cause_) ? "cancelled" : "failed");
  status.clear_waits_for();
  if (!is_done)
    *status.mutable_error() =
        wire::ToError({cause_.code(), cause_.message().substr(0, kLongestRefusal)});
}

void Job::Execute(v1::Request& request) {
  if (const absl::Status refusal = Admit(request); !refusal.ok()) {
    Refuse(request.sequence(), refusal);
    return;
  }
  switch (request.operation_case()) {
    case v1::Request::kCreateBuffers:
    case v1::Request::kOpenName: {
      v1::Response response = wire::Answer(request.sequence(), absl::OkStatus());
      const absl::Status status = request.has_open_name()
                                      ? OpenName(request.open_name(), response)
                                      : CreateBuffers(request.create_buffers(), response);
      if (status.ok()) {
        Answer(std::move(response));
      } else {
        Refuse(request.sequence(), status);
      }
      return;
    }
    case v1::Request::kPublish:
      if (const absl::Status status = publisher_.Begin(request.sequence(), request.publish());
          !status.ok()) {
        Refuse(request.sequence(), status);
      }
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
      ticket_->NoteSubmission();
      break;
    case v1::Request::kLoad:
      ticket_->NoteOwnCode();
      RelayOutput();
      break;
    default:
      break;
  }
  windows_.NoteRequest(request);
  internal::ToExecutor message;
  *message.mutable_request() = std::move(request);
  Send(message);
}

absl::Status Job::CreateBuffers(const v1::CreateBuffers& request, v1::Response& response) {
  budget_.set_limit(account_.quotas().job_memory);
  auto created = memory_->Create(request);
  if (absl::IsResourceExhausted(created.status())) {
    AwaitFrees();
    created = memory_->Create(request);
  }
  HETD_RETURN_IF_ERROR(created.status());
  *response.mutable_buffers() = created->buffers.buffers();
  return Announce(*std::move(created));
}

absl::Status Job::OpenName(const v1::OpenName& request, v1::Response& response) {
  HETD_ASSIGN_OR_RETURN(NameTable::Opened opened, names_.Open(account_.user(), request.name()));
  HETD_ASSIGN_OR_RETURN(auto adopted, memory_->Adopt(opened.buffers));
  *response.mutable_named()->mutable_name() = std::move(opened.name);
  for (JobMemory::Created& created : adopted) {
    *response.mutable_named()->add_placements() = created.buffers.buffers().placements(0);
    HETD_RETURN_IF_ERROR(Announce(std::move(created)));
  }
  return absl::OkStatus();
}

// The client is answered without waiting for the executor, which reads its messages in order.
absl::Status Job::Announce(JobMemory::Created created) {
  internal::ToExecutor message;
  for (const internal::Segment& segment : created.segments) {
    const auto memory = memory_->Duplicate(segment.id());
    if (!memory.ok()) {
      End(memory.status());
      return cause();
    }
    *message.mutable_add_segment() = segment;
    Send(message, memory->get());
  }
  *message.mutable_add_buffers() = std::move(created.buffers);
  Send(message);
  return absl::OkStatus();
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
    Send(message, writers[number - STDOUT_FILENO].get());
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
    ticket_->Review();
    if (message.has_response()) {
      if (publisher_.Take(message.response())) continue;
      NoteAnswer(message.response().sequence());
      windows_.NoteAnswer(message.response());
      FlushOutput();
      Answer(std::move(*message.mutable_response()));
    } else if (message.has_fatal()) {
      End(absl::AbortedError(
          absl::StrCat("the job's executor gave up: ", message.fatal().message())));
    } else if (message.has_released_buffer()) {
      publisher_.NoteReleased(message.released_buffer());
      if (const auto segment = memory_->Release(message.released_buffer())) {
        internal::ToExecutor drop;
        drop.mutable_drop_segment()->set_id(*segment);
        Send(drop);
      }
    }
  }
  ticket_->Leave();  // While its CPU clock can still be read.
  End(Inquest(failure));
  windows_.CloseAll();
  memory_->Close();
  publisher_.Close();
  permit_ = nullptr;
  FlushOutput();
  ledger_.Answer(wire::Answer(closing_request_.load(), absl::OkStatus()));
  ledger_.Close(cause());
  finished_.store(true);
  on_finished_();
}

absl::Status Job::Inquest(const absl::Status& read_failure) {
  std::string how = executor_->Reap();
  if (absl::IsDataLoss(read_failure)) how = absl::StrCat("was stopped: ", read_failure.message());
  return absl::AbortedError(absl::StrCat("the job's executor ", how, ticket_->seat().Running()));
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
