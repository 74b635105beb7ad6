#include "tests/bench/starpu.h"

#include <algorithm>
#include <filesystem>
#include <utility>

#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "tests/bench/peer.h"
#include "tests/support/files.h"

namespace hetd::bench {
namespace {

// The others need models of the kernels' times, and are meant for unlike devices.
constexpr const char* kSchedulers[] = {"lws", "ws", "eager", "prio"};

struct Settings {
  std::string scheduler;
  std::string label;
  test::Environment environment{};
  std::string request = "stream";  // peers/starpu_lu.cc lists them.
  std::string library{};           // Empty for empty tasks.
};

using CommandLine = std::vector<std::string>;

// A library in the settings takes the place of the command's last argument.
absl::StatusOr<Runner> StartStarPu(CommandLine command, const Settings& settings) {
  if (!settings.library.empty()) command.back() = settings.library;
  test::Environment environment = settings.environment;
  environment.insert({{"STARPU_HOME", test::BuildDirectory() / "tests/starpu"},
                      {"STARPU_SCHED", settings.scheduler},
                      {"STARPU_NOPENCL", "0"},
                      // Otherwise each turn would fault in the memory of its tasks anew.
                      {"MALLOC_TRIM_THRESHOLD_", "4000000000"}});
  HETD_ASSIGN_OR_RETURN(const Timekeeper starpu, Timekeeper::Start(command, environment));
  return starpu.AsRunner(absl::StrCat("StarPU, ", settings.scheduler, ", ", settings.label),
                         settings.request);
}

CommandLine LuCommand(int64_t n, int64_t tile) {
  return {test::ProgramPath("hetd-bench-starpu"), absl::StrCat(n), absl::StrCat(tile), ""};
}

// The candidates are compared on `trial`.
absl::Status AddFastest(const std::vector<Settings>& candidates, const CommandLine& trial,
                        const CommandLine& race, std::vector<Runner>& runners) {
  if (!std::filesystem::exists(race.front())) {
    LeaveOut("StarPU", "this build did not find libstarpu-dev");
    return absl::OkStatus();
  }
  std::vector<Runner> trials;
  for (const Settings& settings : candidates) {
    HETD_ASSIGN_OR_RETURN(trials.emplace_back(), StartStarPu(trial, settings));
    // The first start on a machine writes files, which others must not find half written.
    if (trials.size() == 1) HETD_RETURN_IF_ERROR(trials.front().time().status());
  }
  HETD_ASSIGN_OR_RETURN(const size_t fastest, FindFastest(std::move(trials), /*rounds=*/2));
  HETD_ASSIGN_OR_RETURN(runners.emplace_back(), StartStarPu(race, candidates[fastest]));
  return absl::OkStatus();
}

}  // namespace

absl::Status AddStarPuWithEmptyTasks(int64_t n, int64_t tile, std::vector<Runner>& runners) {
  std::vector<Settings> candidates;
  for (const char* scheduler : kSchedulers) {
    candidates.insert(candidates.end(),
                      {{scheduler, "all cores"},
                       {scheduler, "a core for submitting", {{"STARPU_RESERVE_NCPU", "1"}}},
                       {scheduler,
                        "a window of tasks",
                        {{"STARPU_LIMIT_MIN_SUBMITTED_TASKS", "2048"},
                         {"STARPU_LIMIT_MAX_SUBMITTED_TASKS", "4096"}}},
                       {scheduler, "submitting first", {}, "batch"}});
  }
  return AddFastest(candidates, LuCommand(n, tile), LuCommand(n, tile), runners);
}

absl::Status AddStarPu(int64_t n, int64_t tile, const std::vector<std::string>& libraries,
                       std::vector<Runner>& runners) {
  std::vector<Settings> candidates;
  for (const std::string& library : libraries) {
    test::Environment environment = BestSettings(library, /*threads=*/1);
    environment["KMP_AFFINITY"] = "";  // StarPU binds its workers itself.
    for (const char* scheduler : kSchedulers)
      candidates.push_back({scheduler, NameOfPeer(library), environment, "stream", library});
  }
  return AddFastest(candidates, LuCommand(std::min(n, 5 * tile), tile), LuCommand(n, tile),
                    runners);
}

absl::Status AddStarPuWithRoundTrips(std::vector<Runner>& runners) {
  std::vector<Settings> candidates;
  for (const char* scheduler : kSchedulers) {
    candidates.insert(candidates.end(),
                      {{scheduler, "all cores"},
                       {scheduler, "one worker", {{"STARPU_NCPU", "1"}}},
                       {scheduler, "a core for the caller", {{"STARPU_MAIN_THREAD_BIND", "1"}}}});
  }
  const CommandLine command = {test::ProgramPath("hetd-bench-starpu-trips")};
  return AddFastest(candidates, command, command, runners);
}

}  // namespace hetd::bench
