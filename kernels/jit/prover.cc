#include "kernels/jit/prover.h"

#include <algorithm>
#include <map>
#include <ranges>
#include <set>
#include <tuple>

#include "kernels/jit/ranges.h"

namespace hetd::jit {
namespace {

// Enough for the pieces of a loop over several devices.
constexpr size_t kRemembered = 64;

// Whether the elements start + slopes . index, over all the starts and the box, are all of an
// array.
bool Fills(const std::set<Int128>& starts, const Slopes& slopes, const Box& box, int64_t size) {
  // Starts that are evenly spaced are as good as one more axis.
  const auto count = static_cast<Int128>(starts.size());
  Int128 lowest = *starts.begin();
  const Int128 spacing = count > 1 ? *std::next(starts.begin()) - lowest : 0;
  for (Int128 expected = lowest; const Int128 start : starts) {
    if (start != std::exchange(expected, expected + spacing)) return false;
  }
  std::vector<std::pair<Int128, Int128>> strides = {{spacing, count}};
  for (int axis = 0; axis < kMaxDimensions; ++axis) {
    const Int128 slope = slopes[axis];
    lowest += slope * (slope < 0 ? box.end[axis] - 1 : box.first[axis]);
    strides.emplace_back(slope < 0 ? -slope : slope, box.extent(axis));
  }
  std::ranges::sort(strides);
  Int128 filled = 1;
  for (const auto& [stride, extent] : strides) {
    if (stride <= filled) filled += stride * (extent - 1);
  }
  return lowest == 0 && filled == size;
}

std::bitset<kMaxParameters> IntegersIn(const AccessPattern& pattern) {
  std::vector<bool> is_used(pattern.terms.size());
  for (const ElementAccess& access : pattern.accesses) {
    is_used[access.index] = is_used[access.guard] = true;
  }
  std::bitset<kMaxParameters> integers;
  for (TermId id = pattern.terms.size() - 1; id >= 0; --id) {
    if (!is_used[id]) continue;
    const Term& term = pattern.terms[id];
    if (term.op == Term::Op::kParameter) integers.set(static_cast<size_t>(term.low));
    for (const TermId operand : {term.a, term.b, term.c}) {
      if (operand >= 0) is_used[operand] = true;
    }
  }
  return integers;
}

}  // namespace

class Prover::Attempt {
 public:
  Attempt(const Prover& prover, const LoopValues& values)
      : prover_(prover),
        values_(values),
        last_axis_(prover.kernel_.dimensions - 1),
        finder_(prover.pattern_.terms, values.integers) {}

  Proof Run() {
    Proof proof;
    if (values_.box.size() == 0) return proof;
    std::tie(proof.first, proof.end) = ProvedPart();
    JudgeStores(proof);
    if (!proof.race) proof.race = FindRaceBetweenNeighbours();
    return proof;
  }

 private:
  // Where the data keeps a stencil from its edges, only what lies between them can be proved.
  std::pair<int64_t, int64_t> ProvedPart() {
    const Box& whole = values_.box;
    Box box = whole;
    int64_t inset = 0;
    for (const ElementAccess& access : prover_.pattern_.accesses) {
      while (!IsSafe(access, box)) {
        inset = std::max<int64_t>(1, 2 * inset);
        if (inset > whole.extent(last_axis_) / 4) return {0, 0};
        box.first[last_axis_] = whole.first[last_axis_] + inset;
        box.end[last_axis_] = whole.end[last_axis_] - inset;
      }
    }
    return {box.first[last_axis_], box.end[last_axis_]};
  }

  bool IsSafe(const ElementAccess& access, const Box& box) {
    // Without all its checks, a kernel holds the other sites against the whole of their arrays.
    if (!prover_.pattern_.IsForeseen(access.site)) {
      if (access.array == kAnyArray) return std::ranges::all_of(values_.windows, &Window::is_whole);
      if (access.array == kOwnArray) return true;
      // An index cannot be clamped to an empty array.
      return values_.windows[access.array].is_whole() && values_.windows[access.array].size > 0;
    }
    if (access.guard != guard_ || box != guarded_box_) {
      guarded_ = finder_.Where(guard_ = access.guard, true, Region::Of(guarded_box_ = box));
    }
    if (guarded_.is_empty) return true;
    const Window window =
        access.array == kOwnArray ? Window::Whole(access.length) : values_.windows[access.array];
    const Range index = finder_.Find(access.index, guarded_);
    if (!Interval{0, window.size - 1}.Contains(index.all)) return false;
    Slopes promised = {};
    promised[last_axis_] = window.part;
    return window.is_whole() || Interval{-window.margin, window.part + window.margin - 1}.Contains(
                                    RangeFinder::RestWith(promised, index, guarded_));
  }

  // For each iteration to have its own. PlanChecks makes `+=` atomic where the index is from data.
  bool HasTooFewElements(const ElementAccess& store, const Interval& index) const {
    if (prover_.pattern_.IsForeseen(store.site))
      return index.high - index.low + 1 < values_.box.size();
    return !store.adds && values_.windows[store.array].size < values_.box.size();
  }

