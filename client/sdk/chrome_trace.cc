// A timeline in the Trace Event Format: a process for each device and one for the links, a thread
// for each row, and a complete event for each span.
#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>
#include <utility>

#include "absl/strings/str_format.h"
#include "client/sdk/journal_state.h"

namespace hetd::internal {
namespace {

// Shorter waits for a task's tiles are bookkeeping, and no copy.
constexpr double kMinWait = 5e-6;

std::string Quoted(const std::string& text) {
  return nlohmann::json(text).dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

}  // namespace

std::string ChromeTraceOf(const Timeline& timeline, const std::string& title) {
  std::string json = absl::StrFormat(
      R"({"displayTimeUnit":"ms","otherData":{"title":%s},"traceEvents":[)", Quoted(title));
  std::vector<std::string> kernels(timeline.kernels.size());
  std::ranges::transform(timeline.kernels, kernels.begin(), Quoted);

  int process = 0, thread = 0;
  const char* comma = "";
  const auto open = [&](const char* phase, absl::string_view name) {
    absl::StrAppendFormat(&json, R"(%s%c{"ph":"%s","pid":%d,"tid":%d,"name":%s,)",
                          std::exchange(comma, ","), '\n', phase, process, thread, name);
  };
  const auto label = [&](const char* what, const std::string& name) {
    open("M", what);
    absl::StrAppendFormat(&json, R"("args":{"name":%s}})", Quoted(name));
  };
  // Whole nanoseconds, so that rounding cannot make neighbours overlap.
  const auto event = [&](absl::string_view name, const char* category, double start, double end,
                         const char* key, int64_t number) {
    const double from = std::round(1e9 * start), to = std::round(1e9 * end);
    open("X", name);
    absl::StrAppendFormat(&json, R"("cat":"%s","ts":%.3f,"dur":%.3f,"args":{"%s":%d}})", category,
                          from / 1e3, (to - from) / 1e3, key, number);
  };

  std::string group;
  for (const Timeline::Row& row : timeline.rows) {
    ++thread;
    const std::string own = row.is_link ? "links" : row.name.substr(0, row.name.find('/'));
    if (std::exchange(group, own) != own) {
      ++process;
      label(R"("process_name")", absl::StrFormat("%s (%s)", own, title));
    }
    label(R"("thread_name")", row.name);
    for (const Timeline::Span& span : row.spans) {
      const double launch = span.start + span.wait;
      if (row.is_link) {
        event(R"("copy")", "copy", launch, launch + span.run, "bytes", span.number);
        continue;
      }
      if (span.wait >= kMinWait) {
        event(R"("wait for tiles")", "wait", span.start, launch, "task", span.number);
      }
      event(kernels[span.kernel], "task", launch, launch + span.run, "task", span.number);
    }
  }
  return json + "\n]}\n";
}

}  // namespace hetd::internal
