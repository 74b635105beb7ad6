#include "server/daemon/arbiter/core_map.h"

#include <algorithm>
#include <functional>
#include <tuple>
#include <utility>

#include "scheduler/workers/worker_tree.h"

namespace hetd::daemon {

using scheduler::WorkerRange;

// Divides jobs' shares of one range among its parts, which are nodes, caches or cores.
class CoreMap::Packing {
 public:
  Packing(absl::Span<const WorkerRange> parts, std::vector<Share> shares,
          absl::Span<const int> before)
      : left_(std::move(shares)), bins_(parts.size()) {
    std::ranges::sort(left_, {}, [](const Share& of) { return std::pair(-of.count, of.job); });
    for (size_t i = 0; i < parts.size(); ++i) {
      Bin& bin = bins_[i];
      bin.room = bin.size = parts[i].size();
      const absl::Span<const int> owners = before.subspan(parts[i].first, bin.size);
      for (Share& share : left_) {
        const int held = static_cast<int>(std::ranges::count(owners, share.job));
        if (held > 0) holdings_.push_back({&share, &bin, held});
        bin.held += held;
      }
    }
    std::ranges::sort(holdings_, {},
                      [](const Holding& of) { return std::tuple(-of.cores, of.bin, of.share); });
    GiveWholeParts();
    GiveRestsInOnePiece();
    SplitRests();
  }

  const std::vector<Share>& SharesOf(size_t part) const { return bins_[part].shares; }

 private:
  struct Bin {
    int size = 0;
    int room = 0;
    int held = 0;  // Before, by the jobs that are to be placed.
    std::vector<Share> shares;
  };
  struct Holding {
    Share* share;
    Bin* bin;
    int cores;
  };

  static void Give(Share& share, Bin& bin) {
    const int count = std::min(share.count, bin.room);
    if (count == 0) return;
    bin.shares.push_back({share.job, count});
    bin.room -= count;
    share.count -= count;
  }

  // Of the bins that suit, the first with the least cost; or null.
  template <typename Suits, typename Cost>
  Bin* Cheapest(const Suits& suits, const Cost& cost) {
    Bin* best = nullptr;
    for (Bin& bin : bins_) {
      if (suits(bin) && (best == nullptr || cost(bin) < cost(*best))) best = &bin;
    }
    return best;
  }

  // Those of which a job has most already, and then those that put the fewest cores out.
  void GiveWholeParts() {
    for (const auto& [share, bin, cores] : holdings_) {
      if (2 * cores > bin->size && share->count >= bin->size) Give(*share, *bin);
    }
    for (Share& share : left_) {
      const auto suits = [&](const Bin& bin) {
        return bin.room == bin.size && bin.size <= share.count;
      };
      while (Bin* bin = Cheapest(suits, std::mem_fn(&Bin::held))) Give(share, *bin);
    }
  }

  // Where the job is, or else where they fit most tightly, which leaves other parts whole.
  void GiveRestsInOnePiece() {
    for (const auto& [share, bin, cores] : holdings_) {
      if (share->count <= bin->room) Give(*share, *bin);
    }
    for (Share& share : left_) {
      const auto suits = [&](const Bin& bin) { return share.count > 0 && bin.room >= share.count; };
      if (Bin* bin = Cheapest(suits, std::mem_fn(&Bin::room))) Give(share, *bin);
    }
  }

  void SplitRests() {
    for (const auto& [share, bin, cores] : holdings_) Give(*share, *bin);
    for (Share& share : left_) {
      const auto suits = [&](const Bin& bin) { return share.count > 0 && bin.room > 0; };
      while (Bin* bin = Cheapest(suits, [](const Bin& of) { return -of.room; })) Give(share, *bin);
    }
  }

  std::vector<Share> left_;  // The largest first.
  std::vector<Bin> bins_;
  std::vector<Holding> holdings_;  // Likewise.
};

CoreMap::CoreMap(std::vector<int> nodes, std::vector<int> caches)
    : labels_{std::move(nodes), std::move(caches)} {}

std::vector<int> CoreMap::Assign(absl::Span<const int> counts, absl::Span<const int> before) const {
  std::vector<Share> shares;
  for (int job = 0; job < std::ssize(counts); ++job) {
    if (counts[job] > 0) shares.push_back({job, counts[job]});
  }
  std::vector<int> after(before.size(), kNobody);
  Fill(0, {0, static_cast<int>(before.size())}, shares, before, after);
  return after;
}

void CoreMap::Fill(size_t level, WorkerRange range, const std::vector<Share>& shares,
                   absl::Span<const int> before, std::vector<int>& after) const {
  if (shares.empty()) return;
  if (shares.front().count == range.size()) {
    std::fill_n(after.begin() + range.first, range.size(), shares.front().job);
    return;
  }
  std::vector<WorkerRange> parts;
  if (level < labels_.size()) {
    parts = scheduler::CutByLabel(range, labels_[level]);
  } else {
    for (int core = range.first; core < range.end; ++core) parts.push_back({core, core + 1});
  }
  const Packing packing(parts, shares, before);
  for (size_t i = 0; i < parts.size(); ++i) {
    Fill(level + 1, parts[i], packing.SharesOf(i), before, after);
  }
}

}  // namespace hetd::daemon
