#include "tests/soak/soak.h"

#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <filesystem>
#include <iostream>
#include <map>
#include <random>
#include <set>
#include <sstream>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/time/clock.h"
#include "base/status_macros.h"
#include "hetd/hetd.h"
#include "tests/soak/site.h"

namespace hetd::soak {
namespace {

namespace fs = std::filesystem;

constexpr int kUsers = 3;
constexpr int kJobsEach = 25;
// The daemon remembers the last 256 jobs that ended.
constexpr int kMaxWarmUp = 1000;
constexpr absl::Duration kPatience = absl::Minutes(2);
// Where the allocator's free lists happen to stand.
constexpr double kMemorySlack = 1.1;

#ifdef __SANITIZE_ADDRESS__
// Freed memory is kept in quarantine. LeakSanitizer speaks through the daemon's exit status.
constexpr bool kIsSanitized = true;
#else
constexpr bool kIsSanitized = false;
#endif

struct Footprint {
  double mebibytes;
  int64_t descriptors;
};

class Driver {
 public:
  Driver(Site& site, int clients, uint64_t seed)
      : site_(site), daemon_(site.daemon()), clients_(clients), random_(seed) {}

  absl::Status Run(int jobs) {
    const int goal = events_["begun"] + jobs;
    for (absl::Time progress = absl::Now(); absl::Now() < progress + kPatience;) {
      for (size_t i = 0; i < clients_.size(); ++i) {
        Client& client = clients_[i];
        if (client.process != nullptr && client.process->WaitFor(absl::ZeroDuration())) {
          HETD_RETURN_IF_ERROR(Collect(std::exchange(client, {})));
          progress = absl::Now();
        }
        if (client.process == nullptr)
          HETD_RETURN_IF_ERROR(Start(i, goal - events_["begun"] - Promised()));
      }
      if (mistaken_ != nullptr && mistaken_->WaitFor(absl::ZeroDuration())) {
        mistaken_ = nullptr;
        progress = absl::Now();
      }
      // Each is made once at least, so that the warm-up has seen them all.
      const bool is_over = Promised() == 0 && mistakes_made_ >= site_.mistakes().size();
      if (is_over && mistaken_ == nullptr) return absl::OkStatus();
      if (!is_over) HETD_RETURN_IF_ERROR(KeepMistaking());
      absl::SleepFor(absl::Milliseconds(random_() % 200));
      HETD_RETURN_IF_ERROR(Harm());
    }
    return absl::DeadlineExceededError("no client has ended for two minutes");
  }

  // Once nothing is left of any job, and the spare executors have been replaced.
  absl::StatusOr<Footprint> Measure() const {
    for (const absl::Time limit = absl::Now() + kPatience; absl::Now() < limit;) {
      HETD_ASSIGN_OR_RETURN(const NodeStatus status, GetStatus("", options_));
      absl::SleepFor(absl::Seconds(2));
      if (status.devices[0].bytes_in_use > 0 || std::ranges::any_of(status.jobs, IsOpen)) continue;
      const fs::directory_iterator descriptors(absl::StrCat("/proc/", daemon_.pid(), "/fd"));
      return Footprint{test::ProcessBytes(daemon_.pid(), "status", "RssAnon:") / (1 << 20),
                       std::distance(descriptors, {})};
    }
    return absl::DeadlineExceededError("jobs or their memory have outlived their clients");
  }

  std::map<std::string, int> TakeEvents() { return std::exchange(events_, {}); }

 private:
  struct Client {
    std::unique_ptr<test::Process> process;
    int jobs = 0;
    bool is_killed = false;
  };

  static bool IsOpen(const JobStatus& job) {
    return job.state == "running" || job.state == "queued";
  }

  absl::Status KeepMistaking() {
    if (mistaken_ != nullptr || site_.mistakes().empty()) return absl::OkStatus();
    ++events_["mistakes"];
    HETD_ASSIGN_OR_RETURN(
        mistaken_, site_.Begin(site_.mistakes()[mistakes_made_++ % site_.mistakes().size()]));
    return absl::OkStatus();
  }

  int Promised() const {
    int jobs = 0;
    for (const Client& client : clients_) jobs += client.jobs;
    return jobs;
  }

  absl::Status Start(size_t number, int max_jobs) {
    if (max_jobs <= 0) return absl::OkStatus();
    Client& client = clients_[number];
    client.jobs = std::min(max_jobs, kJobsEach);
    HETD_ASSIGN_OR_RETURN(
        client.process, site_.Spawn(60'001 + number % kUsers, {"--jobs", absl::StrCat(client.jobs),
                                                               "--seed", absl::StrCat(random_())}));
    return absl::OkStatus();
  }

