#include "tests/bench/short_turns.h"

#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <filesystem>
#include <fstream>
#include <string>
#include <system_error>
#include <thread>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"

namespace hetd::bench {
namespace {

constexpr int kQuietLooks = 3;  // In a row, a millisecond apart.
constexpr double kPatienceSeconds = 30;

// The calling thread does not count.
bool HasRunningThread(pid_t process) {
  std::error_code has_ended;
  for (const auto& thread :
       std::filesystem::directory_iterator(absl::StrCat("/proc/", process, "/task"), has_ended)) {
    if (thread.path().filename() == absl::StrCat(gettid())) continue;
    std::ifstream file(thread.path() / "stat");
    std::string line;
    std::getline(file, line);
    // The state follows the thread's name, which is in brackets and may hold any character.
    if (absl::StartsWith(line.substr(line.rfind(')') + 1), " R")) return true;
  }
  return false;
}

}  // namespace

absl::Status AwaitSleep(std::vector<pid_t> others) {
  others.push_back(getpid());
  const Stopwatch watch;
  for (int quiet = 0; quiet < kQuietLooks;) {
    if (watch.seconds() > kPatienceSeconds) {
      return absl::FailedPreconditionError(
          "idle threads keep spinning, and would slow the other side: unset OMP_WAIT_POLICY and "
          "GOMP_SPINCOUNT");
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
    quiet = std::ranges::any_of(others, HasRunningThread) ? 0 : quiet + 1;
  }
  return absl::OkStatus();
}

}  // namespace hetd::bench
