#include "server/daemon/stored/attempt.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>
#include <limits>

#include "absl/strings/str_cat.h"
#include "base/byte_count.h"
#include "base/files.h"
#include "base/status_macros.h"
#include "base/unix_socket.h"
#include "proto/stored_jobs.h"
#include "proto/wire.h"

namespace hetd::daemon {
namespace {

constexpr int kWatchMilliseconds = 50;
// For a cancelled command to write its last checkpoint. The one before stays in any case.
constexpr double kCancelSeconds = 10;
constexpr size_t kMaxReportBytes = 1 << 20;
constexpr size_t kMaxLogBytes = 64 << 10;
// The five sockets, with their other ends for a moment, and the tether.
constexpr int64_t kDescriptors = 10;

struct Pair {
  static absl::StatusOr<Pair> Of(int type) {
    std::array<int, 2> ends{};
    if (socketpair(AF_UNIX, type | SOCK_CLOEXEC, 0, ends.data()) != 0)
      return absl::ErrnoToStatus(errno, "cannot make a socket");
    fcntl(ends[0], F_SETFL, O_NONBLOCK);
    return Pair{Descriptor(ends[0]), Descriptor(ends[1])};
  }

  Descriptor ours, theirs;
};

// Appends what has come, and keeps the last `most` bytes. False at the end of the stream.
bool Drain(const Descriptor& socket, std::string& text, size_t most) {
  std::array<char, 64 << 10> block;
  const absl::StatusOr<size_t> size = ReceiveSome(socket.get(), absl::MakeSpan(block));
  text.append(block.data(), size.value_or(0));
  text.erase(0, text.size() - std::min(text.size(), most));
  return size.ok();
}

}  // namespace

// The members go in the reverse of this order, so the process is unwatched before it is reaped.
struct Attempt::Command {
  Budget::Charge descriptors;
  Descriptor control, out, err;
  std::unique_ptr<Child> process;
  std::unique_ptr<Arbiter::Ticket> ticket;
  JobWatch::Membership membership;

