#include "server/daemon/server.h"

#include <malloc.h>
#include <poll.h>
#include <sys/resource.h>
#include <sys/signalfd.h>

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <thread>
#include <utility>
#include <vector>

#include "base/status_macros.h"
#include "base/unix_socket.h"
#include "server/daemon/descriptor_desk.h"
#include "server/daemon/grpc_server.h"
#include "server/daemon/listener.h"
#include "server/daemon/log.h"
#include "server/daemon/metrics.h"
#include "server/daemon/node.h"
#include "server/daemon/runner.h"

namespace hetd::daemon {
namespace {

using Clock = Node::Clock;
using std::chrono::milliseconds;
using std::chrono::seconds;

// A drain ends when no job is left, when none has run anything for a while, or at its limit.
constexpr seconds kDrainLimit(30);
constexpr seconds kDrainQuiet(1);
constexpr milliseconds kDrainCheck(20);

Descriptor Accept(int listener) {
  Descriptor connection(accept4(listener, nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK));
  if (!connection.valid() && (errno == EMFILE || errno == ENFILE)) {
    Log(Severity::kWarning, "out of file descriptors: a connection has to wait");
    std::this_thread::sleep_for(milliseconds(100));  // It stays readable.
  }
  return connection;
}

void TellSystemd(absl::string_view state) {
  const char* const path = std::getenv("NOTIFY_SOCKET");
  if (path == nullptr) return;
  if (const auto manager = ConnectToUnixSocket(path, SOCK_DGRAM); manager.ok())
    SendSome(manager->get(), state).IgnoreError();
}

class Server {
 public:
  // `remote` may be null.
  Server(Node* node, std::unique_ptr<Listener> listener, std::unique_ptr<GrpcServer> remote,
         Descriptor signals, const std::filesystem::path& programs)
      : node_(node),
        listener_(std::move(listener)),
        signals_(std::move(signals)),
        desk_(*node_),
        remote_(std::move(remote)) {
    if (!node_->store().ok()) return;
    runner_.emplace(**node_->store(), node_->accounts(), programs, [this](StagedClient client) {
      const std::lock_guard lock(staged_mutex_);
      staged_.push_back(std::move(client));
      node_->NoteChange();
    });
  }

  void Run(seconds idle_exit) {
    while (stop_signals_ == 0) {
      const bool may_exit = idle_exit.count() > 0 && !node_->HasJobs() && node_->names().empty();
      if (may_exit && Clock::now() >= last_activity_ + idle_exit) break;
      Step(may_exit ? last_activity_ + idle_exit : Clock::time_point::max());
    }
    Drain();
  }

 private:
  // Waits for something to happen, until `deadline` at the latest, and sees to it.
  void Step(Clock::time_point deadline) {
    enum : size_t { kSignals, kChanges, kCalls, kDescriptors, kDesk };
    std::vector<pollfd> watched = {{signals_.get(), POLLIN},
                                   {node_->changes(), POLLIN},
                                   {listener_ ? listener_->calls() : -1, POLLIN},
                                   {listener_ ? listener_->descriptors() : -1, POLLIN}};
    desk_.Watch(watched);
    const auto wait = std::chrono::ceil<milliseconds>(std::clamp<Clock::duration>(
        std::min(deadline, next_sweep_) - Clock::now(), {}, seconds(3600)));
    if (poll(watched.data(), watched.size(), static_cast<int>(wait.count())) > 0) {
      last_activity_ = Clock::now();
    }

    desk_.Serve(absl::MakeSpan(watched).subspan(kDesk));
    if (watched[kCalls].revents != 0) Adopt(Accept(listener_->calls()));
    if (watched[kDescriptors].revents != 0) desk_.Adopt(Accept(listener_->descriptors()));
    if (signalfd_siginfo signal{};
        watched[kSignals].revents != 0 && read(signals_.get(), &signal, sizeof(signal)) > 0) {
      if (signal.ssi_signo == SIGHUP) {
        node_->Reload();
      } else {
        ++stop_signals_;
      }
    }
    next_sweep_ = node_->Sweep();
    AdoptStaged();  // After the sweep, which takes the notice of them.
    // The heap would otherwise stay as large as it has ever been.
    if (!node_->HasJobs()) malloc_trim(0);
  }

