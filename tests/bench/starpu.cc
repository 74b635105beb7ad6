#include "tests/bench/starpu.h"

#include <glob.h>

#include <algorithm>
#include <limits>
#include <sstream>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/status_macros.h"
#include "tests/support/files.h"
#include "tests/support/process.h"

namespace hetd::bench {
namespace {

absl::StatusOr<std::string> Output(const StarPuRun& run) {
  glob_t found{};
  const std::string pattern = "/usr/lib/*/starpu/examples/" + run.program;
  std::vector<std::string> argv;
  if (glob(pattern.c_str(), 0, nullptr, &found) == 0) argv.emplace_back(found.gl_pathv[0]);
  globfree(&found);
  if (argv.empty()) return absl::NotFoundError("install starpu-examples, or pass --no-starpu");
  argv.insert(argv.end(), run.arguments.begin(), run.arguments.end());

  // Its workers take the cores, so its BLAS is single-threaded and nothing else competes.
  const test::ProgramResult result =
      test::RunProgram(argv, {{"STARPU_HOME", test::BuildDirectory() / "tests/starpu"},
                              {"STARPU_SCHED", run.scheduler},
                              {"STARPU_NOPENCL", "0"},
                              {"OPENBLAS_NUM_THREADS", "1"}});
  if (result.exit_code == 0) return result.out + result.err;
  return absl::InternalError(absl::StrCat(run.ToString(), " failed: ", result.err));
}

// The number that comes `skip` numbers after `label`.
absl::StatusOr<double> NumberAfter(const std::string& output, const std::string& label,
                                   int skip = 0) {
  const size_t at = output.find(label);
  std::istringstream rest(at == std::string::npos ? "" : output.substr(at + label.size()));
  double number = 0;
  for (int i = 0; i <= skip; ++i) rest >> number;
  if (rest) return number;
  return absl::InternalError(absl::StrCat("StarPU printed no '", label, "': ", output));
}

// Each is judged by the best of its repeats.
absl::StatusOr<StarPuRun> Fastest(const std::vector<StarPuRun>& candidates, int repeats) {
  StarPuRun best;
  double least = std::numeric_limits<double>::infinity();
  for (const StarPuRun& candidate : candidates) {
    for (int i = 0; i < repeats; ++i) {
      HETD_ASSIGN_OR_RETURN(const double seconds, candidate.Seconds());
      if (seconds < least) best = candidate;
      least = std::min(least, seconds);
    }
  }
  return best;
}

}  // namespace

absl::StatusOr<double> StarPuRun::Seconds() const {
  HETD_ASSIGN_OR_RETURN(const std::string output, Output(*this));
  const bool is_lu = program.starts_with("lu_");
  HETD_ASSIGN_OR_RETURN(const double time, is_lu ? NumberAfter(output, "GFlop/s", 1)
                                                 : NumberAfter(output, "Per task:"));
  return time * (is_lu ? 1e-3 : 1e-6);
}

std::string StarPuRun::ToString() const {
  return absl::StrCat(program, " ", absl::StrJoin(arguments, " "), ", ", scheduler);
}

absl::StatusOr<StarPuRun> BestStarPuLu(int64_t n) {
  const int repeats = n > 4000 ? 1 : 3;
  // First the blocks, which must divide n; then the program and the scheduler.
  std::vector<StarPuRun> candidates;
  for (const int blocks : {5, 8, 10, 16, 20, 25, 32}) {
    if (n % blocks != 0 || n / blocks < 100) continue;
    candidates.push_back({"lu_implicit_example_double",
                          "lws",
                          {"-size", absl::StrCat(n), "-nblocks", absl::StrCat(blocks)}});
  }
  if (candidates.empty()) return absl::InvalidArgumentError("no grid of StarPU's divides this n");
  HETD_ASSIGN_OR_RETURN(StarPuRun best, Fastest(candidates, repeats));
  candidates.clear();
  for (const char* program : {"lu_implicit_example_double", "lu_example_double"}) {
    for (const char* scheduler : {"lws", "prio"}) {
      candidates.push_back({program, scheduler, best.arguments});
    }
  }
  HETD_ASSIGN_OR_RETURN(best, Fastest(candidates, repeats));

  StarPuRun checked = best;
  checked.arguments.emplace_back("-check");
  HETD_ASSIGN_OR_RETURN(const std::string output, Output(checked));
  HETD_ASSIGN_OR_RETURN(const double residual, NumberAfter(output, "(||A||*N) :"));
  if (residual < 30 * 0x1p-53) return best;
  return absl::InternalError(absl::StrCat("StarPU's factors are wrong: ", output));
}

absl::StatusOr<StarPuRun> BestStarPuOverhead(int64_t tasks) {
  std::vector<StarPuRun> candidates;
  for (const char* scheduler : {"lws", "ws", "eager", "prio"}) {
    candidates.push_back({"tasks_overhead", scheduler, {"-b", "3", "-i", absl::StrCat(tasks)}});
  }
  return Fastest(candidates, 2);
}

}  // namespace hetd::bench
