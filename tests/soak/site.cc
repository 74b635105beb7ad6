#include "tests/soak/site.h"

#include <sys/stat.h>
#include <unistd.h>

#include <cstdlib>
#include <filesystem>

#include "absl/strings/str_cat.h"
#include "base/status_macros.h"

namespace hetd::soak {
namespace {

// The user who makes mistakes has the default quotas, but for what would outlast a mistake.
constexpr char kQuotas[] = R"(
[users.default]
jobs = 2
job_memory = '16MiB'
names = 2
job_queued_tasks = 50

[users.60009]
jobs = 1024
job_memory = 'none'
names = 256
job_queued_tasks = 'none'
retention_seconds = 0
)";

// The daemon has 1 GiB of memory, 512 MiB of disk and 4,096 descriptors. Like a service and its
// users, it and each client have a session of their own, by which Linux divides the cores.
const std::vector<std::string> kLimited = {"setsid", "prlimit", "--nofile=4096"};
const std::vector<std::string> kOnSmallDisk = {
    "unshare", "--mount", "sh", "-c",
    R"(mount -t tmpfs -o size=512m none "$0" && "$1"-admin init --state "$0" --user 1 -o "$0/t" >&2 && exec "$@")"};

int PortIn(const std::string& log, const std::string& message) {
  return static_cast<int>(std::strtol(&log[log.find("port=", log.find(message)) + 5], nullptr, 10));
}

}  // namespace

absl::StatusOr<std::unique_ptr<Site>> Site::Start() {
  auto site = std::make_unique<Site>();
  const std::string config = site->folder_ / "config", state = site->folder_ / "state";
  test::WriteFile(config, kQuotas);
  mkdir(state.c_str(), S_IRWXU);
  std::vector<std::string> launcher = kLimited;
  std::vector<std::string> flags = {"--devices",      "cpu", "--config", config,
                                    "--memory-limit", "1GiB"};
  const bool is_root = geteuid() == 0;
  if (is_root) {
    launcher.insert(launcher.end(), kOnSmallDisk.begin(), kOnSmallDisk.end());
    launcher.push_back(state);
    flags.insert(flags.end(), {"--listen", "127.0.0.1:0", "--metrics", "127.0.0.1:0"});
  }
  HETD_ASSIGN_OR_RETURN(site->daemon_, test::Daemon::StartAt(state, launcher, flags));
  chmod(std::filesystem::path(site->daemon_->socket_path()).parent_path().c_str(), 0755);
  if (!is_root) return site;

  const absl::Duration hold = absl::Seconds(2);
  const std::string log = site->daemon_->log();
  site->mistakes_ = {{"hold_memory", 2000, hold},
                     {"keep_mapped", 900, hold},
                     {"leak", 2000, hold},
                     {"leak_shared", 2000, hold},
                     {"leak_in_child", 2000, hold},
                     {"hold_descriptors", 4000, hold},
                     {"connect", 7000, hold},
                     {"knock", 2000, hold, PortIn(log, "listening")},
                     {"knock", 2000, hold, PortIn(log, "serving metrics")},
                     {"processes", 1000, hold},
                     {"threads", 4000, hold},
                     {"dump", 1000, hold},
                     {"dump_in_parts", 1000, hold},
                     {"litter", 50'000, hold},
                     {"fill_cache", 1000, hold},
                     {"upload", 1000, hold},
                     {"queue", 3000, hold},
                     {"flood", 60'000, hold},
                     {"floods", 10'000, hold},
                     {"print", 0, hold},
                     {"spin", 0, hold}};
  return site;
}

absl::StatusOr<std::unique_ptr<test::Process>> Site::Begin(const Mistake& mistake) const {
  return Spawn(kMistakenUser, {"--mistake", mistake.name, "--amount", absl::StrCat(mistake.amount),
                               "--seconds", absl::StrCat(absl::ToDoubleSeconds(mistake.hold)),
                               "--port", absl::StrCat(mistake.port)});
}

absl::StatusOr<std::unique_ptr<test::Process>> Site::Spawn(uid_t user,
                                                           std::vector<std::string> flags,
                                                           int input) const {
  flags.insert(flags.begin(),
               {"setsid", test::ProgramPath("hetd-soak"), "--client-of", daemon_->address(),
                "--user", absl::StrCat(geteuid() == 0 ? user : 0)});
  // LeakSanitizer cannot trace a process that has changed its user.
  return test::Process::Spawn(flags, {{"LSAN_OPTIONS", "detect_leaks=0"}}, /*error_fd=*/-1, input);
}

}  // namespace hetd::soak
