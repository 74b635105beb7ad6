#include "server/daemon/node.h"

#include <sys/eventfd.h>
#include <sys/random.h>

#include <algorithm>
#include <cerrno>
#include <filesystem>
#include <utility>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "server/daemon/probe.h"
#include "spdlog/spdlog.h"

namespace hetd::daemon {
namespace {

constexpr uint32_t kDefaultExpirySeconds = 60;
constexpr uint32_t kLongestExpirySeconds = 24 * 60 * 60;
constexpr size_t kEndingsKept = 256;
constexpr size_t kLongestCause = 1000;

absl::Status Draining() { return absl::UnavailableError("the daemon is shutting down"); }

absl::StatusOr<std::string> UnguessableId() {
  std::string bytes(16, '\0');
  if (getrandom(bytes.data(), bytes.size(), 0) < 0) return absl::ErrnoToStatus(errno, "getrandom");
  return absl::BytesToHexString(bytes);
}

// Each user has a cache folder, so that nobody can plant compiled code for another.
absl::StatusOr<internal::Launch> LaunchFor(const Config& config, const std::string& cache_name) {
  namespace fs = std::filesystem;
  const fs::path cache = fs::path(config.cache_directory) / cache_name;
  std::error_code error;
  if (fs::create_directories(cache, error)) fs::permissions(cache, fs::perms::owner_all, error);
  if (error) {
    return absl::UnavailableError(
        absl::StrCat("cannot make ", cache.string(), ": ", error.message()));
  }
  internal::Launch launch;
  launch.mutable_backends()->Assign(config.backends.begin(), config.backends.end());
  launch.set_blas_library(config.blas_library);
  launch.set_cache_directory(cache);
  return launch;
}

int CoresOf(const v1::Inventory& inventory) {
  const auto host = std::ranges::find_if(inventory.devices(), &v1::Device::is_host);
  if (host == inventory.devices().end()) return 0;
  return static_cast<int>(std::min<uint32_t>(host->workers(), link::kMaxCores));
}

}  // namespace

absl::StatusOr<std::unique_ptr<Node>> Node::Create(const Config& config) {
  HETD_ASSIGN_OR_RETURN(internal::Launch launch, LaunchFor(config, "probe"));
  HETD_ASSIGN_OR_RETURN(const v1::Inventory inventory, ProbeDevices(config, std::move(launch)));
  if (inventory.devices().empty()) return absl::NotFoundError("there is no device to run on");

  Descriptor changes(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK));
  if (!changes.valid()) return absl::ErrnoToStatus(errno, "eventfd");
  return std::unique_ptr<Node>(new Node(config, inventory, std::move(changes)));
}

Node::Node(Config config, v1::Inventory inventory, Descriptor changes)
    : config_(std::move(config)),
      inventory_(std::move(inventory)),
      changes_(std::move(changes)),
      budget_(config_.memory_limit),
      arbiter_(CoresOf(inventory_)) {}

absl::StatusOr<v1::Inventory> Node::Diagnose() {
  const std::lock_guard lock(diagnosis_mutex_);
  HETD_ASSIGN_OR_RETURN(internal::Launch launch, LaunchFor(config_, "probe"));
  return DiagnoseDevices(config_, std::move(launch), inventory_);
}

void Node::NoteChange() const { eventfd_write(changes_.get(), 1); }

