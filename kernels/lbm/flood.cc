#include "kernels/lbm/flood.h"

#include <algorithm>
#include <atomic>
#include <mutex>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "base/rounding.h"
#include "base/status_macros.h"

namespace hetd::lbm {
namespace {

constexpr int64_t kCellsInChunk = 2048;  // Of a front.

// The order of a front's cells depends on timing, but which cells it holds does not.
class Flood {
 public:
  Flood(const Mask& mask, const int32_t* flags, int64_t pitch, absl::Span<const Cell> targets)
      : mask_(mask), flags_(flags), pitch_(pitch), states_(mask.cells()) {
    for (const Cell& cell : targets) {
      states_[mask.IndexOf(cell)] = kTarget;
      lengths_[mask.IndexOf(cell)] = 0;
    }
  }

  absl::Status SpreadFrom(absl::Span<const Cell> sources, scheduler::Team& team) {
    std::vector<Cell> front, next;
    for (const Cell& cell : sources) Reach(cell, front);
    std::mutex mutex;
    const auto advance = [&](int64_t first, int64_t end) {
      std::vector<Cell> reached;
      for (const Cell& cell : absl::MakeConstSpan(front).subspan(first * kCellsInChunk,
                                                                 (end - first) * kCellsInChunk)) {
        ReachNeighbours(cell, reached);
      }
      const std::lock_guard lock(mutex);
      next.insert(next.end(), reached.begin(), reached.end());
    };
    while (!front.empty()) {
      ++length_;
      const int64_t chunks = CeilDiv(std::ssize(front), kCellsInChunk);
      if (chunks == 1) {
        advance(0, 1);
      } else {
        HETD_RETURN_IF_ERROR(team.Share(chunks, advance));
      }
      front.swap(next);
      next.clear();
    }
    return absl::OkStatus();
  }

  int64_t LengthTo(const Cell& target) const { return lengths_.at(mask_.IndexOf(target)); }

 private:
  enum State : uint8_t { kUnreached, kTarget, kReached };

  void Reach(const Cell& cell, std::vector<Cell>& reached) {
    const int64_t index = mask_.IndexOf(cell);
    if (states_[index].load(std::memory_order_relaxed) == kReached) return;
    const State before = states_[index].exchange(kReached, std::memory_order_relaxed);
    if (before == kReached) return;
    if (before == kTarget) lengths_.at(index) = length_;
    reached.push_back(cell);
  }

  void ReachNeighbours(const Cell& cell, std::vector<Cell>& reached) {
    const int32_t blocked = flags_[mask_.FlagIndexOf(cell, pitch_)];
    for (int k = 1; k <= 2 * mask_.dimensions; ++k) {
      if ((blocked >> OppositeOf(k) & 1) != 0) continue;
      // A link through a slip wall is open, and leads nowhere new.
      if (const auto next = mask_.Neighbour(cell, DirectionsOf(mask_.dimensions)[k]))
        Reach(*next, reached);
    }
  }

  const Mask& mask_;
  const int32_t* const flags_;
  const int64_t pitch_;
  std::vector<std::atomic<State>> states_;
  // By a target's index. Threads set different values, and add no keys.
  absl::flat_hash_map<int64_t, int64_t> lengths_;
  int64_t length_ = 1;  // Of the paths to the cells that are being reached.
};

}  // namespace

absl::StatusOr<std::vector<int64_t>> PathLengths(const Mask& mask, const int32_t* flags,
                                                 int64_t pitch, absl::Span<const Cell> sources,
                                                 absl::Span<const Cell> targets,
                                                 scheduler::Team& team) {
  Flood flood(mask, flags, pitch, targets);
  HETD_RETURN_IF_ERROR(flood.SpreadFrom(sources, team));
  std::vector<int64_t> lengths(targets.size());
  std::ranges::transform(targets, lengths.begin(),
                         [&](const Cell& cell) { return flood.LengthTo(cell); });
  return lengths;
}

}  // namespace hetd::lbm
