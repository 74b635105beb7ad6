#include "server/daemon/accounts/accounts.h"

#include <unistd.h>

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "base/byte_count.h"
#include "server/limits/shortage.h"

namespace hetd::daemon {
namespace {

constexpr double kBurstSeconds = 10;
constexpr double kPacedPart = 0.15;  // Of the cores.
constexpr double kDay = 24 * 60 * 60;

}  // namespace

absl::Status LimitReached(const char* key, int64_t value) {
  const std::string message = absl::StrCat("the user has reached the limit ", key, " = ", value);
  return value == 0 ? limits::TooMuchError(message) : absl::ResourceExhaustedError(message);
}

NodeResources::NodeResources(const Sizes& sizes)
    : reserve(sizes.reserve),
      cores(std::min(sizes.cores, node.cores())),
      memory("the daemon's memory limit", sizes.memory_bytes, reserve),
      descriptors("the daemon's limit on open files", sizes.descriptors, reserve, "descriptors"),
      threads("Linux's limit on threads", node.threads() - node.threads() / 8, reserve, "threads") {
}

Account::Account(uid_t user, const Quotas& quotas, NodeResources& resources)
    : user_(user),
      name_(NameOf(user)),
      resources_(resources),
      memory_("the user's memory limit", quotas.memory, resources.memory),
      descriptors_("", Budget::kNoLimit, resources.descriptors),
      threads_("", Budget::kNoLimit, resources.threads),
      pacer_(kPacedPart * resources.cores),
      quotas_(quotas) {}

absl::Status Account::CheckFreeMemory(int64_t bytes) const {
  const limits::Supply supply = resources_.node.Memory();
  const int64_t room =
      limits::RoomFor(memory_.used() + measured_.uncharged_memory, supply, resources_.reserve);
  if (bytes <= room) return absl::OkStatus();
  return absl::ResourceExhaustedError(
      absl::StrCat(ByteCount(bytes), " are needed, and the node's free memory",
                   room < supply.free ? ", less the reserve for other users," : "", " is ",
                   ByteCount(std::max<int64_t>(room, 0))));
}

int64_t Account::DiskRoom(const std::filesystem::path& path, int64_t unmeasured) const {
  const int64_t held = measured_.disk_bytes() + unmeasured;
  return limits::RoomFor(held, limits::DiskSupply(path), resources_.reserve);
}

void Account::CountEnd(const std::string& state) {
  const std::lock_guard lock(mutex_);
  ++ends_[state];
}

std::map<std::string, int64_t> Account::ends() const {
  const std::lock_guard lock(mutex_);
  return ends_;
}

Quotas Account::quotas() const {
  const std::lock_guard lock(mutex_);
  return quotas_;
}

void Account::set_quotas(const Quotas& quotas) {
  const std::lock_guard lock(mutex_);
  quotas_ = quotas;
  memory_.set_limit(quotas.memory);
}

absl::StatusOr<Account::JobPermit> Account::OpenJob() {
  const std::lock_guard lock(mutex_);
  if (jobs_ >= quotas_.jobs) return LimitReached("jobs", quotas_.jobs);
  ++jobs_;
  return JobPermit(this);
}

void Account::Bucket::Drain(double rate, double now) {
  level = std::max(level - rate * std::max(now - time, 0.0), 0.0);
  time = std::max(now, time);
}

absl::Status Account::CountRequest(double now) {
  const std::lock_guard lock(mutex_);
  const auto rate = static_cast<double>(quotas_.requests_per_second);
  requests_.Drain(rate, now);
  if (requests_.level + 1 > kBurstSeconds * rate) {
    return LimitReached("requests_per_second", quotas_.requests_per_second);
  }
  ++requests_.level;
  return absl::OkStatus();
}

absl::Status Account::CountRunTime(double seconds, double now) {
  const std::lock_guard lock(mutex_);
  const auto most = static_cast<double>(quotas_.daily_run_seconds);
  run_time_.Drain(most / kDay, now);
  run_time_.level += seconds;
  return run_time_.level < most ? absl::OkStatus()
                                : LimitReached("daily_run_seconds", quotas_.daily_run_seconds);
}

double Account::RunTimeLeft(double now) {
  const std::lock_guard lock(mutex_);
  const auto most = static_cast<double>(quotas_.daily_run_seconds);
  run_time_.Drain(most / kDay, now);
  return most - run_time_.level;
}

Accounts::Accounts(Rules rules, const NodeResources::Sizes& sizes)
    : resources_(sizes), rules_(std::move(rules)) {
  for (const auto& [user, quotas] : rules_.users) Of(user);
}

Account& Accounts::Of(uid_t user) {
  const std::lock_guard lock(mutex_);
  return accounts_.try_emplace(user, user, rules_.For(user), resources_).first->second;
}

std::vector<Account*> Accounts::All() {
  const std::lock_guard lock(mutex_);
  std::vector<Account*> all;
  all.reserve(accounts_.size());
  for (auto& [user, account] : accounts_) all.push_back(&account);
  return all;
}

bool Accounts::IsAdministrator(uid_t user) {
  const std::lock_guard lock(mutex_);
  return user == 0 || user == geteuid() || rules_.administrators.contains(user);
}

void Accounts::Apply(Rules rules) {
  const std::lock_guard lock(mutex_);
  rules_ = std::move(rules);
  for (auto& [user, account] : accounts_) account.set_quotas(rules_.For(user));
}

}  // namespace hetd::daemon
