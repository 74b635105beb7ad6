// Groups a level's nodes along their strong links. Each group is a node of the next level.
//
// A link's strength is its entry over the geometric mean of the two diagonals. It is strong if it
// is comparable with the strongest at both its ends, so the width of a stencil does not matter.
#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <cstdlib>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "kernels/prepared/parallel.h"
#include "kernels/sparse/storage/slices.h"

namespace hetd::sparse::multigrid {

struct Aggregates {
  static constexpr int32_t kNone = -1;

  int64_t count = 0;
  // They are numbered in the order of their roots. It goes on to the end of the last slice.
  LargeVector<int32_t> of_node;
};

// Vaněk's greedy rule: a node whose strong neighbours are all free is a root, and takes them. The
// nodes that remain join a neighbour. The result does not depend on the team. `Links` has:
//
//   nodes(), and grain() for a loop over them
//   IsLeftOut(node), for one that is left to the smoother
//   AllStrong(node, test): whether test(other) holds at each strong link, until one fails
//   ForEachLink(node, visit): calls visit(other, strength), in a scale of that node's own
template <typename Links>
class Aggregator {
 public:
  Aggregator(scheduler::Team& team, const Links& links)
      : team_(team), links_(links), nodes_(links.nodes()), roots_(nodes_) {}

  absl::StatusOr<Aggregates> Run() && {
    HETD_RETURN_IF_ERROR(prepared::ForEach(team_, nodes_, kChunk, [&](int64_t node) {
      roots_[node] = links_.IsLeftOut(node) ? Aggregates::kNone : kUntried;
    }));
    HETD_RETURN_IF_ERROR(ChooseRoots());
    Aggregates result;
    result.of_node.resize(RoundUp(nodes_, kSlice));
    std::fill(result.of_node.begin() + nodes_, result.of_node.end(), Aggregates::kNone);
    HETD_RETURN_IF_ERROR(prepared::ForEach(team_, nodes_, links_.grain(), [&](int64_t node) {
      result.of_node[node] = roots_[node] == kPassedOver ? RootToJoin(node) : roots_[node];
    }));
    HETD_RETURN_IF_ERROR(Number(result));
    return result;
  }

 private:
  static constexpr int32_t kUntried = -2, kPassedOver = -3, kSeenOnce = -4;
  static constexpr int64_t kChunk = prepared::kChunkElements, kFirstBand = 1 << 14;
  static constexpr int64_t kMinArms = 5, kMaxArms = 6, kMaxRing = kMaxArms * kMaxArms;

  // Every other band is swept at once. A node may reach half way into the bands beside its own, so
  // that no two sweeps meet. One that reaches further waits for wider bands.
  absl::Status ChooseRoots() {
    for (int64_t band = kFirstBand;; band *= 2) {
      const int64_t bands = CeilDiv(nodes_, band);
      const int64_t reach = bands > 1 ? band / 4 : nodes_;
      std::atomic<bool> has_deferred = false;
      for (const int parity : {0, 1}) {
        HETD_RETURN_IF_ERROR(prepared::ForEach(team_, (bands + 1 - parity) / 2, 1, [&](int64_t k) {
          const int64_t first = (2 * k + parity) * band;
          if (!Sweep(first, std::min(first + band, nodes_), reach)) has_deferred = true;
        }));
      }
      if (!has_deferred) return absl::OkStatus();
    }
  }

  // Stops at the first node that reaches too far, so that the roots are still taken in order.
  bool Sweep(int64_t first, int64_t end, int64_t reach) {
    std::vector<int32_t> members, ring;
    for (int64_t node = first; node < end; ++node) {
      if (roots_[node] != kUntried) continue;
      members.clear();
      bool is_near = true;
      const bool is_free = links_.AllStrong(node, [&](int32_t other) {
        is_near = std::abs(other - node) <= reach;
        members.push_back(other);
        return is_near && roots_[other] < 0;
      });
      if (!is_near) return false;
      if (!is_free || members.empty()) {
        roots_[node] = kPassedOver;
        continue;
      }
      ring.clear();
      if (std::ssize(members) >= kMinArms && std::ssize(members) <= kMaxArms) {
        ListRing(node, members, ring);
        const auto is_far = [&](int32_t other) { return std::abs(other - node) > 2 * reach; };
        if (std::ranges::any_of(ring, is_far)) return false;
      }
      roots_[node] = static_cast<int32_t>(node);
      for (const int32_t member : members) roots_[member] = roots_[node];
      TakeCorners(roots_[node], ring);
    }
    return true;
  }

  // The other ends of the arms' strong links, or none if they are too many.
  void ListRing(int64_t root, const std::vector<int32_t>& arms, std::vector<int32_t>& ring) const {
    const auto list = [&](int32_t other) {
      if (other != root) ring.push_back(other);
      return std::ssize(ring) <= kMaxRing;
    };
    for (const int32_t arm : arms) {
      if (links_.AllStrong(arm, list)) continue;
      ring.clear();
      return;
    }
  }

  // On a grid of seven points, a root and its neighbours are a cross, whose arms do not touch. Such
  // aggregates are small and ragged, so the next level would have half as many entries as this one.
  // The nodes between two arms make them round and twice as large.
  void TakeCorners(int32_t root, const std::vector<int32_t>& ring) {
    if (std::ranges::any_of(ring, [&](int32_t other) { return roots_[other] == root; })) return;
    for (const int32_t other : ring) {
      const int32_t state = roots_[other];
      roots_[other] = state == kSeenOnce ? root : state < 0 ? kSeenOnce : state;
    }
    for (const int32_t other : ring)
      roots_[other] = roots_[other] == kSeenOnce ? kPassedOver : roots_[other];
  }

  // That of its strongest neighbour that has one, or else itself.
  int32_t RootToJoin(int64_t node) const {
    auto root = static_cast<int32_t>(node);
    double strongest = 0;
    links_.ForEachLink(node, [&](int32_t other, double strength) {
      if (roots_[other] < 0 || !(strength > strongest)) return;
      root = roots_[other];
      strongest = strength;
    });
    return root;
  }

  // Replaces each node's root by the number of its aggregate.
  absl::Status Number(Aggregates& result) {
    int32_t *const of_node = result.of_node.data(), *const numbers = roots_.data();
    const auto count = [&](int64_t first, int64_t end, int64_t& roots) {
      for (int64_t node = first; node < end; ++node) roots += of_node[node] == node ? 1 : 0;
    };
    HETD_ASSIGN_OR_RETURN(auto firsts, prepared::MapChunks<int64_t>(team_, nodes_, kChunk, count));
    for (int64_t& first : firsts) result.count += std::exchange(first, result.count);
    HETD_RETURN_IF_ERROR(
        prepared::ForEachChunk(team_, nodes_, kChunk, [&](int64_t first, int64_t end) {
          auto next = static_cast<int32_t>(firsts[first / kChunk]);
          for (int64_t node = first; node < end; ++node) {
            numbers[node] = next;
            next += of_node[node] == node ? 1 : 0;
          }
        }));
    return prepared::ForEach(team_, nodes_, kChunk, [&](int64_t node) {
      if (of_node[node] >= 0) of_node[node] = numbers[of_node[node]];
    });
  }

  scheduler::Team& team_;
  const Links& links_;
  const int64_t nodes_;
  LargeVector<int32_t> roots_;
};

template <typename Links>
absl::StatusOr<Aggregates> Aggregate(scheduler::Team& team, const Links& links) {
  return Aggregator(team, links).Run();
}

}  // namespace hetd::sparse::multigrid
