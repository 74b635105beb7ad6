#include "server/daemon/stored/runner.h"

#include <algorithm>
#include <chrono>
#include <set>
#include <utility>

#include "base/clock.h"
#include "base/files.h"
#include "base/status_macros.h"
#include "proto/stored_jobs.h"
#include "proto/wire.h"
#include "server/daemon/system/log.h"
#include "server/limits/folders.h"
#include "server/limits/shortage.h"

namespace hetd::daemon {
namespace {

using Seconds = std::chrono::duration<double>;
using StopRequest = Attempt::StopRequest;

// Between sweeps.
constexpr Seconds kPeriod(5);
// Between looks at what a job waits for.
constexpr double kLookSeconds = 0.2;
constexpr Seconds kCancelPatience(20);

double AgeOf(const store::Record& record) {
  return 1e-3 * static_cast<double>(store::Now() - record.submitted());
}

bool HasCheckpoint(const std::filesystem::path& folder) {
  std::error_code error;
  return std::filesystem::exists(folder / wire::kResumeFile, error);
}

}  // namespace

void Runner::Start() { thread_ = std::thread(&Runner::Dispatch, this); }

void Runner::Drain() {
  const std::lock_guard lock(mutex_);
  stop_request_ = StopRequest::kSuspend;
  for (Run& run : runs_) run.stop_request = std::max(run.stop_request.load(), stop_request_);
  changed_.notify_all();
}

void Runner::Stop() {
  {
    const std::lock_guard lock(mutex_);
    stop_request_ = StopRequest::kKill;
    for (Run& run : runs_) run.stop_request = stop_request_;
    changed_.notify_all();
  }
  host_.store.Wake();
  if (thread_.joinable()) thread_.join();
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [this] { return std::ranges::all_of(runs_, &Run::is_over); });
  runs_.clear();
}

bool Runner::HasAttempts() {
  const std::lock_guard lock(mutex_);
  return !std::ranges::all_of(runs_, &Run::is_over);
}

bool Runner::IsAnySuspending() {
  const std::lock_guard lock(mutex_);
  return std::ranges::any_of(runs_, [](const Run& run) {
    return run.attempt != nullptr ? run.attempt->can_suspend() : !run.is_over;
  });
}

void Runner::Dispatch() {
  for (double next_sweep = 0;; Rest()) {
    const bool sweeps = SteadySeconds() >= next_sweep;
    if (sweeps) {
      host_.store.Sweep();
      next_sweep = SteadySeconds() + kPeriod.count();
    }
    const std::lock_guard lock(mutex_);
    if (stop_request_ == StopRequest::kKill) return;
    runs_.remove_if([](const Run& run) { return run.is_over; });
    if (stop_request_ != StopRequest::kNone) continue;
    if (sweeps) {
      for (store::Record& record : host_.store.Abandoned().value_or(std::vector<store::Record>())) {
        if (Find(record.job().id()) == nullptr) StartRun(std::move(record));
      }
    }
    for (const uid_t user : host_.store.Users().value_or(std::vector<uid_t>())) StartFor(user);
  }
}

void Runner::Rest() {
  if (host_.store.CatchUp()) {
    std::this_thread::sleep_for(store::Store::kPauseBetweenPieces);
  } else {
    host_.store.AwaitChange(kPeriod);
  }
}

void Runner::StartFor(uid_t user) {
  std::set<std::string> own;
  for (const Run& run : runs_) {
    if (run.record.user() == user) own.insert(run.record.job().id());
  }
  const Quotas quotas = host_.accounts.Of(user).quotas();
  const int64_t free =
      std::min(quotas.running_stored_jobs, std::max<int64_t>(quotas.jobs, 1)) - std::ssize(own);
  if (free <= 0) return;
  for (store::Record& record :
       host_.store.Ready(user, free, own).value_or(std::vector<store::Record>()))
    StartRun(std::move(record));
}

void Runner::StartRun(store::Record record) {
  host_.store.Claim(record.job().id(), /*is_running=*/record.ended() == 0);
  Run& run = runs_.emplace_back(std::move(record));
  // One that has ended has only its folder to be seen to. A repair that has failed a flow has left
  // that as a cancellation does.
  if (const v1::StoredJob& job = run.record.job(); run.record.ended() != 0) {
    run.stop_request = StopRequest::kCancel;
    run.is_cancelled = job.outputs().empty() && (job.state() == "cancelled" ||
                                                 HasCheckpoint(host_.store.WorkFolderOf(job.id())));
  }
  run.thread = std::jthread(&Runner::Carry, this, std::ref(run));
}

Runner::Run* Runner::Find(const std::string& id) {
  const auto found = std::ranges::find_if(
      runs_, [&](const Run& run) { return !run.is_over && run.record.job().id() == id; });
  return found == runs_.end() ? nullptr : &*found;
}

