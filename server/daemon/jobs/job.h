// One client's job: its executor, its memory, its lease and its requests.
#pragma once

#include <sys/types.h>

#include <atomic>
#include <condition_variable>
#include <functional>
#include <memory>
#include <mutex>
#include <string>
#include <thread>

#include "absl/status/statusor.h"
#include "server/daemon/arbiter/arbiter.h"
#include "server/daemon/jobs/job_memory.h"
#include "server/daemon/jobs/lane_memory.h"
#include "server/daemon/jobs/publisher.h"
#include "server/daemon/jobs/remote_views.h"
#include "server/daemon/jobs/request_sequencer.h"
#include "server/daemon/processes/executor_link.h"
#include "server/daemon/processes/monitor.h"
#include "server/daemon/processes/output_relay.h"

namespace hetd::daemon {

// Thread-safe. It has a thread that reads from the executor, and that winds the job up when the
// executor has gone, for whatever reason.
class Job {
 public:
  struct Parts {
    std::unique_ptr<ExecutorLink> executor;
    Arbiter::Admitted admitted;
    std::shared_ptr<JobAccount> account;
    Account::JobPermit permit;
    std::atomic<uint64_t>& last_buffer_id;
    NameTable& names;
    absl::Status may_load;              // Whether it may bring code of its own.
    std::function<void()> on_finished;  // Called from the job's thread, as its last act.
    PageSupplier* pages = nullptr;
    Monitor* monitor = nullptr;
    Budget::Charge descriptors{};  // For its executor and the relay of its output.
    uint64_t accelerators = 0;     // The node's, as a set of devices.
    Descriptor lane{};             // From LaneMemory::Create, or none.
  };

  explicit Job(Parts parts);
  Job(const Job&) = delete;
  Job& operator=(const Job&) = delete;
  ~Job();

  pid_t executor_pid() const { return executor_->pid(); }

  // Fills in all that the job itself knows.
  void Describe(v1::JobStatus& status) const;
  // The devices that its executor says it has lost.
  uint64_t lost_devices() const { return ticket_->tenant().demand().lost_devices.load(); }
  // While the node is contended, the threads that carry its requests keep to its user's pace.
  limits::Pacer& pacer() const { return account_->user().pacer(); }
  bool IsContended() const { return ticket_->tenant().lease().is_contended.load(); }

  // See RequestSequencer::Enter.
  absl::Status Handle(v1::Request request, const std::shared_ptr<Recipient>& recipient);
  void Subscribe(const std::shared_ptr<Recipient>& recipient) { sequencer_.Subscribe(recipient); }

  absl::StatusOr<Descriptor> Segment(uint64_t id);
  absl::StatusOr<Descriptor> Lane() { return lane_.Duplicate(); }
  // See RemoteViews::With.
  absl::Status WithView(uint64_t view, bool writes,
                        absl::FunctionRef<absl::Status(wire::Chunks&)> use);

  // Does not block. The first cause, which must be an error, is the one that clients are given.
  void End(const absl::Status& cause);
  // Breaks the streams whose clients do not read, since the job cannot finish behind their writes.
  void DropDeafClients() { sequencer_.AbortWrites(); }
  // OK until the job is ending.
  absl::Status cause() const;
  // It holds no process and no memory, and its clients have been told.
  bool finished() const { return finished_.load(); }

 private:
  absl::Status Admit(const v1::Request& request);
  void AwaitRoom(const v1::Request& request, Recipient& recipient);
  void Answer(v1::Response response);
  void NoteOutcome(const v1::Response& response);
  void Refuse(uint64_t sequence, const absl::Status& refusal);
  void Execute(v1::Request& request);
  absl::StatusOr<JobMemory::Created> CreateOrMakeRoom(const v1::CreateBuffers& request);
  absl::Status CreateBuffers(const v1::CreateBuffers& request, v1::Response& response);
  absl::Status OpenName(const v1::OpenName& request, v1::Response& response);
  absl::Status Announce(JobMemory::Created created);
  void Send(const internal::ToExecutor& message, int passed = ExecutorLink::kNoDescriptor) {
    executor_->Send(message, passed);
  }
  void Reclaim();
  void NoteSubmission();
  void PrepareForOwnCode(const v1::Load& request);
  void RelayOutput();
  void FlushOutput();
  void NoteExecutorsRefusal(const v1::Response& response);
  void ServeExecutor();
  void TakeResponse(v1::Response response);
  absl::Status CauseOfDeath(const absl::Status& read_failure);
  JobWatch::Membership JoinWatch(uint64_t accelerators);

  const std::unique_ptr<ExecutorLink> executor_;
  const std::unique_ptr<Arbiter::Ticket> ticket_;
  const std::shared_ptr<JobAccount> account_;
  // Both until it has ended.
  Account::JobPermit permit_;
  Budget::Charge descriptors_;
  Monitor* const monitor_;
  const std::unique_ptr<JobMemory> memory_;
  LaneMemory lane_;
  RemoteViews remote_views_{*memory_};
  NameTable& names_;
  Publisher publisher_;
  const absl::Status may_load_;
  const std::function<void()> on_finished_;
  RequestSequencer sequencer_;
  uint64_t fenced_requests_ = 0;  // For the request whose turn it is.

  mutable std::mutex mutex_;
  std::condition_variable changed_;
  absl::Status cause_;
  bool was_closed_ = false;             // By its client, before anything else ended it.
  absl::Status outcome_;                // Of its last run, or as its client has given it.
  std::string last_refusal_;            // For a limit.
  std::unique_ptr<OutputRelay> relay_;  // From the first Load on.
  uint64_t reclaims_asked_ = 0, reclaims_done_ = 0;
  std::atomic<uint64_t> closing_request_ = 0;  // Its sequence number.
  std::atomic<uint64_t> submissions_ = 0;
  std::atomic<bool> has_own_code_ = false;
  std::atomic<bool> finished_ = false;
  JobWatch::Membership membership_;
  std::thread reader_;
};

}  // namespace hetd::daemon
