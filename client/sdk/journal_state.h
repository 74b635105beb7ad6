// What a Journal holds.
#pragma once

#include <cstdint>
#include <map>
#include <mutex>
#include <string>
#include <utility>
#include <vector>

#include "base/clock.h"
#include "hetd/journal.h"

namespace hetd::v1 {
class Response;
class Trace;
}  // namespace hetd::v1

namespace hetd::internal {

// Times are in seconds.
struct Timeline {
  struct Span {
    double start;
    double wait;  // For a task's tiles.
    double run;
    int kernel;      // Unless it is a copy.
    int64_t number;  // A task's place in its run, or a copy's bytes.
  };
  struct Row {
    std::string name;
    bool is_link;
    std::vector<Span> spans;  // In order, and none overlaps the next.
  };

  std::vector<Row> rows;  // Workers, and then links.
  std::vector<std::string> kernels;
  double seconds = 0;  // The first span starts at 0, and the last ends here.
};

std::string ChromeTraceOf(const Timeline& timeline, const std::string& title);
std::string SvgOf(const Timeline& timeline, const std::string& title);

struct JournalState {
  explicit JournalState(const Journal::Options& given) : options(given) {}
  static JournalState& Of(const Journal& journal) { return *journal.state_; }

  // `origin` is when the response's job began, after `began`.
  void Note(const v1::Response& response, double origin);
  void Note(const v1::Trace& trace, double origin);
  // For warnings that a later run's will supersede, so that only their caller can judge them.
  void Withdraw(const std::vector<std::string>& warnings);
  Timeline Arrange();

  const Journal::Options options;
  const double began = SteadySeconds();

  std::mutex mutex;
  Journal::Summary summary;
  std::map<std::pair<bool, std::string>, std::vector<Timeline::Span>> rows;
  std::vector<std::string> kernels;
  size_t spans = 0;
};

}  // namespace hetd::internal