absl::Status Runner::Cancel(uid_t user, const std::string& id, const absl::Status& cause) {
  std::unique_lock lock(mutex_);
  HETD_ASSIGN_OR_RETURN(store::Record record, host_.store.Cancel(user, id, cause));
  if (Run* const run = Find(id)) {
    if (run->record.ended() == 0 && record.job().state() == "cancelled") run->is_cancelled = true;
    run->stop_request = std::max(run->stop_request.load(), StopRequest::kCancel);
    changed_.notify_all();
  } else if (stop_request_ != StopRequest::kKill && HasCheckpoint(host_.store.WorkFolderOf(id))) {
    StartRun(std::move(record));
  }
  changed_.wait_for(lock, kCancelPatience, [&] { return Find(id) == nullptr; });
  return absl::OkStatus();
}

std::string Runner::WhatQueueWaitsFor(uid_t user) {
  std::string turn = "its turn among the user's running_stored_jobs";
  const std::lock_guard lock(mutex_);
  if (stop_request_ != StopRequest::kNone) return "the daemon to start again";
  for (const Run& run : runs_) {
    if (!run.is_over && run.record.user() == user && !run.waits_for.empty())
      return turn + ", of which one waits for " + run.waits_for;
  }
  return turn;
}

void Runner::ForEachRun(absl::FunctionRef<void(const store::Record&, Describe)> visit) {
  const std::lock_guard lock(mutex_);
  for (const Run& run : runs_) {
    // A run tidies its folder after the store has told those who wait that the job has ended.
    if (run.is_over || !host_.store.IsClaimed(run.record.job().id())) continue;
    visit(run.record, [&](v1::JobStatus& status) {
      const bool waits = !run.waits_for.empty();
      if (waits) status.Clear();
      status.set_state(waits ? "queued" : "running");
      if (waits) status.set_waits_for(run.waits_for);
      status.clear_error();
      status.set_age_seconds(AgeOf(run.record));
      status.set_queued_seconds(waits ? status.age_seconds()
                                      : status.queued_seconds() + run.queued_seconds);
      if (run.attempt != nullptr) run.attempt->Describe(status);
    });
  }
}

void Runner::Carry(Run& run) {
  const std::string& id = run.record.job().id();
  const std::filesystem::path folder = host_.store.WorkFolderOf(id);
  v1::StoredJob outcome;
  bool has_ended = false;
  // One counts the outputs during an attempt and until the store does, and the other between
  // attempts.
  std::shared_ptr<JobAccount> account;
  JobAccount kept(host_.accounts.Of(run.record.user()));
  for (Obstacle obstacle; !has_ended && (account = AwaitRoom(run, obstacle)) != nullptr;) {
    Attempt attempt(host_, run.record, account);
    std::unique_lock lock(mutex_);
    run.wants_to_run_alone = obstacle.needs.must_run_alone;
    if (!MayAttempt(run)) {
      lock.unlock();
      account = nullptr;
      Pause(run, "another of the user's stored jobs, beside which there is no room", kLookSeconds);
      continue;
    }
    run.attempt = &attempt;
    run.waits_for.clear();
    run.queued_seconds = AgeOf(run.record);
    lock.unlock();
    host_.store.Claim(id, /*is_running=*/true);
    kept.NoteOutputs(0);
    const double start = SteadySeconds();
    const Attempt::Result result = attempt.Run(run.stop_request);
    lock.lock();
    run.attempt = nullptr;
    run.wants_to_run_alone = false;
    changed_.notify_all();
    lock.unlock();

    const double cpu_seconds = outcome.cpu_seconds() + account->cpu_seconds();
    outcome = result.outcome;
    outcome.set_cpu_seconds(cpu_seconds);
    outcome.set_queued_seconds(run.queued_seconds);
    const std::optional<Obstacle> met =
        ObstacleOf(result, account->needs(), obstacle, SteadySeconds() - start);
    if (met || result.disk_room) host_.store.TidyWorkFolder(id);
    has_ended = !outcome.has_error() || (run.stop_request == StopRequest::kNone && !met);
    if (has_ended) break;
    account = nullptr;
    if (!met) break;
    kept.NoteOutputs(StoredOutputs(host_.store, run.record).Measure().value_or(0));
    if (obstacle.what.empty())
      Log(Severity::kInfo, "stored job waits", {{"job", id}, {"for", met->what}});
    obstacle = *met;
  }
  // A folder stays for the next attempt, and until the store has taken what is in it.
  bool is_settled = run.record.ended() != 0;
  if (has_ended || run.is_cancelled) is_settled = Record(run, std::move(outcome));
  if (is_settled) limits::RemoveFolder(folder);
  account = nullptr;
  const std::lock_guard lock(mutex_);
  run.is_over = true;
  host_.store.Release(id);
  changed_.notify_all();
}

