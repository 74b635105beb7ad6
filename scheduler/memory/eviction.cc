#include "scheduler/memory/eviction.h"

#include <algorithm>
#include <tuple>

namespace hetd::scheduler {
namespace {

// From each end of the order of use. What is dead gathers at one, and what a sweep has just passed
// at the other.
constexpr int kMaxWeighed = 256;

// Each expected read is looked at once in a replica's life, apart from the one that is next.
uint64_t NextRead(Replica& replica) {
  const auto& reads = replica.residency->expected_reads;
  for (auto read = reads.lower_bound(replica.unread_before); read != reads.end(); ++read) {
    replica.unread_before = read->first;
    if (read->second.Overlaps(replica.rect)) return read->first;
  }
  return Victim::kNever;
}

}  // namespace

std::optional<Victim> ChooseVictim(const std::list<Replica*>& by_age) {
  std::optional<Victim> victim;
  std::tuple<bool, uint64_t, bool> best;
  const auto weigh = [&](Replica* replica) {
    bool is_empty = true, is_clean = true;
    replica->residency->copies.Read(replica->rect, [&](const Rect&, const Copies& copies) {
      if (std::ranges::count(copies, replica, &Copy::replica) == 0) return;
      is_empty = false;
      is_clean &= copies.size() > 1;
    });
    const uint64_t next_read = is_empty ? Victim::kNever : NextRead(*replica);
    // With no word of what is to come, age is the better guide: clean tiles are often the hot ones.
    const bool is_foreseen = !replica->residency->expected_reads.empty();
    const std::tuple rank(is_empty, next_read, is_clean && is_foreseen);
    if (victim && rank <= best) return;
    best = rank;
    victim = {replica, next_read};
  };
  const auto weigh_first = [&](auto begin, const auto& end) {
    for (int left = kMaxWeighed; begin != end && left > 0; ++begin) {
      if ((*begin)->pins > 0) continue;
      weigh(*begin);
      --left;
    }
  };
  weigh_first(by_age.begin(), by_age.end());
  if (by_age.size() > kMaxWeighed) weigh_first(by_age.rbegin(), by_age.rend());
  return victim;
}

}  // namespace hetd::scheduler
