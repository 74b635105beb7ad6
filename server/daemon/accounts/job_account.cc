#include "server/daemon/accounts/job_account.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "base/status_macros.h"

namespace hetd::daemon {
namespace {

// Smaller amounts are not worth reading /proc for.
constexpr int64_t kLarge = 16 << 20;

}  // namespace

JobAccount::JobAccount(Account& account)
    : account_(account),
      memory_("the job_memory limit", account.quotas().job_memory, account.memory()),
      descriptors_("", Budget::kNoLimit, account.descriptors()),
      threads_("", Budget::kNoLimit, account.threads()) {}

JobAccount::~JobAccount() {
  NoteUse({}, 0);
  NoteOutputs(0);
}

absl::Status JobAccount::CheckPossible(double bytes) {
  memory_.set_limit(account_.quotas().job_memory);
  return memory_.CheckPossible(bytes);
}

absl::StatusOr<Budget::Charge> JobAccount::TakeMemory(int64_t bytes) {
  absl::Status status = bytes >= kLarge ? account_.CheckFreeMemory(bytes) : absl::OkStatus();
  Budget::Charge charge;
  if (absl::Status of_budget = memory_.Resize(charge, bytes); !of_budget.ok()) {
    account_.resources().retained.Sweep();
    of_budget = memory_.Resize(charge, bytes);
    if (!of_budget.ok()) status = of_budget;
  }
  if (status.ok()) return charge;
  charge = nullptr;
  NoteNeeds({.memory_bytes = memory_.used() + bytes});
  return status;
}

absl::StatusOr<Budget::Charge> JobAccount::TakeDescriptors(int64_t count) {
  absl::StatusOr<Budget::Charge> charge = descriptors_.Take(count);
  if (!charge.ok()) NoteNeeds({.descriptors = descriptors_.used() + count});
  return charge;
}

absl::Status JobAccount::Deposit(const Needs& needs) {
  // If a quota has been lowered since, the attempt is to meet it and fail.
  const int64_t bytes = std::min(needs.memory_bytes, memory_.capacity());
  if (bytes >= kLarge) HETD_RETURN_IF_ERROR(account_.CheckFreeMemory(bytes));
  HETD_RETURN_IF_ERROR(memory_.Deposit(bytes));
  NoteNeeds({needs.memory_bytes, needs.descriptors, needs.temporary_bytes});
  return descriptors_.Deposit(std::min(needs.descriptors, descriptors_.capacity()));
}

void JobAccount::NoteRefusal(const absl::Status& refusal) {
  if (!absl::IsResourceExhausted(refusal)) return;
  const std::lock_guard lock(mutex_);
  refusal_ = refusal;
}

absl::Status JobAccount::last_refusal() const {
  const std::lock_guard lock(mutex_);
  return refusal_;
}

void JobAccount::NoteNeeds(const Needs& more) {
  const std::lock_guard lock(mutex_);
  for (const auto field : {&Needs::memory_bytes, &Needs::descriptors, &Needs::temporary_bytes})
    needs_.*field = std::max(needs_.*field, more.*field);
  needs_.must_run_alone |= more.must_run_alone;
}

Needs JobAccount::needs() const {
  const std::lock_guard lock(mutex_);
  return needs_;
}

void JobAccount::NoteSegments(int64_t bytes) {
  const std::lock_guard lock(mutex_);
  max_mapped_ = std::max(max_mapped_.load(), bytes);
}

void JobAccount::NoteUse(const limits::ProcessUse& use, int64_t charged_bytes) {
  const std::lock_guard lock(mutex_);
  Account::Measured& all = account_.measured();
  all.temporary_bytes += use.disk_bytes - use_.disk_bytes;
  all.uncharged_memory += use.memory_bytes - charged_bytes - (use_.memory_bytes - charged_bytes_);
  use_ = use;
  charged_bytes_ = charged_bytes;
}

void JobAccount::NoteOutputs(int64_t bytes) {
  const std::lock_guard lock(mutex_);
  account_.measured().output_bytes += bytes - std::exchange(output_bytes_, bytes);
}

void JobAccount::NotePause(const absl::Status& cause) {
  const std::lock_guard lock(mutex_);
  pause_ = cause;
}

void JobAccount::Describe(v1::JobStatus& status) const {
  const std::lock_guard lock(mutex_);
  status.set_buffer_bytes(std::max<int64_t>(memory_.used() - charged_bytes_, 0));
  status.set_memory_bytes(status.buffer_bytes() + use_.memory_bytes);
  status.set_disk_bytes(use_.disk_bytes + output_bytes_);
  status.set_processes(use_.processes);
  status.set_threads(use_.threads);
  if (!pause_.ok()) status.set_waits_for(absl::StrCat("the end of a shortage: ", pause_.message()));
}

}  // namespace hetd::daemon