absl::StatusOr<v1::OpenJobResponse> Node::OpenJob(uid_t user, const v1::OpenJobRequest& request) {
  {
    const std::lock_guard lock(mutex_);
    if (refusing_) return Draining();
    ++starting_;
  }
  const absl::Cleanup started = [this] {
    const std::lock_guard lock(mutex_);
    --starting_;
    NoteChange();
  };
  HETD_ASSIGN_OR_RETURN(const std::string id, UnguessableId());
  HETD_ASSIGN_OR_RETURN(internal::Launch launch, LaunchFor(config_, absl::StrCat(user)));
  *launch.mutable_inventory() = inventory_;
  Job::Parts parts{.memory = std::make_unique<JobMemory>(budget_, last_buffer_id_),
                   .on_finished = [this] { NoteChange(); }};
  HETD_ASSIGN_OR_RETURN(parts.admitted, arbiter_.Admit());
  HETD_ASSIGN_OR_RETURN(parts.executor, ExecutorProcess::Start(config_.executor_path, launch));
  const auto job = std::make_shared<Job>(std::move(parts));

  v1::OpenJobResponse response;
  response.set_job(id);
  response.set_expiry_seconds(request.expiry_seconds() == 0
                                  ? kDefaultExpirySeconds
                                  : std::min(request.expiry_seconds(), kLongestExpirySeconds));
  *response.mutable_inventory() = inventory_;
  response.set_executor_pid(job->executor_pid());
  spdlog::info("executor {} started for uid {}", job->executor_pid(), user);

  const std::lock_guard lock(mutex_);
  if (refusing_) return Draining();
  jobs_.emplace(id, Entry{user, job, std::chrono::seconds(response.expiry_seconds())});
  return response;
}

absl::StatusOr<std::shared_ptr<Job>> Node::Use(uid_t user, const std::string& id) {
  const std::lock_guard lock(mutex_);
  if (const auto entry = jobs_.find(id); entry != jobs_.end() && entry->second.user == user) {
    ++entry->second.holders;
    const std::shared_ptr<Job>& job = entry->second.job;
    return std::shared_ptr<Job>(job.get(), [this, id, job](Job*) { LetGo(id); });
  }
  for (const Ended& ended : ended_) {
    if (ended.id == id && ended.user == user) return ended.cause;
  }
  return absl::NotFoundError("there is no such job");
}

void Node::LetGo(const std::string& id) {
  const std::lock_guard lock(mutex_);
  const auto entry = jobs_.find(id);
  if (entry == jobs_.end() || --entry->second.holders > 0) return;
  entry->second.last_held = Clock::now();
  NoteChange();
}

Node::Clock::time_point Node::Sweep() {
  eventfd_t ignored = 0;
  eventfd_read(changes_.get(), &ignored);

  std::vector<std::shared_ptr<Job>> finished;  // Destroyed after the lock is released.
  const std::lock_guard lock(mutex_);
  Clock::time_point next = Clock::time_point::max();
  for (auto position = jobs_.begin(); position != jobs_.end();) {
    auto& [id, entry] = *position;
    if (entry.job->finished()) {
      Remember(id, entry);
      finished.push_back(std::move(entry.job));
      position = jobs_.erase(position);
      continue;
    }
    if (entry.holders == 0) {
      const Clock::time_point due = entry.last_held + entry.expiry;
      if (due > Clock::now()) {
        next = std::min(next, due);
      } else {
        entry.job->End(absl::DeadlineExceededError("the job expired"));
      }
    }
    ++position;
  }
  return next;
}

void Node::Remember(const std::string& id, const Entry& entry) {
  // An executor may have worded it.
  const absl::Status cause = entry.job->cause();
  const absl::string_view message = cause.message().substr(0, kLongestCause);
  spdlog::log(absl::IsAborted(cause) ? spdlog::level::warn : spdlog::level::info,
              "executor {} ended: {}", entry.job->executor_pid(), absl::CHexEscape(message));
  ended_.push_back({id, entry.user, {cause.code(), message}});
  if (ended_.size() > kEndingsKept) ended_.pop_front();
}

bool Node::HasJobs() {
  const std::lock_guard lock(mutex_);
  return !jobs_.empty() || starting_ > 0;
}

void Node::RefuseNewJobs() {
  const std::lock_guard lock(mutex_);
  refusing_ = true;
}

void Node::EndAllJobs(const absl::Status& cause) {
  const std::lock_guard lock(mutex_);
  for (const auto& [id, entry] : jobs_) entry.job->End(cause);
}

}  // namespace hetd::daemon