  // Looks at the stores that every iteration makes.
  void JudgeStores(Proof& proof) {
    const Box& box = values_.box;
    const Region all = Region::Of(box);
    std::map<std::pair<int, Slopes>, std::set<Int128>> starts;
    for (const ElementAccess& store : prover_.stores_) {
      if (!finder_.Where(store.guard, false, all).is_empty) continue;
      const Range index = finder_.Find(store.index, all);
      if (store.reads && HasTooFewElements(store, index.all))
        proof.race = {store.site->line, store.array};
      if (!index.rest.is_point()) continue;
      starts[{store.array, index.slopes}].insert(index.rest.low);
      for (int axis = 0; axis < kMaxDimensions; ++axis) {
        if (store.reads && index.slopes[axis] == 0 && box.extent(axis) > 1) {
          proof.race = {store.site->line, store.array};
        }
      }
    }
    for (const auto& [key, group] : starts) {
      const auto& [array, slopes] = key;
      if (prover_.kernel_.parameters[array].access == scheduler::Access::kWrite &&
          !prover_.read_first_[array] && Fills(group, slopes, box, values_.windows[array].size)) {
        proof.overwritten.set(array);
      }
    }
  }

  // Takes the iteration in the middle of the box with the next along each axis, and looks for a
  // stencil in place: both do the same, and each reads where the other writes. Colours that keep
  // neighbours apart do not count, and nor does a pivot's row, which its own iterations leave as it
  // is.
  std::optional<Proof::Race> FindRaceBetweenNeighbours() {
    std::bitset<kMaxParameters> is_written;
    for (const ElementAccess& store : prover_.stores_) is_written.set(store.array);
    for (int along = 0; along < kMaxDimensions; ++along) {
      Box box = values_.box;
      if (box.extent(along) < 2) continue;
      for (int axis = 0; axis < kMaxDimensions; ++axis) {
        box.first[axis] += (box.extent(axis) - 1) / 2;
        box.end[axis] = box.first[axis] + (axis == along ? 2 : 1);
      }
      const Region pair = Region::Of(box);
      std::set<std::tuple<int, Slopes, Int128>> written;
      std::vector<std::pair<const ElementAccess*, Range>> reads;
      for (const ElementAccess& access : prover_.pattern_.accesses) {
        if (access.array < 0 || !is_written[access.array] ||
            access.site->kind != Expression::Kind::kElement ||
            !finder_.Where(access.guard, false, pair).is_empty) {
          continue;
        }
        const Range index = finder_.Find(access.index, pair);
        if (!index.rest.is_point() || index.slopes[along] == 0) continue;
        if (access.writes) written.emplace(access.array, index.slopes, index.rest.low);
        if (access.reads) reads.emplace_back(&access, index);
      }
      for (const auto& [read, index] : reads) {
        for (const Int128 step : {-index.slopes[along], index.slopes[along]}) {
          if (written.contains({read->array, index.slopes, index.rest.low + step}))
            return Proof::Race{read->site->line, read->array};
        }
      }
    }
    return std::nullopt;
  }

  const Prover& prover_;
  const LoopValues& values_;
  const int last_axis_;
  RangeFinder finder_;
  // Neighbouring accesses mostly share a guard.
  TermId guard_ = -1;
  Box guarded_box_;
  Region guarded_;
};

Prover::Prover(Signature kernel, AccessPattern pattern)
    : kernel_(std::move(kernel)),
      pattern_(std::move(pattern)),
      relevant_integers_(IntegersIn(pattern_)) {
  struct Subscript {
    std::vector<const ElementAccess*> writes;
    bool is_read_first = false;
  };
  std::map<std::pair<int, TermId>, Subscript> subscripts;
  for (const ElementAccess& access : pattern_.accesses) {
    if (access.array == kAnyArray && access.reads) read_first_.set();
    if (access.array < 0) continue;
    Subscript& subscript = subscripts[{access.array, access.index}];
    const auto precedes = [&](const ElementAccess* write) {
      return write->guard == Terms::kTrue || write->guard == access.guard;
    };
    const bool is_first = access.reads && std::ranges::none_of(subscript.writes, precedes);
    if (is_first) read_first_.set(access.array);
    if (access.site->kind != Expression::Kind::kElement) continue;
    subscript.is_read_first |= is_first && access.guard == Terms::kTrue;
    if (access.writes) subscript.writes.push_back(&access);
  }
  for (const auto& [key, subscript] : subscripts) {
    if (subscript.writes.empty()) continue;
    ElementAccess& store = stores_.emplace_back(*subscript.writes.front());
    store.reads = subscript.is_read_first;
    store.guard = Terms::kFalse;
    for (const ElementAccess* write : std::views::reverse(subscript.writes)) {
      store.guard = pattern_.terms.Or(write->guard, store.guard);
    }
  }
}

Proof Prover::Prove(LoopValues values) const {
  for (size_t i = 0; i < values.integers.size(); ++i) {
    if (!relevant_integers_[i]) values.integers[i] = 0;
  }
  const std::lock_guard lock(mutex_);
  for (const auto& [known, proof] : recent_) {
    if (known == values) return proof;
  }
  const Proof proof = Attempt(*this, values).Run();
  if (recent_.size() == kRemembered) recent_.pop_back();
  recent_.emplace_front(std::move(values), proof);
  return proof;
}

}  // namespace hetd::jit
