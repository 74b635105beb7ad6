#include "client/sdk/slurm.h"

#include <unistd.h>

#include <cstdint>
#include <cstdlib>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "base/files.h"

namespace hetd::internal {
namespace {

std::string NumberIn(const char* variable) {
  const char* const text = std::getenv(variable);
  uint32_t number = 0;
  return text != nullptr && absl::SimpleAtoi(text, &number) ? absl::StrCat(number) : "";
}

// slurmstepd starts all of a step's tasks on a node, and outlives them. Where /proc hides root's
// processes, it is the first ancestor that cannot be read.
pid_t StepDaemonAbove(pid_t process) {
  for (const pid_t start = process; process > 1;) {
    const absl::StatusOr<std::string> stat =
        ReadSmallFile(absl::StrCat("/proc/", process, "/stat"));
    if (!stat.ok()) return process == start ? 0 : process;
    if (absl::StrContains(*stat, "(slurmstepd)")) return process;
    // The name is followed by a letter for the state, and then by the parent.
    const std::string rest = stat->substr(stat->rfind(')') + sizeof(") S"));
    if (!absl::SimpleAtoi(rest.substr(0, rest.find(' ')), &process)) break;
  }
  return 0;
}

// From a mask for each task, such as "0x03,0x0C".
std::optional<cpu_set_t> CpusOfAllTasks() {
  const char* const type = std::getenv("SLURM_CPU_BIND_TYPE");
  const char* const list = std::getenv("SLURM_CPU_BIND_LIST");
  if (type == nullptr || list == nullptr || !absl::StartsWith(type, "mask_cpu"))
    return std::nullopt;
  cpu_set_t cpus{};
  for (absl::string_view mask : absl::StrSplit(list, ',')) {
    absl::ConsumePrefix(&mask, "0x");
    for (size_t cpu = 0; cpu < 4 * mask.size(); ++cpu) {
      uint32_t digit = 0;
      if (!absl::SimpleHexAtoi(mask.substr(mask.size() - 1 - cpu / 4, 1), &digit))
        return std::nullopt;
      if ((digit >> cpu % 4 & 1) == 0) continue;
      if (cpu >= CPU_SETSIZE) return std::nullopt;
      CPU_SET(cpu, &cpus);
    }
  }
  return cpus;
}

}  // namespace

std::optional<SlurmStep> SlurmStep::OfThisProcess() {
  SlurmStep own{NumberIn("SLURM_JOB_ID"), NumberIn("SLURM_STEP_ID")};
  if (own.job.empty()) return std::nullopt;
  if (!own.step.empty()) own.cpus = CpusOfAllTasks();
  pid_t task = 0;
  if (!absl::SimpleAtoi(NumberIn("SLURM_TASK_PID"), &task) || getpgid(task) < 0) task = 0;
  // Under salloc no slurmd has started anything, and the task is salloc itself. A process that has
  // put itself in the background has lost its ancestors.
  if (std::getenv("SLURMD_NODENAME") != nullptr) {
    own.leader = StepDaemonAbove(getpid());
    if (own.leader == 0) own.leader = StepDaemonAbove(task);
  }
  if (own.leader == 0) own.leader = task;
  return own;
}

}  // namespace hetd::internal
