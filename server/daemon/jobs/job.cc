#include "server/daemon/jobs/job.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cmath>
#include <utility>

#include "absl/strings/str_cat.h"
#include "base/clock.h"
#include "base/status_macros.h"
#include "proto/lane/lane.h"
#include "proto/wire.h"
#include "scheduler/device/device.h"
#include "server/limits/shortage.h"

namespace hetd::daemon {
namespace {

// An executor may have worded it.
constexpr size_t kLongestRefusal = 1000;

const v1::Error& ErrorOf(const v1::Response& response) {
  return response.has_run() ? response.run().failure().error() : response.error();
}

absl::Status Shortened(const v1::Error& error) {
  const absl::Status status = wire::ToStatus(error);
  return {status.code(), wire::AsUtf8(status.message().substr(0, kLongestRefusal))};
}

}  // namespace

Job::Job(Parts parts)
    : executor_(std::move(parts.executor)),
      ticket_(std::move(parts.admitted.ticket)),
      account_(std::move(parts.account)),
      permit_(std::move(parts.permit)),
      descriptors_(std::move(parts.descriptors)),
      monitor_(parts.monitor),
      memory_(std::make_unique<JobMemory>(*account_, parts.last_buffer_id, parts.pages)),
      lane_(std::move(parts.lane)),
      names_(parts.names),
      publisher_(names_, *account_, *memory_, *executor_,
                 [this](v1::Response response) { Answer(std::move(response)); }),
      may_load_(std::move(parts.may_load)),
      on_finished_(std::move(parts.on_finished)) {
  ticket_->Attach({executor_->pid(), [this](bool is_stopped) { executor_->SetStopped(is_stopped); },
                   [this](const absl::Status& cause) { End(cause); }});
  internal::ToExecutor page;
  if (const absl::StatusOr<Descriptor> lane = lane_.Duplicate(); lane.ok()) {
    page.mutable_lane();
    Send(page, lane->get());
  } else if (lane_.exists()) {
    End(lane.status());
  }
  page.mutable_lease_page();
  Send(page, parts.admitted.lease_page.get());
  page.mutable_demand_page();
  Send(page, parts.admitted.demand_page.get());
  if (monitor_ != nullptr) membership_ = JoinWatch(parts.accelerators);
  reader_ = std::thread(&Job::ServeExecutor, this);
}

JobWatch::Membership Job::JoinWatch(uint64_t accelerators) {
  const auto accelerators_used = [this, accelerators] {
    const link::DemandPage& demand = ticket_->tenant().demand();
    int count = 0;
    for (const int device : scheduler::Each(accelerators))
      count += demand.busy_time[device] > 0 || demand.awake[device] > 0 ? 1 : 0;
    return count;
  };
  return monitor_->Watch(account_, {.process = *executor_->process(),
                                    .end = [this](const absl::Status& cause) { End(cause); },
                                    .temporary_folder = executor_->temporary_folder(),
                                    .has_own_code = [this] { return has_own_code_.load(); },
                                    .accelerators_used = accelerators_used,
                                    .bytes_in_daemon = [this] { return sequencer_.bytes_kept(); },
                                    .bill = [this](double seconds) { ticket_->Bill(seconds); }});
}

Job::~Job() {
  End(absl::AbortedError("the job was dropped"));
  reader_.join();
}

absl::Status Job::Handle(v1::Request request, const std::shared_ptr<Recipient>& recipient) {
  return sequencer_.Enter(request.sequence(), recipient, [&] {
    const bool is_fenced = lane_.exists() && wire::IsOrderedWithLane(request);
    AwaitRoom(request, *recipient);
    Execute(request);
    if (!is_fenced) return;
    internal::ToExecutor passed;
    passed.set_passed(++fenced_requests_);
    Send(passed);
  });
}

// Meanwhile the client's stream is not read, so its writes come to wait too.
void Job::AwaitRoom(const v1::Request& request, Recipient& recipient) {
  constexpr std::chrono::milliseconds kPause(2);
  if (!wire::StartsRun(request) && !request.has_open_view() && !request.has_wait()) return;
  const auto is_full = [this] {
    // The executor may write any number there.
    const uint64_t submitted = submissions_, ended = ticket_->tenant().demand().submissions_ended;
    const auto runs = static_cast<int64_t>(submitted - std::min(ended, submitted));
    return std::max(runs, sequencer_.open_requests() - 1) >= wire::kMaxPendingRequests;
  };
  while (is_full() && cause().ok() && !recipient.HasGone()) std::this_thread::sleep_for(kPause);
}

absl::StatusOr<Descriptor> Job::Segment(uint64_t id) {
  absl::StatusOr<Descriptor> segment = memory_->Duplicate(id);
  HETD_RETURN_IF_ERROR(cause());
  account_->NoteRefusal(segment.status());
  return segment;
}

absl::Status Job::WithView(uint64_t view, bool writes,
                           absl::FunctionRef<absl::Status(wire::Chunks&)> use) {
  HETD_RETURN_IF_ERROR(cause());
  return remote_views_.With(view, writes, use);
}

// What lets go of something is never refused.
absl::Status Job::Admit(const v1::Request& request) {
  if (request.has_load()) HETD_RETURN_IF_ERROR(may_load_);
  const bool takes = request.has_load() || request.has_create_buffers() ||
                     request.has_open_view() || request.has_get_model() || request.has_publish() ||
                     request.has_open_name() || request.has_repeat() ||
                     (request.has_submit() && request.submit().staged().empty());
  return takes ? account_->user().CountRequest(SteadySeconds()) : absl::OkStatus();
}

void Job::Answer(v1::Response response) {
  NoteOutcome(response);
  sequencer_.Answer(std::move(response));
}

void Job::NoteOutcome(const v1::Response& response) {
  const v1::Error& error = ErrorOf(response);
  const bool is_refusal = error.code() == static_cast<int>(absl::StatusCode::kResourceExhausted);
  if (!is_refusal && !response.run().done()) return;
  const absl::Status status = Shortened(error);
  const std::lock_guard lock(mutex_);
  if (is_refusal) last_refusal_ = std::string(status.message());
  if (response.run().done() && cause_.ok())
    outcome_ = absl::IsCancelled(status) ? absl::OkStatus() : status;
}

// A job that is ending has lost its memory, which is not what its client needs to hear.
void Job::Refuse(uint64_t sequence, const absl::Status& refusal) {
  absl::Status status = cause();
  if (status.ok()) account_->NoteRefusal(status = refusal);
  Answer(wire::Answer(sequence, status));
}

void Job::Describe(v1::JobStatus& status) const {
  ticket_->Describe(status);
  status.set_executor_pid(executor_pid());
  account_->Describe(status);
  const std::lock_guard lock(mutex_);
  if (status.binding_limit().empty()) status.set_binding_limit(last_refusal_);
  if (cause_.ok()) return;
  const absl::Status& end = was_closed_ ? outcome_ : cause_;
  status.set_state(end.ok() ? "done" : absl::IsCancelled(end) ? "cancelled" : "failed");
  status.clear_waits_for();
  if (!end.ok())
    *status.mutable_error() = wire::ToError({end.code(), end.message().substr(0, kLongestRefusal)});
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
      sequencer_.Answer(wire::Answer(request.sequence(), cause()));
      return;
    case v1::Request::kCloseJob:
      if (const std::lock_guard lock(mutex_); cause_.ok()) {
        if (request.close_job().has_outcome()) outcome_ = Shortened(request.close_job().outcome());
        cause_ = absl::CancelledError("the job was closed");
        was_closed_ = true;
      }
      closing_request_.store(request.sequence());
      End(cause());
      return;
    case v1::Request::kSubmit:
    case v1::Request::kRepeat:
      NoteSubmission();
      break;
    case v1::Request::kLoad:
      PrepareForOwnCode(request.load());
      break;
    default:
      break;
  }
  remote_views_.NoteRequest(request);
  internal::ToExecutor message;
  *message.mutable_request() = std::move(request);
  Send(message);
}

