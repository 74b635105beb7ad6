#include "kernels/sparse/forecast.h"

#include <algorithm>
#include <atomic>
#include <cmath>
#include <cstdint>
#include <utility>
#include <vector>

#include "base/status_macros.h"
#include "kernels/prepared/parallel.h"

namespace hetd::sparse {
namespace {

// A row's sum over its diagonal.
template <typename T>
double ExcessOf(const SlicedRows<T>& a, int64_t row, bool by_magnitudes) {
  double diagonal = 0, others = 0;
  a.ForEachIn(row, [&](int64_t column, double value) {
    diagonal += column == row ? value : 0;
    others += column == row ? 0 : by_magnitudes ? std::abs(value) : value;
  });
  return 1 + (by_magnitudes ? -others / std::abs(diagonal) : others / diagonal);
}

// A breadth-first search. A layer is the rows at one distance from the first.
template <typename T>
class Layers {
 public:
  // It does not go on from a row whose slice has more than `max_steps`.
  Layers(const SlicedRows<T>& a, std::vector<int64_t> first, int64_t max_steps = INT64_MAX)
      : a_(a),
        max_steps_(max_steps),
        depths_(a.rows, kUnreached),
        front_(std::move(first)),
        reached_(width()) {
    for (const int64_t row : front_) depths_[row] = 0;
  }

  int depth() const { return depth_; }
  int64_t width() const { return std::ssize(front_); }
  int64_t reached() const { return reached_; }

  // Goes on to the next layer. It calls visit(is_diagonal, step, value) on this one's entries,
  // where `step` is the column's depth less the row's.
  void Advance(const auto& visit) {
    next_.clear();
    for (const int64_t row : front_) {
      if (a_.slices[row / kSlice].steps > max_steps_) continue;
      a_.ForEachIn(row, [&](int64_t column, double value) {
        if (depths_[column] == kUnreached) {
          depths_[column] = depth_ + 1;
          next_.push_back(column);
        }
        visit(column == row, depths_[column] - depth_, value);
      });
    }
    std::swap(front_, next_);
    reached_ += width();
    ++depth_;
  }

 private:
  static constexpr int32_t kUnreached = -1;

  const SlicedRows<T>& a_;
  const int64_t max_steps_;
  std::vector<int32_t> depths_;
  std::vector<int64_t> front_, next_;
  int64_t reached_;
  int depth_ = 0;
};

}  // namespace

template <typename T>
absl::StatusOr<bool> IsDominant(scheduler::Team& team, const SlicedRows<T>& a, double least,
                                bool by_magnitudes) {
  constexpr int64_t kFewRows = 5000;
  const int64_t enough = std::min(kFewRows, a.rows / 2);
  std::atomic<int64_t> hard = 0;
  const auto count = [&](int64_t first, int64_t end) {
    if (hard >= enough) return;
    int64_t found = 0;
    for (int64_t row = first; row < end; ++row)
      found += ExcessOf(a, row, by_magnitudes) < least ? 1 : 0;
    hard += found;
  };
  HETD_RETURN_IF_ERROR(prepared::ForEachChunk(team, a.rows, prepared::kChunkElements / 16, count));
  return hard < enough;
}

// On the vectors that depend only on the distance from those rows, A − least D is tridiagonal. It
// is factored a layer at a time, and a pivot that is not positive proves an eigenvalue below
// `least`. The distance alone would not do, since a link may be long, weak or one of many.
template <typename T>
absl::StatusOr<bool> IsShallow(scheduler::Team& team, const SlicedRows<T>& a, double least) {
  constexpr int64_t kMaxRows = 250'000;  // Few larger ones are, and the search has one core.
  if (a.rows > kMaxRows) return false;
  const auto add_if_held = [&](int64_t row, std::vector<int64_t>& held) {
    if (ExcessOf(a, row, /*by_magnitudes=*/false) >= least) held.push_back(row);
  };
  HETD_ASSIGN_OR_RETURN(const auto held,
                        prepared::Collect<int64_t>(team, a.rows, a.grain(), add_if_held));
  Layers<T> layers(a, {held.begin(), held.end()});
  for (double pivot = HUGE_VAL, last_onward = 0; layers.width() > 0;) {
    double mass = 0, back = 0, within = 0, onward = 0;
    layers.Advance([&](bool is_diagonal, int step, double value) {
      mass += is_diagonal ? value : 0;
      back += step < 0 ? value : 0;
      within += step == 0 ? value : 0;
      onward += step > 0 ? value : 0;
    });
    const double link = (std::exchange(last_onward, onward) + back) / 2;
    pivot = within - least * mass - link * (link / pivot);
    if (!(pivot / mass > 0)) return false;
  }
  return layers.reached() == a.rows;
}

// The layers around a row grow geometrically until they are much of the matrix. A mesh's grow as
// fast only at first, and its rows are then mostly reached along several links at once.
template <typename T>
bool IsExpander(const SlicedRows<T>& a) {
  constexpr int64_t kRapidGrowth = 3, kMaxDepth = 48, kSample = 50;
  // The links that lead to a row from the layer before, on average, if growth is rapid and if not.
  constexpr double kMaxParentsIfRapid = 2, kMaxParents = 1.2;
  // Multigrid does suit a network that is nearly a tree, or whose links differ much in strength.
  constexpr double kMinLinksForRow = 1.08, kMaxSpread = 100;
  // A few dense rows, as from a constraint or a floating conductor, make any mesh a small world.
  const auto dense = std::max(8 * a.stored() / a.rows, static_cast<int64_t>(2 * std::sqrt(a.rows)));
  Layers<T> layers(a, {a.rows / 2}, dense);
  bool is_rapid = true;
  int64_t onward_links = 0;
  double weakest = HUGE_VAL, strongest = 0;
  while (8 * layers.width() <= a.rows && (is_rapid || 4 * layers.reached() <= a.rows)) {
    const double parents =
        static_cast<double>(onward_links) / static_cast<double>(layers.reached());
    if (layers.reached() > kSample && parents > (is_rapid ? kMaxParentsIfRapid : kMaxParents))
      return false;
    if (layers.width() == 0 || layers.depth() > kMaxDepth) return false;
    const int64_t width = layers.width();
    layers.Advance([&](bool, int step, double value) {
      if (step <= 0) return;
      ++onward_links;
      weakest = std::min(weakest, std::abs(value));
      strongest = std::max(strongest, std::abs(value));
    });
    is_rapid = is_rapid && layers.width() >= kRapidGrowth * width;
  }
  if (layers.depth() <= 2) return false;  // That shows only that the rows are long.
  if (is_rapid) return true;
  if (5 * layers.width() < layers.reached() || strongest > kMaxSpread * weakest) return false;
  int64_t ends = 0;
  for (int64_t row = 0; row < a.rows; ++row)
    a.ForEachIn(row, [&](int64_t column, double) { ends += column != row ? 1 : 0; });
  return static_cast<double>(ends) >= 2 * kMinLinksForRow * static_cast<double>(a.rows);
}

template absl::StatusOr<bool> IsDominant(scheduler::Team&, const SlicedRows<float>&, double, bool);
template absl::StatusOr<bool> IsDominant(scheduler::Team&, const SlicedRows<double>&, double, bool);
template absl::StatusOr<bool> IsShallow(scheduler::Team&, const SlicedRows<float>&, double);
template absl::StatusOr<bool> IsShallow(scheduler::Team&, const SlicedRows<double>&, double);
template bool IsExpander(const SlicedRows<float>&);
template bool IsExpander(const SlicedRows<double>&);

}  // namespace hetd::sparse
