#include "hetd/journal.h"

#include <algorithm>
#include <cstring>
#include <limits>

#include "client/sdk/journal_state.h"
#include "hetd/v1/hetd.pb.h"

namespace hetd {
namespace internal {
namespace {

constexpr size_t kMaxLines = 1000;

void AddLines(const google::protobuf::RepeatedPtrField<std::string>& lines,
              std::vector<std::string>& to) {
  for (const std::string& line : lines) {
    if (to.size() < kMaxLines && std::ranges::count(to, line) == 0) to.push_back(line);
  }
}

// Copies wait their turn on a link, so each is shown from the end of the one before.
void Untangle(std::vector<Timeline::Span>& spans) {
  const auto end = [](const Timeline::Span& span) { return span.start + span.wait + span.run; };
  std::ranges::sort(spans, {}, end);
  for (size_t i = 1; i < spans.size(); ++i) {
    const double overlap = std::clamp(end(spans[i - 1]) - spans[i].start, 0.0, spans[i].run);
    spans[i].start += overlap;
    spans[i].run -= overlap;
  }
}

}  // namespace

void JournalState::Note(const v1::Response& response, double origin) {
  if (!response.run().done() && !response.has_trace()) return;
  const std::lock_guard lock(mutex);
  const v1::RunReport& run = response.run();
  summary.seconds += run.seconds();
  for (const v1::DeviceUse& use : run.use()) {
    summary.use[use.device()].busy_seconds += use.busy_seconds();
    summary.use[use.device()].transfer_seconds += use.transfer_seconds();
  }
  AddLines(run.explanation(), summary.explanation);
  AddLines(run.warnings(), summary.warnings);
  Note(response.trace(), origin);
}

void JournalState::Note(const v1::Trace& trace, double origin) {
  std::vector<int> own_kernels;
  for (const std::string& name : trace.kernels()) {
    own_kernels.push_back(static_cast<int>(std::ranges::find(kernels, name) - kernels.begin()));
    if (own_kernels.back() == std::ssize(kernels)) kernels.push_back(name);
  }
  summary.spans_dropped += static_cast<int64_t>(trace.dropped());
  // The job's own code runs in the process that wrote this.
  const int count = std::min({trace.row_size(), trace.start_size(), trace.wait_size(),
                              trace.run_size(), trace.kernel_size(), trace.number_size()});
  for (int i = 0; i < count && std::cmp_less(trace.row(i), trace.rows_size()); ++i) {
    const v1::Trace::Row& row = trace.rows(static_cast<int>(trace.row(i)));
    if (spans == Journal::kMostSpans || (!row.is_link() && trace.kernel(i) >= own_kernels.size())) {
      ++summary.spans_dropped;
      continue;
    }
    ++spans;
    rows[{row.is_link(), row.name()}].push_back(
        {origin + 1e-9 * trace.start(i), 1e-9 * trace.wait(i), 1e-9 * trace.run(i),
         row.is_link() ? 0 : own_kernels[trace.kernel(i)], static_cast<int64_t>(trace.number(i))});
  }
}

void JournalState::Withdraw(const std::vector<std::string>& warnings) {
  const std::lock_guard lock(mutex);
  for (const std::string& warning : warnings) std::erase(summary.warnings, warning);
}

Timeline JournalState::Arrange() {
  const std::lock_guard lock(mutex);
  Timeline timeline{.kernels = kernels};
  double first = std::numeric_limits<double>::infinity();
  for (const auto& [key, of_row] : rows) {
    timeline.rows.push_back({key.second, key.first, of_row});
    first = std::min(first, std::ranges::min(of_row, {}, &Timeline::Span::start).start);
  }
  for (Timeline::Row& row : timeline.rows) {
    for (Timeline::Span& span : row.spans) {
      span.start -= first;
      timeline.seconds = std::max(timeline.seconds, span.start + span.wait + span.run);
    }
    Untangle(row.spans);
  }
  // So that cpu0/2 comes before cpu0/10.
  std::ranges::sort(timeline.rows, [](const Timeline::Row& a, const Timeline::Row& b) {
    return a.is_link != b.is_link ? b.is_link : strverscmp(a.name.c_str(), b.name.c_str()) < 0;
  });
  return timeline;
}

}  // namespace internal

Journal::Journal(const Options& options)
    : state_(std::make_shared<internal::JournalState>(options)) {}

Journal::Summary Journal::summary() const {
  const std::lock_guard lock(state_->mutex);
  return state_->summary;
}

std::string Journal::ChromeTrace(const std::string& title) const {
  return ChromeTraceOf(state_->Arrange(), title);
}

std::string Journal::TimelineSvg(const std::string& title) const {
  return SvgOf(state_->Arrange(), title);
}

}  // namespace hetd
