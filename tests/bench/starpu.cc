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

absl::StatusOr<Runner> StartStarPu(const std::string& program, const Settings& settings, int64_t n,
                                   int64_t tile) {
  test::Environment environment = settings.environment;
  environment.insert({{"STARPU_HOME", test::BuildDirectory() / "tests/starpu"},
                      {"STARPU_SCHED", settings.scheduler},
                      {"STARPU_NOPENCL", "0"},
                      // Otherwise each turn would fault in the memory of its tasks anew.
                      {"MALLOC_TRIM_THRESHOLD_", "4000000000"}});
  HETD_ASSIGN_OR_RETURN(
      const Timekeeper starpu,
      Timekeeper::Start({program, absl::StrCat(n), absl::StrCat(tile), settings.library},
                        environment));
  return starpu.AsRunner(absl::StrCat("StarPU, ", settings.scheduler, ", ", settings.label),
                         settings.request);
}

// The candidates are compared on a matrix of order `trial_n`.
absl::Status AddFastest(const std::vector<Settings>& candidates, int64_t trial_n, int64_t n,
                        int64_t tile, std::vector<Runner>& runners) {
  const std::string program = test::ProgramPath("hetd-bench-starpu");
  if (!std::filesystem::exists(program)) {
    LeaveOut("StarPU", "this build did not find libstarpu-dev");
    return absl::OkStatus();
  }
  std::vector<Runner> trials;
  for (const Settings& settings : candidates) {
    HETD_ASSIGN_OR_RETURN(trials.emplace_back(), StartStarPu(program, settings, trial_n, tile));
  }
  HETD_ASSIGN_OR_RETURN(const size_t fastest, FindFastest(std::move(trials), /*rounds=*/2));
  HETD_ASSIGN_OR_RETURN(runners.emplace_back(), StartStarPu(program, candidates[fastest], n, tile));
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
  return AddFastest(candidates, n, n, tile, runners);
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
  return AddFastest(candidates, std::min(n, 5 * tile), n, tile, runners);
}

}  // namespace hetd::bench
