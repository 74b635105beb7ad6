#include "server/daemon/server.h"

#include <malloc.h>
#include <poll.h>
#include <sys/signalfd.h>
#include <sys/syscall.h>

#include <algorithm>
#include <cerrno>
#include <cmath>
#include <csignal>
#include <cstdlib>
#include <limits>
#include <memory>
#include <utility>
#include <vector>

#include "base/clock.h"
#include "base/status_macros.h"
#include "base/unix_socket.h"
#include "server/daemon/node/node.h"
#include "server/daemon/rpc/acceptor.h"
#include "server/daemon/system/log.h"

namespace hetd::daemon {
namespace {

constexpr double kNever = std::numeric_limits<double>::infinity();
// A drain ends when no job is left, when none has run anything for a while, or at its limit.
constexpr double kDrainLimit = 30;
constexpr double kDrainQuiet = 1;
constexpr double kDrainCheck = 0.02;
// A sweep looks at every job, so a burst of changes shares one.
constexpr double kRestPerSweep = 10;
constexpr double kQuietBeforeTrim = 0.1;

void TellSystemd(absl::string_view state) {
  const char* const variable = std::getenv("NOTIFY_SOCKET");
  if (variable == nullptr) return;
  std::string path = variable;
  if (path.starts_with('@')) path[0] = '\0';
  if (const auto manager = ConnectToUnixSocket(path, SOCK_DGRAM); manager.ok())
    SendSome(manager->get(), state).IgnoreError();
}

class Server {
 public:
  // `leader` is a pidfd, or is not valid.
  Server(Node& node, Acceptor& acceptor, Descriptor signals, Descriptor leader)
      : node_(node),
        acceptor_(acceptor),
        signals_(std::move(signals)),
        leader_(std::move(leader)) {}

  void Run(double idle_exit) {
    while (stop_signals_ == 0) {
      const bool may_exit = idle_exit > 0 && !node_.HasJobs() && node_.names().empty();
      if (may_exit && SteadySeconds() >= last_activity_ + idle_exit) break;
      Step(may_exit ? last_activity_ + idle_exit : kNever);
    }
    Drain();
  }

 private:
  // Waits for something to happen, until `deadline` at the latest, and sees to it.
  void Step(double deadline) {
    enum : size_t { kSignals, kLeader, kChanges, kCallSocket };
    std::vector<pollfd> watched = {
        {signals_.get(), POLLIN}, {leader_.get(), POLLIN}, {node_.changes(), POLLIN}};
    const double due = std::min({deadline, next_sweep_, trim_at_, acceptor_.Watch(watched)});
    const double wait = std::ceil(1e3 * std::clamp(due - SteadySeconds(), 0.0, 3600.0));
    if (poll(watched.data(), watched.size(), static_cast<int>(wait)) > 0) {
      last_activity_ = SteadySeconds();
      trim_at_ = last_activity_ + kQuietBeforeTrim;
    }

    if (watched[kSignals].revents != 0) TakeSignal();
    if (watched[kLeader].revents != 0) {
      Log(Severity::kInfo, "the process that the daemon belongs to has ended");
      leader_ = {};
      stop_signals_ = 2;
    }
    if (watched[kChanges].revents != 0) {
      node_.TakeChanges();
      next_sweep_ = std::min(next_sweep_, rested_at_);
    }
    acceptor_.Serve(absl::MakeSpan(watched).subspan(kCallSocket));
    if (const double start = SteadySeconds(); start >= next_sweep_) {
      next_sweep_ = node_.Sweep();
      rested_at_ = SteadySeconds() + std::min(kRestPerSweep * (SteadySeconds() - start), 0.01);
    }
    if (SteadySeconds() >= trim_at_) {
      trim_at_ = kNever;
      // The heap would otherwise stay as large as it has ever been.
      if (!node_.HasJobs()) malloc_trim(0);
    }
  }

  void TakeSignal() {
    signalfd_siginfo signal{};
    if (read(signals_.get(), &signal, sizeof(signal)) <= 0) return;
    if (signal.ssi_signo == SIGHUP) {
      node_.Reload();
    } else {
      ++stop_signals_;
    }
  }

  // Jobs go on while they have work, and all calls but those for new jobs are served. A second
  // signal cuts that short.
  void Drain() {
    Log(Severity::kInfo, "draining");
    TellSystemd("STOPPING=1");
    Runner* const runner = node_.runner();
    if (runner != nullptr) runner->Drain();
    node_.RefuseNewJobs();
    acceptor_.ReportDraining();

    const double limit = SteadySeconds() + kDrainLimit;
    for (double quiet = SteadySeconds() + kDrainQuiet;
         (node_.HasJobs() || (runner != nullptr && runner->HasAttempts())) && stop_signals_ < 2 &&
         SteadySeconds() < std::min(limit, quiet);) {
      Step(SteadySeconds() + kDrainCheck);
      if (node_.IsBusy() || (runner != nullptr && runner->IsAnySuspending()))
        quiet = SteadySeconds() + kDrainQuiet;
    }
    acceptor_.Close();
    if (runner != nullptr) runner->Stop();
    node_.EndAllJobs(absl::UnavailableError("the daemon has shut down"));
    // Clients hear of that, unless they have stopped reading.
    for (const double last = SteadySeconds() + kDrainQuiet;
         node_.HasJobs() && SteadySeconds() < last;)
      Step(last);
  }

  Node& node_;
  Acceptor& acceptor_;
  const Descriptor signals_;
  Descriptor leader_;
  double last_activity_ = SteadySeconds();
  double next_sweep_ = kNever, rested_at_ = 0, trim_at_ = kNever;
  int stop_signals_ = 0;
};

absl::StatusOr<Descriptor> CatchSignals() {
  std::signal(SIGPIPE, SIG_IGN);  // For a log whose reader has gone.
  std::signal(SIGCHLD, SIG_DFL);  // Were it ignored, executors' ends could not be waited for.
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGTERM);
  sigaddset(&signals, SIGINT);
  sigaddset(&signals, SIGHUP);
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  Descriptor reader(signalfd(-1, &signals, SFD_CLOEXEC));
  if (!reader.valid()) return absl::ErrnoToStatus(errno, "signalfd");
  return reader;
}

absl::StatusOr<Descriptor> WatchLeader(pid_t process) {
  if (process == 0) return Descriptor();
  Descriptor watched(static_cast<int>(syscall(SYS_pidfd_open, process, 0)));
  if (watched.valid()) return watched;
  if (errno == ESRCH) return absl::NotFoundError("--exit-with names no process");
  Log(Severity::kWarning, "--exit-with needs Linux 5.3, and is ignored");
  return watched;
}

}  // namespace

absl::Status Serve(const Config& config, const std::function<void()>& on_ready) {
  StartLog();
  HETD_ASSIGN_OR_RETURN(Descriptor signals, CatchSignals());
  HETD_ASSIGN_OR_RETURN(Descriptor leader, WatchLeader(config.exit_with));
  HETD_ASSIGN_OR_RETURN(const std::unique_ptr<Node> node, Node::Create(config));
  HETD_ASSIGN_OR_RETURN(const std::unique_ptr<Acceptor> acceptor, Acceptor::Open(*node));
  Log(Severity::kInfo, "serving", {{"socket", config.socket_path}});
  on_ready();
  TellSystemd("READY=1");
  if (node->runner() != nullptr) node->runner()->Start();
  Server(*node, *acceptor, std::move(signals), std::move(leader)).Run(config.idle_exit_seconds);
  return absl::OkStatus();
}

}  // namespace hetd::daemon
