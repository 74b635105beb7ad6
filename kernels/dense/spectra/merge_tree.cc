#include "kernels/dense/spectra/merge_tree.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/status_macros.h"
#include "kernels/dense/cpu/share.h"

namespace hetd::dense {
namespace {

// The secular equation of an SVD needs a weight for its pole at zero, and no second pole there.
// This stands for zero in both. It is far below any rounding error, and its eighth power is a
// double.
constexpr double kNearlyZero = 0x1p-120;

}  // namespace

// A merge's diag(d) + z zᵀ, or diag(d) with the row z, times 2^-exponent.
struct MergeTree::Update {
  std::vector<double> d, z;
  int exponent = 0;
  double negligible_z = 0;
};

MergeTree::MergeTree(Diagonals matrix, bool is_svd, double roundoff)
    : matrix_(std::move(matrix)),
      is_svd_(is_svd),
      roundoff_(roundoff),
      values_(matrix_.d),
      first_row_(values_.size(), 1),
      last_row_(values_.size(), 1) {
  // Blocks that hardly touch are solved apart, each with the accuracy of its own norm.
  const auto& [d, e] = matrix_;
  for (int64_t first = 0, i = 0; i < size(); ++i) {
    if (i + 1 < size() &&
        std::abs(e[i]) > roundoff * std::min(std::abs(d[i]), std::abs(d[i + 1]))) {
      continue;
    }
    Divide(first, i + 1 - first, /*has_extra=*/false);
    first = i + 1;
  }
}

// Returns the block's height. A tridiagonal block loses a matrix of rank one at its middle, and a
// bidiagonal one loses its middle row.
int MergeTree::Divide(int64_t first, int64_t size, bool has_extra) {
  if (size <= (is_svd_ ? 0 : 1)) return 0;
  const int64_t half = size / 2, top = is_svd_ ? half + 1 : half;
  if (!is_svd_) {
    for (const int64_t i : {top - 1, top})
      values_[first + i] -= std::abs(matrix_.e[first + top - 1]);
  }
  const int upper = Divide(first, half, is_svd_),
            lower = Divide(first + top, size - top, has_extra);
  merges_.push_back({first, size, has_extra, top, 1 + std::max(upper, lower)});
  return merges_.back().height;
}

MergeTree::Update MergeTree::Join(Merge& merge) {
  const int64_t first = merge.first, cut = first + merge.top - 1;
  const int64_t columns = merge.SizeOf(Side::kRight);
  if (is_svd_) values_[cut] = 0;
  double above = is_svd_ ? matrix_.d[cut] : std::abs(matrix_.e[cut]);
  double below = merge.top < columns ? matrix_.e[cut] : 0;
  double norm = std::max(std::abs(above), std::abs(below));
  for (int64_t j = 0; j < merge.size; ++j) norm = std::max(norm, std::abs(values_[first + j]));

  Update update{std::vector<double>(columns), std::vector<double>(columns)};
  std::frexp(norm, &update.exponent);
  above = std::ldexp(above, -update.exponent);
  below = std::ldexp(below, -update.exponent);
  update.negligible_z = roundoff_;
  if (!is_svd_) {
    above = std::sqrt(above);
    below = std::copysign(above, below);
    update.negligible_z /= std::max(above, roundoff_);
  }
  for (int64_t j = 0; j < columns; ++j) {
    const bool is_upper = j < merge.top;
    if (j < merge.size) update.d[j] = std::ldexp(values_[first + j], -update.exponent);
    update.z[j] = is_upper ? above * last_row_[first + j] : below * first_row_[first + j];
    (is_upper ? last_row_ : first_row_)[first + j] = 0;
  }
  return update;
}

// Gathers both columns' z in `into`.
void MergeTree::Rotate(Merge& merge, Update& update, int32_t from, int32_t into) {
  std::vector<double>& z = update.z;
  const double length = std::hypot(z[from], z[into]);
  const double c = z[into] / length, s = z[from] / length;
  merge.rotations.push_back({from, into, c, s});
  z[into] = length;
  const double shift = s * s * (update.d[into] - update.d[from]);
  update.d[from] += shift;
  update.d[into] -= shift;
  for (double* const row : {&first_row_[merge.first], &last_row_[merge.first]}) {
    const double turned = c * row[from] - s * row[into];
    row[into] = s * row[from] + c * row[into];
    row[from] = turned;
  }
}

// Chooses the columns to keep. One is deflated if its z is negligible, or can be made so by a
// rotation with a neighbour whose d is nearly the same.
void MergeTree::Deflate(Merge& merge, Update& update) {
  const std::vector<double>& d = update.d;
  std::vector<double>& z = update.z;
  std::vector<int32_t> order(merge.size);
  std::iota(order.begin(), order.end(), 0);
  if (is_svd_) {
    const auto cut = static_cast<int32_t>(merge.top - 1);
    if (merge.has_extra && std::abs(z.back()) > kNearlyZero) Rotate(merge, update, merge.size, cut);
    z[cut] = std::copysign(std::max(std::abs(z[cut]), kNearlyZero), z[cut]);
    merge.kept.push_back(cut);
    order.erase(order.begin() + cut);
  }
  std::ranges::sort(order, {}, [&](int32_t j) { return std::pair(d[j], j); });
  const size_t always_kept = merge.kept.size();
  for (const int32_t j : order) {
    if (std::abs(z[j]) <= update.negligible_z) continue;
    if (merge.kept.size() > always_kept) {
      const int32_t i = merge.kept.back();
      if (std::abs((d[j] - d[i]) * z[i] * z[j]) <= roundoff_ * (z[i] * z[i] + z[j] * z[j])) {
        Rotate(merge, update, i, j);
        merge.kept.pop_back();
      }
    }
    merge.kept.push_back(j);
  }

  std::vector<bool> is_kept(merge.size);
  for (const int32_t j : merge.kept) is_kept[j] = true;
  auto vacant = static_cast<int32_t>(merge.kept.size());
  for (int32_t j = 0; j < std::ssize(merge.kept); ++j) {
    if (is_kept[j]) continue;
    while (!is_kept[vacant]) ++vacant;
    merge.moves.emplace_back(j, vacant++);
  }
}

absl::Status MergeTree::Conquer(Merge& merge, scheduler::Team* team) {
  Update update = Join(merge);
  Deflate(merge, update);
  double* const values = &values_[merge.first];
  double* const first_row = &first_row_[merge.first];
  double* const last_row = &last_row_[merge.first];
  for (const Merge::Rotation& turn : merge.rotations) {
    if (turn.from < merge.size)
      values[turn.from] = std::ldexp(update.d[turn.from], update.exponent);
  }

  const auto kept = [&](const double* all) {
    std::vector<double> some;
    some.reserve(merge.kept.size() + cpu::kPoleMultiple);
    for (const int32_t j : merge.kept) some.push_back(all[j]);
    return some;
  };
  std::vector<double> poles = kept(update.d.data()), one = kept(first_row), other = kept(last_row);
  if (is_svd_ && poles.size() > 1) poles[1] = std::max(poles[1], kNearlyZero);
  merge.secular = Secular(std::move(poles), kept(update.z.data()), is_svd_);
  HETD_RETURN_IF_ERROR(merge.secular.Solve(one, other, team));

  for (const auto& [from, to] : merge.moves) {
    for (double* const row : {values, first_row, last_row}) row[to] = row[from];
  }
  for (int64_t i = 0; i < merge.secular.size(); ++i) {
    const double value = merge.secular.Value(i);
    values[i] = is_svd_ && value < 2 * kNearlyZero ? 0 : std::ldexp(value, update.exponent);
    first_row[i] = one[i];
    last_row[i] = other[i];
  }
  return absl::OkStatus();
}

absl::Status MergeTree::Solve(scheduler::Team& team) {
  return ForEach(team, size(), /*downwards=*/false,
                 [&](int64_t i, scheduler::Team* own) { return Conquer(merges_[i], own); });
}

absl::Status MergeTree::ForEach(
    scheduler::Team& team, int64_t max_size, bool downwards,
    absl::FunctionRef<absl::Status(int64_t, scheduler::Team*)> visit) const {
  // Below this, a merge has too little work to share.
  constexpr int64_t kLargeMerge = 400, kWorkForColumn = 4096;
  std::vector<std::vector<int64_t>> levels;
  for (int64_t i = 0; i < std::ssize(merges_); ++i) {
    if (merges_[i].size > max_size) continue;
    levels.resize(std::max<size_t>(levels.size(), merges_[i].height));
    levels[merges_[i].height - 1].push_back(i);
  }
  if (downwards) std::ranges::reverse(levels);
  for (const std::vector<int64_t>& level : levels) {
    HETD_RETURN_IF_ERROR(
        cpu::Share(&team, std::ssize(level), kWorkForColumn * size(), [&](int64_t i) {
          // Only a team can fail a merge.
          if (merges_[level[i]].size < kLargeMerge) visit(level[i], nullptr).IgnoreError();
        }));
    for (const int64_t i : level) {
      if (merges_[i].size >= kLargeMerge) HETD_RETURN_IF_ERROR(visit(i, &team));
    }
  }
  return absl::OkStatus();
}

std::vector<int64_t> MergeTree::Largest(int64_t count) const {
  std::vector<int64_t> order(size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {},
                    [&](int64_t j) { return std::pair(is_svd_ ? -values_[j] : values_[j], j); });
  order.erase(is_svd_ ? order.begin() + count : order.begin(),
              is_svd_ ? order.end() : order.end() - count);
  return order;
}

}  // namespace hetd::dense