std::optional<Runner::Obstacle> Runner::ObstacleOf(const Attempt::Result& result,
                                                   const Needs& needs, const Obstacle& last,
                                                   double seconds) {
  if (!result.outcome.has_error()) return std::nullopt;
  Obstacle obstacle{.needs = needs, .output_bytes = last.output_bytes, .run_seconds = 2 * seconds};
  // Attempts in vain take a small part of the time, unless it is known what to wait for.
  bool has_learned =
      needs.memory_bytes > last.needs.memory_bytes || needs.descriptors > last.needs.descriptors;
  if (const auto& room = result.disk_room) {
    if (room->now >= room->at_best) return std::nullopt;
    // Nothing tells how much it lacked, so it waits for a good deal more than was too little.
    obstacle.output_bytes = std::min(room->now + room->now / 8 + (64 << 10), room->at_best);
    has_learned = obstacle.output_bytes > last.output_bytes;
    obstacle.needs.must_run_alone = true;
    obstacle.what =
        room->is_by_quota
            ? "room for its outputs under the user's limit disk, which `het remove` makes"
            : "room for its outputs on the node's disk";
  } else if (limits::IsShortage(result.cause) || wire::IsOutOfService(result.cause)) {
    obstacle.what = "the end of a shortage: " + wire::AsUtf8(result.cause.message());
  } else {
    return std::nullopt;
  }
  obstacle.not_before = SteadySeconds() + (has_learned ? std::min(seconds, 1.0)
                                                       : std::clamp(10 * seconds, 0.5, 60.0));
  return obstacle;
}

bool Runner::MayAttempt(const Run& run) const {
  return std::ranges::none_of(runs_, [&](const Run& other) {
    if (&other == &run || other.is_over || other.record.user() != run.record.user()) return false;
    return run.wants_to_run_alone ? other.attempt != nullptr : other.wants_to_run_alone.load();
  });
}

bool Runner::HasRoom(const Run& run, const Obstacle& obstacle, JobAccount& account) const {
  Account& user = account.user();
  const double now = SteadySeconds();
  const auto daily = static_cast<double>(user.quotas().daily_run_seconds);
  if (now < obstacle.not_before ||
      user.RunTimeLeft(now) < std::min(obstacle.run_seconds, 0.9 * daily))
    return false;
  const int64_t temporary = obstacle.needs.temporary_bytes;
  if (temporary > 0 && user.DiskRoom(host_.launcher.temporary_root()) < temporary) return false;
  if (obstacle.output_bytes > 0) {
    const int64_t written = StoredOutputs(host_.store, run.record).Measure().value_or(0);
    const auto room = host_.store.RoomFor(user.user(), run.record.job(), written);
    // If a quota has been lowered since, the attempt is to meet it and fail.
    if (!room.ok() || (room->now < obstacle.output_bytes && room->at_best >= obstacle.output_bytes))
      return false;
  }
  return account.Deposit(obstacle.needs).ok();
}

std::shared_ptr<JobAccount> Runner::AwaitRoom(Run& run, const Obstacle& obstacle) {
  while (run.stop_request == StopRequest::kNone) {
    auto account = std::make_shared<JobAccount>(host_.accounts.Of(run.record.user()));
    if (HasRoom(run, obstacle, *account)) return account;
    account = nullptr;
    // It holds the user's other jobs back only while they are all that it waits for.
    run.wants_to_run_alone = false;
    Pause(run, obstacle.what, kLookSeconds);
  }
  return nullptr;
}

// The end of any attempt cuts it short, so that those who wait come before the next in the queue.
bool Runner::Pause(Run& run, const std::string& waits_for, double seconds) {
  std::unique_lock lock(mutex_);
  if (std::exchange(run.waits_for, waits_for).empty())
    host_.store.Claim(run.record.job().id(), /*is_running=*/false);
  if (run.stop_request == StopRequest::kNone) changed_.wait_for(lock, Seconds(seconds));
  return run.stop_request == StopRequest::kNone;
}

// It keeps its place meanwhile, so that a full disk does not make it run again and again.
bool Runner::Record(Run& run, v1::StoredJob outcome) {
  const store::Record& record = run.record;
  outcome.set_id(record.job().id());
  const StoredOutputs outputs(host_.store, record);
  for (bool is_listed = false, has_given_up = false;;) {
    const bool is_cancelled = run.is_cancelled;
    if (is_cancelled) outcome.set_state("cancelled");
    absl::Status status = is_listed ? absl::OkStatus() : outputs.AddTo(outcome);
    is_listed = status.ok();
    if (is_listed) status = host_.store.End(record.user(), outcome);
    if (status.ok() && is_cancelled) {
      Log(Severity::kInfo, "cancelled job has stopped",
          {{"job", outcome.id()}, {"cpu_seconds", outcome.cpu_seconds()}});
    }
    if (status.ok() || absl::IsNotFound(status)) return true;
    if (!limits::IsShortage(status) && !absl::IsUnavailable(status) &&
        !std::exchange(has_given_up, true)) {
      Log(Severity::kError, "a stored job's result was not kept",
          {{"job", record.job().id()}, {"error", status.message()}});
      outcome.clear_outputs();
      store::Fail(outcome, status);
      is_listed = true;
      continue;
    }
    const bool is_wanted = Pause(run, "room for its result: " + wire::AsUtf8(status.message()), 1);
    if (!is_wanted && (is_cancelled || run.stop_request != StopRequest::kCancel)) return false;
  }
}

}  // namespace hetd::daemon