// What any job has freed should count, though it may lie in a pool for a moment.
absl::StatusOr<JobMemory::Created> Job::CreateOrMakeRoom(const v1::CreateBuffers& request) {
  constexpr std::chrono::milliseconds kPause(20);
  auto created = memory_->Create(request);
  if (!absl::IsResourceExhausted(created.status())) return created;
  Reclaim();
  const double limit = SteadySeconds() + 2 * link::kSecondsInPool;
  for (double last_seen = -HUGE_VAL;; std::this_thread::sleep_for(kPause)) {
    // It goes on after the last has gone, since its release is a message that may be on its way.
    if (ticket_->HasOtherJobAPool()) last_seen = SteadySeconds();
    const bool may_come = SteadySeconds() < last_seen + link::kSecondsInPool;
    created = memory_->Create(request);
    if (!absl::IsResourceExhausted(created.status()) || !may_come || SteadySeconds() > limit)
      return created;
  }
}

absl::Status Job::CreateBuffers(const v1::CreateBuffers& request, v1::Response& response) {
  auto created = CreateOrMakeRoom(request);
  HETD_RETURN_IF_ERROR(created.status());
  *response.mutable_buffers() = created->buffers.buffers();
  return Announce(*std::move(created));
}

absl::Status Job::OpenName(const v1::OpenName& request, v1::Response& response) {
  HETD_ASSIGN_OR_RETURN(NameTable::Opened opened,
                        names_.Open(account_->user().user(), request.name()));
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

// The executor releases what is freed and not in use before it answers.
void Job::Reclaim() {
  std::unique_lock lock(mutex_);
  internal::ToExecutor message;
  message.set_reclaim(++reclaims_asked_);
  lock.unlock();
  Send(message);
  lock.lock();
  changed_.wait(lock, [this] { return reclaims_done_ == reclaims_asked_ || !cause_.ok(); });
}

void Job::NoteSubmission() {
  ++submissions_;
  ticket_->NoteSubmission();
  if (monitor_ != nullptr) monitor_->Wake();
}

void Job::PrepareForOwnCode(const v1::Load& request) {
  has_own_code_ = true;
  RelayOutput();
  if (monitor_ == nullptr) return;
  monitor_->Wake();
  // A library is loaded from a file in memory, to which the limit applies too.
  executor_->process()->LimitFileSize(
      std::max<int64_t>({RoomForTemporaryFile(*account_, executor_->temporary_folder()),
                         std::ssize(request.library()), 1 << 20}));
}

// Until a job has code of its own, what its executor prints goes to the daemon's log.
void Job::RelayOutput() {
  if (const std::lock_guard lock(mutex_); relay_ != nullptr) return;
  std::array<Descriptor, 2> writers;
  auto relay =
      OutputRelay::Start([this](v1::Output output) { sequencer_.Print(std::move(output)); },
                         [this](double seconds) { ticket_->Bill(seconds); },
                         ticket_->tenant().lease().output_reads, writers);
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

// An executor knows nothing of the other jobs, so it cannot tell whether they are the cause.
void Job::NoteExecutorsRefusal(const v1::Response& response) {
  const v1::Error& error = ErrorOf(response);
  if (error.code() != static_cast<int>(absl::StatusCode::kResourceExhausted)) return;
  const absl::Status refusal = Shortened(error);
  const std::filesystem::path disk = executor_->temporary_folder().parent_path();
  constexpr int64_t kRoomToCompile = 1 << 20;
  if (has_own_code_ && limits::DiskSupply(disk).free < kRoomToCompile) {
    account_->NoteNeeds({.temporary_bytes = kRoomToCompile});
  } else if (ticket_->IsLimitedByOtherJobs()) {
    account_->NoteNeeds({.must_run_alone = true});
  } else {
    account_->NoteRefusal(limits::TooMuchError(refusal.message()));
    return;
  }
  account_->NoteRefusal(refusal);
}

void Job::ServeExecutor() {
  absl::Status failure;
  limits::Pacer::Worker worker(pacer(), IsContended());
  for (internal::FromExecutor message; (failure = executor_->Read(message)).ok();
       worker.Rest(IsContended())) {
    ticket_->Review();
    if (message.has_response()) {
      TakeResponse(std::move(*message.mutable_response()));
    } else if (message.has_lane_is_busy()) {
      NoteSubmission();
      ++ticket_->tenant().lease().lane_grants;
      Futex::Wake(ticket_->tenant().lease().lane_grants);
    } else if (message.has_reclaimed()) {
      const std::lock_guard lock(mutex_);
      reclaims_done_ = message.reclaimed();
      changed_.notify_all();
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
  account_->AddCpuSeconds(ticket_->tenant().used.cpu);
  membership_ = nullptr;
  End(CauseOfDeath(failure));
  remote_views_.CloseAll();
  memory_->Close();
  publisher_.Close();
  permit_ = nullptr;
  descriptors_ = nullptr;
  lane_.Close(account_->user());
  FlushOutput();
  sequencer_.Answer(wire::Answer(closing_request_.load(), absl::OkStatus()));
  sequencer_.Close(cause());
  finished_.store(true);
  on_finished_();
}

void Job::TakeResponse(v1::Response response) {
  if (publisher_.Take(response)) return;
  remote_views_.NoteAnswer(response);
  NoteExecutorsRefusal(response);
  FlushOutput();
  if (lane_.exists() && lane::IsSequence(response.sequence())) {
    NoteOutcome(response);
    sequencer_.Relay(response);
  } else {
    Answer(std::move(response));
  }
}

absl::Status Job::CauseOfDeath(const absl::Status& read_failure) {
  const Child::Ending ending = executor_->Reap();
  HETD_RETURN_IF_ERROR(cause());
  HETD_RETURN_IF_ERROR(LimitMetBy(ending, *account_, executor_->temporary_folder()));
  const std::string how = absl::IsDataLoss(read_failure)
                              ? absl::StrCat("was stopped: ", read_failure.message())
                              : ending.how;
  return absl::AbortedError(absl::StrCat("the job's executor ", how, ticket_->tenant().Running()));
}

void Job::End(const absl::Status& cause) {
  {
    const std::lock_guard lock(mutex_);
    if (cause_.ok()) account_->NoteRefusal(cause_ = cause);
  }
  changed_.notify_all();
  executor_->Kill();
}

absl::Status Job::cause() const {
  const std::lock_guard lock(mutex_);
  return cause_;
}

}  // namespace hetd::daemon
