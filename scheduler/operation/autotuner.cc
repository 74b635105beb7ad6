#include "scheduler/operation/autotuner.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "base/clock.h"
#include "base/status_macros.h"

namespace hetd::scheduler {
namespace {

using Verdict = Autotuner::Trial::Verdict;

constexpr double kFirstUseSeconds = 2;
constexpr int kTimings = 5;
constexpr double kMinGain = 1.03;  // Less is noise.

// With the knobs in it, a winner does not outlive the choices that it was made among.
std::string KeyOf(const Tunable& tunable, const std::vector<Knob>& knobs,
                  const DeviceInfo& device) {
  std::string key =
      absl::StrCat("tuning 1\n", tunable.name, "\n", device.backend, "\n", device.model);
  for (const Knob& knob : knobs) {
    absl::StrAppend(&key, "\n", knob.name, "=", absl::StrJoin(knob.values, ","));
  }
  return key;
}

std::string Format(const Tuning& tuning, const std::vector<Knob>& knobs) {
  std::string text;
  for (size_t i = 0; i < knobs.size(); ++i) {
    absl::StrAppend(&text, i == 0 ? "" : " ", knobs[i].name, "=", knobs[i].values[tuning[i]]);
  }
  return text;
}

std::optional<Tuning> Parse(const std::string& text, const std::vector<Knob>& knobs) {
  std::map<std::string, std::string> given;
  for (const absl::string_view pair : absl::StrSplit(text, ' ')) {
    given.insert(absl::StrSplit(pair, '='));
  }
  Tuning tuning;
  for (const Knob& knob : knobs) {
    const auto value = std::ranges::find(knob.values, given[knob.name]);
    if (value == knob.values.end()) return std::nullopt;
    tuning.push_back(static_cast<int>(value - knob.values.begin()));
  }
  return tuning;
}

// The first run compiles and warms up, and is the one that is checked.
absl::StatusOr<Autotuner::Trial> Try(TuningProblem& problem, const Tuning& tuning) {
  HETD_RETURN_IF_ERROR(problem.TakeResult().status());
  HETD_RETURN_IF_ERROR(problem.Run(tuning));
  HETD_ASSIGN_OR_RETURN(const bool is_right, problem.TakeResult());
  if (!is_right) return Autotuner::Trial{"", Verdict::kWrong, 0};
  double least = HUGE_VAL;
  for (int i = 0; i < kTimings; ++i) {
    const double start = SteadySeconds();
    HETD_RETURN_IF_ERROR(problem.Run(tuning));
    least = std::min(least, SteadySeconds() - start);
  }
  return Autotuner::Trial{"", Verdict::kRight, least / static_cast<double>(problem.items())};
}

}  // namespace

Autotuner::Record& Autotuner::RecordOf(const Tunable& tunable, const Device& device) {
  const std::lock_guard lock(mutex_);
  return records_[{&tunable, &device}];
}

absl::StatusOr<Tuning> Autotuner::Choose(const Tunable& tunable, const Launch& launch,
                                         bool is_large) {
  Record& record = RecordOf(tunable, launch.device);
  const std::lock_guard lock(record.mutex);
  if (record.winner) return *record.winner;
  const std::vector<Knob> knobs = tunable.knobs(launch.device.info());
  if (store_ != nullptr && !std::exchange(record.was_looked_up, true)) {
    record.winner =
        Parse(store_->Find(KeyOf(tunable, knobs, launch.device.info())).value_or(""), knobs);
  }
  if (!record.winner && is_large) {
    // A device that is too full for the sample may still have room for the work.
    const absl::Status status = Search(tunable, launch, kFirstUseSeconds, record);
    if (!absl::IsResourceExhausted(status)) HETD_RETURN_IF_ERROR(status);
  }
  return record.winner.value_or(Tuning(knobs.size()));
}

absl::Status Autotuner::Search(const Tunable& tunable, const Launch& launch, double seconds) {
  Record& record = RecordOf(tunable, launch.device);
  const std::lock_guard lock(record.mutex);
  return Search(tunable, launch, seconds, record);
}

absl::Status Autotuner::Search(const Tunable& tunable, const Launch& launch, double seconds,
                               Record& record) {
  const double deadline = SteadySeconds() + seconds;
  const std::vector<Knob> knobs = tunable.knobs(launch.device.info());
  record.trials.clear();
  HETD_ASSIGN_OR_RETURN(const std::unique_ptr<TuningProblem> problem, tunable.prepare(launch));

  Tuning best(knobs.size());
  std::optional<size_t> best_trial;
  absl::Status cause = absl::InternalError("its result is wrong");
  const auto enter = [&](const Tuning& tuning) {
    const absl::StatusOr<Trial> tried = Try(*problem, tuning);
    if (absl::IsAborted(tried.status()) || absl::IsCancelled(tried.status())) return tried.status();
    if (!tried.ok()) cause = tried.status();
    Trial& trial = record.trials.emplace_back(tried.value_or(Trial{"", Verdict::kFailed, 0}));
    trial.tuning = Format(tuning, knobs);
    if (trial.verdict == Verdict::kRight &&
        (!best_trial || trial.seconds * kMinGain < record.trials[*best_trial].seconds)) {
      best = tuning;
      best_trial = record.trials.size() - 1;
    }
    return absl::OkStatus();
  };
  HETD_RETURN_IF_ERROR(enter(best));
  for (size_t knob = 0; knob < knobs.size(); ++knob) {
    Tuning tuning = best;
    while (++tuning[knob] < std::ssize(knobs[knob].values) &&
           (!best_trial || SteadySeconds() < deadline)) {
      HETD_RETURN_IF_ERROR(enter(tuning));
    }
  }
  if (!best_trial) {
    return {cause.code(),
            absl::StrCat("no variant of ", tunable.name, " works: ", cause.message())};
  }
  record.trials[*best_trial].verdict = Verdict::kChosen;
  record.winner = best;
  if (store_ != nullptr)
    store_->Put(KeyOf(tunable, knobs, launch.device.info()), Format(best, knobs));
  return absl::OkStatus();
}

std::vector<Autotuner::Trial> Autotuner::Trials(const Tunable& tunable, const Device& device) {
  Record& record = RecordOf(tunable, device);
  const std::lock_guard lock(record.mutex);
  return record.trials;
}

}  // namespace hetd::scheduler
