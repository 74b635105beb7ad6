#include "server/daemon/runner.h"

#include <algorithm>
#include <chrono>
#include <utility>

#include "base/clock.h"
#include "proto/stored_jobs.h"
#include "proto/wire.h"
#include "server/daemon/log.h"

namespace hetd::daemon {
namespace {

// Between sweeps, and until quotas that have been reloaded take effect.
constexpr std::chrono::seconds kPeriod(5);
constexpr std::chrono::seconds kRecordPause(1);

v1::StoredJob Failed(const absl::Status& cause) {
  v1::StoredJob outcome;
  outcome.set_state("failed");
  *outcome.mutable_error() = wire::ToError(cause);
  return outcome;
}

}  // namespace

Runner::Runner(store::Store& store, Accounts& accounts, std::filesystem::path programs,
               std::function<void(StagedClient)> serve)
    : store_(store),
      accounts_(accounts),
      programs_(std::move(programs)),
      serve_(std::move(serve)),
      thread_(&Runner::Dispatch, this) {}

Runner::~Runner() {
  is_draining_ = is_stopping_ = true;
  store_.Release("");  // Wakes the thread.
  thread_.join();
  runs_.clear();
}

void Runner::Dispatch() {
  for (double next_sweep = 0; !is_stopping_; store_.AwaitChange(kPeriod)) {
    runs_.remove_if([this](const Run& run) {
      if (!run.is_over) return false;
      loners_.erase(run.id);
      if (run.was_crowded_out) loners_.insert(run.id);
      return true;
    });
    if (SteadySeconds() >= next_sweep) {
      if (const absl::Status status = store_.Sweep(); !status.ok())
        Log(Severity::kError, "the store was not swept", {{"error", status.message()}});
      next_sweep = SteadySeconds() + kPeriod.count();
    }
    if (is_draining_) continue;
    for (const uid_t user : store_.Users().value_or(std::vector<uid_t>())) StartFor(user);
  }
}

void Runner::StartFor(uid_t user) {
  const int64_t most = accounts_.Of(user).quotas().running_stored_jobs;
  std::vector<Run*> own;
  for (Run& run : runs_) {
    if (run.user == user) own.push_back(&run);
  }
  for (const std::string& id : store_.Ready(user, most).value_or(std::vector<std::string>())) {
    if (std::ranges::count(own, id, &Run::id) > 0) continue;
    if (std::ssize(own) >= most ||
        (!own.empty() && (loners_.contains(id) || loners_.contains(own.front()->id)))) {
      return;
    }
    Run& run = runs_.emplace_back(user, id);
    own.push_back(&run);
    for (Run* any : own) any->has_company = any->has_company || own.size() > 1;
    store_.Claim(id);
    ++running_;
    run.thread = std::jthread(&Runner::Carry, this, std::ref(run));
  }
}

void Runner::Carry(Run& run) {
  const auto is_wanted = [&] { return !is_stopping_ && store_.IsClaimed(run.id); };
  absl::StatusOr<v1::StoredJob> job = store_.Get(run.user, run.id);
  if (!job.ok() || !wire::HasEnded(*job)) {
    const StoredRun attempt{store_, programs_, serve_, run.user, accounts_.Of(run.user).quotas()};
    if (job.ok()) job = attempt.Run(*job, is_wanted);
    v1::StoredJob outcome = job.ok() ? *std::move(job) : Failed(job.status());
    run.was_crowded_out =
        run.has_company && absl::IsResourceExhausted(wire::ToStatus(outcome.error()));
    if (!outcome.has_error() || (!is_draining_ && !run.was_crowded_out))
      Record(run, std::move(outcome));
  }
  std::error_code ignored;
  std::filesystem::remove_all(store_.WorkFolderOf(run.id), ignored);
  --running_;
  run.is_over = true;
  store_.Release(run.id);
}

void Runner::Record(const Run& run, v1::StoredJob outcome) {
  const std::filesystem::path folder = store_.WorkFolderOf(run.id);
  outcome.set_id(run.id);
  absl::Status status = store_.End(run.user, outcome, folder);
  if (status.ok()) return;
  Log(Severity::kError, "a stored job's result was not kept",
      {{"job", run.id}, {"error", status.message()}});
  std::error_code ignored;
  std::filesystem::remove_all(folder, ignored);
  outcome = Failed(status);
  outcome.set_id(run.id);
  // It keeps its place meanwhile, so that a full disk does not make it run again and again.
  for (; !is_stopping_; std::this_thread::sleep_for(kRecordPause)) {
    status = store_.End(run.user, outcome);
    if (status.ok() || absl::IsNotFound(status)) return;
  }
}

}  // namespace hetd::daemon