  std::string printed, log;
  store::Store::Room room{};
  int64_t written = 0, max_written = 0;
};

absl::Status Attempt::Start(Command& command) {
  const v1::StoredJob& job = record_.job();
  HETD_ASSIGN_OR_RETURN(command.descriptors, account_->TakeDescriptors(kDescriptors));
  HETD_RETURN_IF_ERROR(host_.store.Stage(record_.user(), job));
  HETD_ASSIGN_OR_RETURN(command.written, outputs_.Measure());
  account_->NoteOutputs(command.written);
  HETD_ASSIGN_OR_RETURN(command.room, host_.store.RoomFor(record_.user(), job, command.written));
  {
    // It has a tenant as an executor has, but no use for the pages.
    HETD_ASSIGN_OR_RETURN(Arbiter::Admitted admitted,
                          host_.arbiter.Admit(account_->user(), v1::JOB_CLASS_NORMAL));
    command.ticket = std::move(admitted.ticket);
  }

  // They become its descriptors 0 to 4.
  std::array<Pair, 5> pairs;
  std::vector<int> theirs;
  for (const int type : {SOCK_SEQPACKET, SOCK_STREAM, SOCK_STREAM, SOCK_STREAM, SOCK_SEQPACKET}) {
    HETD_ASSIGN_OR_RETURN(pairs.at(theirs.size()), Pair::Of(type));
    theirs.push_back(pairs.at(theirs.size()).theirs.get());
  }
  const auto programs = std::filesystem::path(host_.launcher.config().executor_path).parent_path();
  std::vector<std::string> arguments = {programs / "hetd-confine", programs / "het",
                                        wire::kStagedFlag};
  arguments.insert(arguments.end(), job.submission().arguments().begin(),
                   job.submission().arguments().end());
  HETD_ASSIGN_OR_RETURN(command.process, Child::Start(std::move(arguments), theirs,
                                                      host_.store.WorkFolderOf(job.id()),
                                                      host_.launcher.cgroup_tree()));
  Child& process = *command.process;
  process.LimitFileSize(command.room.now);
  const auto end = [this, &process](const absl::Status& cause) {
    End(cause);
    process.Signal(SIGKILL);
  };
  command.ticket->Attach(
      {.process = process.pid(),
       .stop = [&process](
                   bool is_stopped) { process.SetStopped(Child::Stopper::kArbiter, is_stopped); },
       .end = end,
       .max_cores = 1});
  command.membership = host_.monitor.Watch(account_, {.process = process, .end = end});
  command.control = std::move(pairs[STDIN_FILENO].ours);
  command.out = std::move(pairs[STDOUT_FILENO].ours);
  command.err = std::move(pairs[STDERR_FILENO].ours);
  host_.serve({{job.id(), account_},
               std::move(pairs[wire::kStagedCalls].ours),
               std::move(pairs[wire::kStagedDescriptors].ours)});
  return absl::OkStatus();
}

absl::Status Attempt::Follow(Command& command, const std::atomic<StopRequest>& stop_request) {
  constexpr double kRestPerWork = 20;
  // Both streams end only as the process does.
  std::array<pollfd, 3> watched = {
      {{command.out.get(), POLLIN}, {command.err.get(), POLLIN}, {command.control.get(), POLLIN}}};
  double billed = limits::ThreadCpuSeconds(), check_at = 0;
  double kill_at = std::numeric_limits<double>::infinity();
  while (watched[0].fd >= 0 || watched[1].fd >= 0) {
    poll(watched.data(), watched.size(), kWatchMilliseconds);
    if (!Drain(command.out, command.printed, kMaxReportBytes)) watched[0].fd = -1;
    if (!Drain(command.err, command.log, kMaxLogBytes)) watched[1].fd = -1;
    if ((watched[2].revents & POLLIN) != 0) TakeProgress(command.control);
    if ((watched[2].revents & POLLHUP) != 0) watched[2].fd = -1;

    const StopRequest requested = stop_request.load();
    const double now = SteadySeconds();
    if (requested == StopRequest::kCancel)
      kill_at = std::min(kill_at, now + (can_suspend_ ? kCancelSeconds : 0));
    if (requested == StopRequest::kKill || now >= kill_at)
      return absl::CancelledError("it was cut short");
    if (requested != StopRequest::kNone) shutdown(command.control.get(), SHUT_WR);
    if (now < check_at) continue;

    const double before = limits::ThreadCpuSeconds();
    HETD_RETURN_IF_ERROR(CheckOutputs(command));
    const double after = limits::ThreadCpuSeconds();
    check_at = now + std::max(1e-3 * kWatchMilliseconds, kRestPerWork * (after - before));
    command.ticket->Bill(after - std::exchange(billed, after));
    const double cpu_seconds = limits::CpuSeconds(command.process->pid());
    const std::lock_guard lock(mutex_);
    cpu_seconds_ = cpu_seconds;
  }
  return CheckOutputs(command);
}

absl::Status Attempt::CheckOutputs(Command& command) {
  HETD_ASSIGN_OR_RETURN(const int64_t written, outputs_.Measure());
  account_->NoteOutputs(written);
  command.max_written = std::max(command.max_written, written);
  if (written <= std::exchange(command.written, written)) return absl::OkStatus();
  // Other jobs take from the same room. While the store is out of service, the last figure stands.
  command.room = host_.store.RoomFor(record_.user(), record_.job(), written).value_or(command.room);
  if (written <= command.room.now) return absl::OkStatus();
  return DiskFullError(absl::StrCat("the job has written ", ByteCount(written)));
}

void Attempt::TakeProgress(const Descriptor& control) {
  std::array<char, 512> packet{};
  const size_t size = ReceiveSome(control.get(), absl::MakeSpan(packet)).value_or(0);
  v1::StagedProgress progress;
  if (size == 0 || !progress.ParseFromArray(packet.data(), static_cast<int>(size))) return;
  if (progress.can_suspend()) can_suspend_ = true;
  const std::lock_guard lock(mutex_);
  if (!progress.note().empty()) progress_ = std::move(progress);
}

void Attempt::End(const absl::Status& cause) {
  const std::lock_guard lock(mutex_);
  end_.Update(cause);
}

Attempt::Result Attempt::Run(const std::atomic<StopRequest>& stop_request) {
  Command command;
  absl::Status cause = Start(command);
  if (cause.ok()) cause = Follow(command, stop_request);
  command.membership = nullptr;
  if (command.ticket != nullptr) {
    command.ticket->Leave();
    account_->AddCpuSeconds(command.ticket->tenant().used.cpu);
  }
  if (const std::lock_guard lock(mutex_); !end_.ok()) cause = end_;
  const Child::Ending ending = command.process ? command.process->Reap() : Child::Ending();
  if (cause.ok() && ending.limit != Child::Ending::Limit::kFileSize)
    cause = LimitMetBy(ending, *account_, {});

  // It has read the user's files, so no more is taken from it than a client could make up.
  Result result;
  v1::StagedOutcome said;
  absl::Status error = cause;
  if (cause.ok() && ending.is_success && !command.printed.empty() &&
      said.ParseFromString(command.printed)) {
    error = wire::ToStatus(said.error());
    result.outcome.set_report(said.report());
    result.outcome.set_text(said.text());
    if (absl::IsResourceExhausted(error) || absl::IsUnavailable(error))
      cause = account_->last_refusal();
  } else if (cause.ok()) {
    error = absl::AbortedError("the job's command " + ending.how);
  }
  if (command.process != nullptr && (said.lacks_disk() || IsDiskFull(cause))) {
    result.disk_room = command.room;
    result.disk_room->now = std::max(
        command.max_written, said.met_file_limit() ? command.process->file_size_limit() : 0);
    if (said.lacks_disk() && !said.met_file_limit()) result.disk_room->is_by_quota = false;
    error = absl::ResourceExhaustedError(
        absl::StrCat(error.message(), "; its outputs do not fit in what is left of ",
                     result.disk_room->is_by_quota ? "the user's limit disk" : "the node's disk"));
  }
  result.cause = cause;
  result.outcome.set_id(record_.job().id());
  result.outcome.set_log(command.log);
  result.outcome.set_state(error.ok() ? "done" : "failed");
  if (!error.ok()) *result.outcome.mutable_error() = wire::ToError(error);
  return result;
}

void Attempt::Describe(v1::JobStatus& status) const {
  account_->Describe(status);
  const std::lock_guard lock(mutex_);
  status.set_cpu_seconds(status.cpu_seconds() + cpu_seconds_);
  status.set_progress(progress_.fraction() > 0 ? std::min(progress_.fraction(), 1.0) : 0);
  status.set_progress_note(progress_.note());
}

}  // namespace hetd::daemon