  absl::Status Collect(const Client& client) {
    if (const int code = client.process->Wait();
        code != 0 && !(client.is_killed && code == 128 + SIGKILL)) {
      return absl::InternalError(
          absl::StrCat("a client exited with ", code, ": ", client.process->err()));
    }
    std::istringstream lines(client.process->out());
    for (std::string event, id; lines >> event >> id;) {
      ++events_[event];
      // The last line of one that was killed may be cut short.
      if (event == "harmed" && id != "-" && !client.is_killed && !targets_.contains(id)) {
        return absl::InternalError(absl::StrCat("job ", id, " was harmed, and was no target"));
      }
    }
    return absl::OkStatus();
  }

  absl::Status Harm() {
    const uint64_t choice = random_() % 3;
    if (Client& client = clients_[random_() % clients_.size()];
        choice == 0 && client.process != nullptr) {
      client.is_killed = true;
      client.process->Signal(SIGKILL);
      ++events_["clients killed"];
      return absl::OkStatus();
    }
    HETD_ASSIGN_OR_RETURN(NodeStatus status, ListJobs({.only_live = true}, options_));
    std::erase_if(status.jobs, [](const JobStatus& job) {
      return !IsOpen(job) || job.user == absl::StrCat(kMistakenUser);
    });
    if (status.jobs.empty()) return absl::OkStatus();
    const JobStatus& job = status.jobs[random_() % status.jobs.size()];
    targets_.insert(job.id);
    if (choice == 1) {
      ++events_["jobs cancelled"];
      // A stored job may have been removed since.
      const absl::Status cancelled = CancelJob(job.id, options_).status();
      return absl::IsNotFound(cancelled) ? absl::OkStatus() : cancelled;
    }
    // While the job is still open after this, the descriptor is of its executor and no other
    // process.
    const Descriptor executor(static_cast<int>(syscall(SYS_pidfd_open, job.executor_pid, 0)));
    const absl::StatusOr<NodeStatus> later = GetStatus(job.id, options_);
    if (later.ok() && IsOpen(later->jobs[0]) && later->jobs[0].processes > 0 &&
        syscall(SYS_pidfd_send_signal, executor.get(), SIGKILL, nullptr, 0) == 0) {
      ++events_["executors killed"];
    }
    return absl::OkStatus();
  }

  const Site& site_;
  test::Daemon& daemon_;
  std::unique_ptr<test::Process> mistaken_;
  size_t mistakes_made_ = 0;
  const ConnectOptions options_{daemon_.address()};
  std::vector<Client> clients_;
  std::mt19937_64 random_;
  std::map<std::string, int> events_;
  std::set<std::string> targets_;
};

}  // namespace

absl::Status Soak(int jobs, int clients, uint64_t seed) {
  HETD_ASSIGN_OR_RETURN(const std::unique_ptr<Site> site, Site::Start());
  test::Daemon* const daemon = &site->daemon();
  if (site->mistakes().empty())
    std::cout << "No mistakes are made: only root can act as several users.\n";
  Driver driver(*site, clients, seed);
  const auto phase = [&](int count) -> absl::StatusOr<Footprint> {
    driver.TakeEvents();
    absl::Status status = driver.Run(count);
    if (status.ok()) return driver.Measure();
    const std::string log = daemon->log();
    std::cerr << log.substr(log.size() - std::min<size_t>(log.size(), 8000));
    return status;
  };
  HETD_ASSIGN_OR_RETURN(
      const Footprint before,
      phase(std::clamp(jobs / 2, clients * kJobsEach, std::max(kMaxWarmUp, clients * kJobsEach))));
  const absl::Time start = absl::Now();
  HETD_ASSIGN_OR_RETURN(const Footprint after, phase(jobs));

  for (const auto& [event, count] : driver.TakeEvents()) absl::PrintF("%-18s %d\n", event, count);
  absl::PrintF("%-18s %.0f\n%-18s %d, then %d\n%-18s %.1f, then %.1f\n", "seconds",
               absl::ToDoubleSeconds(absl::Now() - start), "descriptors", before.descriptors,
               after.descriptors, "private MiB", before.mebibytes, after.mebibytes);
  if (const int code = daemon->Stop();
      code != 0 || daemon->log().find("Sanitizer") != std::string::npos) {
    return absl::InternalError(
        absl::StrCat("the daemon exited with ", code, ", and logged:\n", daemon->log()));
  }
  if (after.descriptors > before.descriptors ||
      (!kIsSanitized && after.mebibytes > kMemorySlack * before.mebibytes)) {
    return absl::InternalError("the daemon has grown");
  }
  return absl::OkStatus();
}

}  // namespace hetd::soak
