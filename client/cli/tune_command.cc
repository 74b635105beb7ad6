// het tune: tries each kernel's variants on each device, and stores the winners.

#include <memory>
#include <utility>

#include "absl/strings/str_format.h"
#include "absl/strings/str_split.h"
#include "absl/time/clock.h"
#include "base/status_macros.h"
#include "client/cli/command.h"
#include "hetd/job.h"

namespace hetd::cli {
namespace {

class TuneCommand : public Command {
 public:
  Usage DeclareUsage() override {
    std::vector<Option> options = {
        {"--budget", "SECONDS", "For each kernel on each device (default: 30)",
         SetSeconds(budget_)},
        {"--only", "N",
         "One kernel: 1 to 3 are tetrahedra, prisms and hexahedra in f32, 4 to 6 in f64",
         SetInteger(only_, 1)}};
    compute_.AddTo(options);
    return {"tune", "Find and store each kernel's fastest variant", std::move(options), &compute_};
  }

  absl::StatusOr<Report> Execute(const ConnectOptions& connection) const override {
    HETD_ASSIGN_OR_RETURN(const Job* const opened, OpenJob(connection));
    const Job& job = *opened;
    const absl::Time start = absl::Now();
    const Run run = job.Submit(Task{"tune", {}, {absl::ToDoubleSeconds(budget_), only_ - 1}},
                               {.on = compute_.on});
    const absl::Status status = run.Wait(compute_.timeout);
    if (absl::IsDeadlineExceeded(status)) return compute_.TimedOut();
    const RunReport ran = run.report();
    if (ran.results.empty()) HETD_RETURN_IF_ERROR(status);

    Report report{.failure = status};
    std::vector<JsonObject> trials;
    std::string heading;
    for (const auto& [name, seconds] : ran.results) {
      const std::vector<std::string> parts = absl::StrSplit(name, '/');
      if (parts.size() != 4) continue;
      JsonObject& trial = trials.emplace_back();
      for (int i = 0; const char* key : {"device", "kernel", "variant", "verdict"})
        trial.SetText(key, parts[i++]);
      trial.SetReal("seconds_each", seconds);
      if (const std::string own = parts[1] + " on " + parts[0] + "\n";
          std::exchange(heading, own) != own) {
        report.text += own;
      }
      absl::StrAppendFormat(&report.text, "  %-6s %9.2f ns  %s\n",
                            parts[3] == "right" ? "" : parts[3], 1e9 * seconds, parts[2]);
    }
    report.json.SetList("trials", trials);
    Work work;
    work.Add(ran, absl::Now() - start);
    report.AddWork(work);
    return report;
  }

 private:
  absl::Duration budget_ = absl::Seconds(30);
  int64_t only_ = 0;
  ComputeOptions compute_;
};

}  // namespace

std::unique_ptr<Command> MakeTuneCommand() { return std::make_unique<TuneCommand>(); }

}  // namespace hetd::cli
