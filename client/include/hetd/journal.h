// What a job's devices did, over all of its runs.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "hetd/run.h"

namespace hetd {
namespace internal {
struct JournalState;
}

// A shared, thread-safe handle, which ConnectOptions takes. It has a run once the job has seen its
// end, or that of anything that waited for it.
class Journal {
 public:
  // Later spans are only counted.
  static constexpr size_t kMostSpans = 2'000'000;

  struct Options {
    bool trace = false;    // Keep a span for every task and copy.
    bool explain = false;  // Ask every run for its explanation.
  };

  struct Summary {
    double seconds = 0;  // The sum of the runs'. What a device's use leaves of it, it was idle.
    std::map<std::string, DeviceUse> use;
    std::vector<std::string> explanation;  // With no line twice, and at most 1000.
    std::vector<std::string> warnings;
    int64_t spans_dropped = 0;
  };

  explicit Journal(const Options& options);

  Summary summary() const;
  // In Chrome's trace format, which Perfetto opens.
  std::string ChromeTrace(const std::string& title) const;
  // A picture with a row for each worker and link, and a colour for each kernel.
  std::string TimelineSvg(const std::string& title) const;

 private:
  friend struct internal::JournalState;
  std::shared_ptr<internal::JournalState> state_;
};

}  // namespace hetd
