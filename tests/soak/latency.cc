// How long one user's small requests take beside each of another's mistakes.
#include <fcntl.h>

#include <algorithm>
#include <array>
#include <sstream>

#include "absl/strings/str_format.h"
#include "absl/time/clock.h"
#include "base/status_macros.h"
#include "tests/soak/site.h"
#include "tests/soak/soak.h"

namespace hetd::soak {
namespace {

constexpr uid_t kBystander = 60'001;
constexpr int kMinRequests = 500;

// In milliseconds, sorted: of the LUs, and of the solves.
using Times = std::array<std::vector<double>, 2>;

// The mistake is made again and again, until there are enough.
absl::StatusOr<Times> TimesBeside(const Site& site, const Mistake* mistake) {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) return absl::ErrnoToStatus(errno, "pipe");
  const Descriptor input(ends[0]);
  Descriptor lifeline(ends[1]);
  HETD_ASSIGN_OR_RETURN(const auto probe, site.Spawn(kBystander, {"--probe"}, input.get()));
  while (std::ranges::count(probe->out(), '\n') < kMinRequests &&
         !probe->WaitFor(mistake == nullptr ? absl::Seconds(1) : absl::ZeroDuration())) {
    if (mistake == nullptr) continue;
    HETD_ASSIGN_OR_RETURN(const auto mistaken, site.Begin(*mistake));
    mistaken->Wait();
  }
  lifeline = {};
  if (probe->Wait() != 0) return absl::InternalError("a small request failed: " + probe->err());
  std::istringstream lines(probe->out());
  Times times;
  size_t count = 0;
  for (double seconds = 0; lines >> seconds;) times.at(count++ % 2).push_back(1e3 * seconds);
  for (std::vector<double>& each : times) std::ranges::sort(each);
  return times;
}

absl::Status Report(const Site& site, const Mistake* mistake) {
  HETD_ASSIGN_OR_RETURN(const Times times, TimesBeside(site, mistake));
  absl::PrintF("%-18s %8d", mistake == nullptr ? "none" : mistake->name, times[0].size());
  for (const std::vector<double>& each : times)
    absl::PrintF(" %12.2f %6.2f %6.2f", each[each.size() / 2], each[each.size() * 99 / 100],
                 each.back());
  absl::PrintF("\n");
  std::fflush(stdout);
  return absl::OkStatus();
}

}  // namespace

absl::Status MeasureLatency(const std::string& only) {
  HETD_ASSIGN_OR_RETURN(const std::unique_ptr<Site> site, Site::Start());
  if (site->mistakes().empty())
    return absl::PermissionDeniedError("only root can act as several users");
  absl::PrintF("%-18s %8s %12s %6s %6s %12s %6s %6s\n", "mistake", "requests", "LU median", "99th",
               "worst", "solve median", "99th", "worst");
  if (only.empty()) HETD_RETURN_IF_ERROR(Report(*site, nullptr));
  for (const Mistake& mistake : site->mistakes()) {
    if (only.empty() || mistake.name == only) HETD_RETURN_IF_ERROR(Report(*site, &mistake));
  }
  return absl::OkStatus();
}

}  // namespace hetd::soak
