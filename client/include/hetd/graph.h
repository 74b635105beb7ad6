// Tasks in program order.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "hetd/loop.h"
#include "hetd/task.h"
#include "hetd/tile.h"

namespace hetd {
namespace internal {
class GraphEncoder;
}

// A step's place in the graph that it was added to.
struct StepId {
  uint64_t number;
};

struct StepOptions {
  // Among tasks that are ready, the higher goes first, and then the earlier.
  int32_t priority = 0;
  // Earlier steps to wait for, besides those that the tiles imply. Their failure is passed on too.
  std::vector<StepId> after;
  // Pins the step's tasks to these devices or back ends, among the run's. Empty allows all.
  std::vector<std::string> on{};
};

// Ends a loop after the first pass that leaves the 1 x 1 `tile` below, or above, `threshold`.
struct Until {
  enum class Comparison : uint8_t { kBelow, kAbove };

  static Until Below(const Tile& tile, const Scalar& threshold) {
    return {tile, Comparison::kBelow, threshold};
  }
  static Until Above(const Tile& tile, const Scalar& threshold) {
    return {tile, Comparison::kAbove, threshold};
  }

  Tile tile;
  Comparison comparison;
  Scalar threshold;
};

// A value: building one does no I/O and cannot fail, and it can be submitted any number of times.
// Mistakes are reported when it is submitted. A run gives the result of its steps taken in order.
class Graph {
 public:
  Graph();
  Graph(const Graph& other);
  Graph(Graph&& other) noexcept;
  Graph& operator=(Graph other) noexcept;
  ~Graph();

  StepId Add(const Task& task, const StepOptions& options = {});
  StepId Add(const Loop& loop, const StepOptions& options = {});

  // Runs `body`, as it stands now, `times` times or until the condition holds. The loop stays in
  // the executor, and takes no more memory for more passes.
  StepId Repeat(const Graph& body, uint64_t times, const std::optional<Until>& until = {},
                const StepOptions& options = {});

  // Returns the 1 x 1 tile's value at this point as RunReport::results[name]. In a loop, the last
  // pass counts.
  StepId AddResult(const std::string& name, const Tile& tile, const StepOptions& options = {});

  uint64_t steps() const;

 private:
  friend class Job;
  std::unique_ptr<internal::GraphEncoder> encoder_;
};

}  // namespace hetd
