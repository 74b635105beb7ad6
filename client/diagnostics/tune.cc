#include "hetd/diagnostics/tune.h"

#include "absl/strings/str_split.h"
#include "absl/time/clock.h"
#include "base/status_macros.h"
#include "client/formats/controlled.h"
#include "client/formats/option.h"
#include "client/sdk/follow.h"
#include "hetd/operations/control.h"

namespace hetd::diagnostics {

absl::StatusOr<Tuning> Tune(const Job& job, const TuneOptions& options, const Control& control) {
  HETD_RETURN_IF_ERROR(formats::CheckAtLeast("--only", options.only, 0));
  if (options.budget <= absl::ZeroDuration())
    return absl::InvalidArgumentError("--budget: expected a number of seconds above 0");
  const absl::Time start = absl::Now();
  const Run run = job.Submit(hetd::Tune(absl::ToDoubleSeconds(options.budget), options.only - 1),
                             {.on = control.on});
  Tuning tuning{.failure =
                    internal::Follow(run, start + control.timeout, {}, control.is_cancelled)};
  if (absl::IsDeadlineExceeded(tuning.failure)) return formats::TimedOut(control);
  const RunReport ran = run.report();
  if (ran.results.empty()) HETD_RETURN_IF_ERROR(tuning.failure);

  for (const auto& [name, seconds] : ran.results) {
    const std::vector<std::string> parts = absl::StrSplit(name, '/');
    if (parts.size() == 4)
      tuning.trials.push_back({parts[0], parts[1], parts[2], parts[3], seconds});
  }
  tuning.work.Add(ran, absl::Now() - start);
  return tuning;
}

}  // namespace hetd::diagnostics