  void Adopt(Descriptor connection) {
    if (const auto peer = PeerOf(connection.get()); peer.ok())
      Adopt(std::move(connection), peer->uid, "");
  }

  void AdoptStaged() {
    const std::lock_guard lock(staged_mutex_);
    for (StagedClient& client : std::exchange(staged_, {})) {
      desk_.Adopt(std::move(client.descriptors), client.user);
      Adopt(std::move(client.calls), client.user, client.job);
    }
  }

  void Adopt(Descriptor connection, uid_t user, const std::string& stored_job) {
    std::unique_ptr<UserServer>& server = servers_[user];
    if (server == nullptr) {
      auto started = UserServer::Start(*node_, user);
      if (!started.ok()) {
        Log(Severity::kError, "cannot serve a user",
            {{"uid", user}, {"error", started.status().message()}});
        servers_.erase(user);
        return;
      }
      server = *std::move(started);
    }
    server->Adopt(std::move(connection), stored_job);
  }

  // Jobs go on while they have work. A second signal cuts that short.
  void Drain() {
    Log(Severity::kInfo, "draining");
    TellSystemd("STOPPING=1");
    if (runner_) runner_->Drain();
    node_->RefuseNewJobs();
    listener_ = nullptr;
    for (const auto& [user, server] : servers_) server->ReportDraining();
    if (remote_ != nullptr) remote_->ReportDraining();

    const Clock::time_point limit = Clock::now() + kDrainLimit;
    for (Clock::time_point quiet = Clock::now() + kDrainQuiet;
         (node_->HasJobs() || (runner_ && runner_->HasRuns())) && stop_signals_ < 2 &&
         Clock::now() < std::min(limit, quiet);) {
      Step(Clock::now() + kDrainCheck);
      if (node_->IsBusy()) quiet = Clock::now() + kDrainQuiet;
    }
    node_->EndAllJobs(absl::UnavailableError("the daemon has shut down"));
    // Clients hear of that, unless they have stopped reading.
    for (const auto last = Clock::now() + kDrainQuiet; node_->HasJobs() && Clock::now() < last;) {
      Step(last);
    }
  }

  Node* const node_;
  std::unique_ptr<Listener> listener_;
  const Descriptor signals_;
  DescriptorDesk desk_;
  std::map<uid_t, std::unique_ptr<UserServer>> servers_;
  const std::unique_ptr<GrpcServer> remote_;
  std::mutex staged_mutex_;
  std::vector<StagedClient> staged_;
  std::optional<Runner> runner_;
  Clock::time_point last_activity_ = Clock::now();
  Clock::time_point next_sweep_ = Clock::time_point::max();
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

// Every large buffer takes a descriptor.
void RaiseDescriptorLimit() {
  if (rlimit limit{}; getrlimit(RLIMIT_NOFILE, &limit) == 0) {
    limit.rlim_cur = limit.rlim_max;
    setrlimit(RLIMIT_NOFILE, &limit);
  }
}

}  // namespace

absl::Status Serve(const Config& config, const std::function<void()>& on_ready) {
  StartLog();
  RaiseDescriptorLimit();
  HETD_ASSIGN_OR_RETURN(Descriptor signals, CatchSignals());
  HETD_ASSIGN_OR_RETURN(const std::unique_ptr<Node> node, Node::Create(config));
  std::shared_ptr<void> metrics;
  if (!config.metrics_address.empty()) {
    HETD_ASSIGN_OR_RETURN(metrics, ServeMetrics(config.metrics_address, *node));
  }
  std::unique_ptr<GrpcServer> remote;
  if (!config.listen_address.empty()) {
    HETD_ASSIGN_OR_RETURN(remote, GrpcServer::StartRemote(*node, config));
  }
  HETD_ASSIGN_OR_RETURN(std::unique_ptr<Listener> listener, Listener::Open(config.socket_path));
  Log(Severity::kInfo, "serving", {{"socket", config.socket_path}});
  on_ready();
  TellSystemd("READY=1");
  Server(node.get(), std::move(listener), std::move(remote), std::move(signals),
         std::filesystem::path(config.executor_path).parent_path())
      .Run(seconds(config.idle_exit_seconds));
  return absl::OkStatus();
}

}  // namespace hetd::daemon
