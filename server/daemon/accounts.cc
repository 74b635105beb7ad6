#include "server/daemon/accounts.h"

#include <unistd.h>

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"

namespace hetd::daemon {
namespace {

constexpr double kBurstSeconds = 10;
constexpr double kDay = 24 * 60 * 60;

absl::Status Exceeded(const char* limit, int64_t value) {
  return absl::ResourceExhaustedError(
      absl::StrCat("the user has reached the limit ", limit, " = ", value));
}

}  // namespace

Account::Account(uid_t user, const Quotas& quotas, MemoryBudget& node)
    : user_(user),
      name_(NameOf(user)),
      memory_("the user's memory limit", quotas.memory, &node),
      quotas_(quotas) {}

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
  if (jobs_ >= quotas_.jobs) return Exceeded("jobs", quotas_.jobs);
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
    return Exceeded("requests_per_second", quotas_.requests_per_second);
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
                                : Exceeded("daily_run_seconds", quotas_.daily_run_seconds);
}

Account& Accounts::Of(uid_t user) {
  const std::lock_guard lock(mutex_);
  return accounts_.try_emplace(user, user, rules_.For(user), memory_).first->second;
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
