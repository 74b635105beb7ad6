#include "kernels/dense/spectra/secular.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>
#include <numeric>
#include <utility>

#include "base/rounding.h"
#include "base/status_macros.h"
#include "kernels/dense/cpu/share.h"

namespace hetd::dense {
namespace {

using cpu::SecularLoops;

constexpr double kEpsilon = std::numeric_limits<double>::epsilon();
constexpr int64_t kDivisionWork = 32;  // In flops, for each pole.

// An open interval on one side of 0.
struct Bracket {
  bool Holds(double x) const { return low < x && x < high; }
  // Halves the count of doubles in it, so that 64 steps reach a root of any magnitude.
  double Middle() const {
    const auto bits = [](double x) { return std::bit_cast<uint64_t>(std::abs(x)); };
    return std::copysign(std::bit_cast<double>(std::midpoint(bits(low), bits(high))), low + high);
  }

  double low, high;
};

// The t within the bracket for which c - near / t + far / (gap - t) = 0, or else its middle.
double SolveModel(double c, double near, double far, double gap, const Bracket& bracket) {
  const double sum = c * gap + near + far, difference = c * gap - near + far;
  const double q =
      (sum + std::copysign(std::sqrt(difference * difference + 4 * near * far), sum)) / 2;
  if (const double t = near * gap / q; bracket.Holds(t)) return t;
  return bracket.Holds(q / c) ? q / c : bracket.Middle();
}

}  // namespace

Secular::Secular(std::vector<double> d, std::vector<double> z, bool is_svd)
    : size_(std::ssize(d)), is_svd_(is_svd), d_(std::move(d)), z_(std::move(z)) {
  constexpr double kBeyondAllRoots = 1024;
  d_.resize(RoundUp(size_, cpu::kPoleMultiple), kBeyondAllRoots);
  z_.resize(d_.size());
}

// Li's iteration: each step solves a model with the two nearest poles, and it changes between his
// two ways of weighting them whenever one is slow.
cpu::Root Secular::FindRoot(int64_t i) const {
  constexpr int kStepsBeforeHalving = 12;
  const cpu::Poles all = poles();
  if (size_ == 1) return {d_[0], z_[0] * z_[0]};
  int64_t near = i, far = i + 1 < size_ ? i + 1 : i - 1;
  // The last root is at most ‖z‖² above its pole, and any other is nearer to one of two.
  double offset = far > near ? all.Gap(d_[far], d_[near]) / 2
                             : std::inner_product(z_.begin(), z_.end(), z_.begin(), 0.0);
  Bracket bracket{0, 2 * offset};
  bool has_exact_weight = true;
  double before = HUGE_VAL;
  for (int step = 0;; ++step) {
    const SecularLoops::Sums sums = SecularLoops::Get().sum(all, {d_[near], offset});
    const double weight = z_[near] * z_[near], rest = 1 + sums.below + sums.above;
    const double value = rest - weight / offset;
    const double noise = 2 * kEpsilon * (1 - sums.below + sums.above + std::abs(weight / offset));
    if (!(std::abs(value) > noise)) break;
    if (step == 0 && far > near && value < 0) {
      std::swap(near, far);
      offset = -offset;
      bracket = {2 * offset, 0};
      continue;
    }
    (value < 0 ? bracket.low : bracket.high) = offset;
    if (std::abs(value) > before / 10) has_exact_weight = !has_exact_weight;
    before = std::abs(value);

    const double gap = all.Gap(d_[far], d_[near]), to_far = gap - offset;
    const double behind = has_exact_weight ? 0 : (far > near ? sums.below_slope : sums.above_slope);
    const double ahead = has_exact_weight ? sums.below_slope + sums.above_slope
                                          : (far > near ? sums.above_slope : sums.below_slope);
    const double next =
        step > kStepsBeforeHalving && step % 2 == 0
            ? bracket.Middle()
            : SolveModel(rest + offset * behind - to_far * ahead, weight + offset * offset * behind,
                         to_far * to_far * ahead, gap, bracket);
    if (!bracket.Holds(next)) break;
    offset = next;
  }
  return {d_[near], offset};
}

absl::Status Secular::Solve(std::vector<double>& one, std::vector<double>& other,
                            scheduler::Team* team) {
  constexpr int64_t kChunk = 4 * cpu::kPoleMultiple;
  const auto in_chunks = [&](const auto& body) {
    return cpu::Share(team, CeilDiv(size_, kChunk), kDivisionWork * size_ * size_,
                      [&](int64_t c) { body(c * kChunk, std::min((c + 1) * kChunk, size_)); });
  };
  const SecularLoops& loops = SecularLoops::Get();
  roots_.resize(size_);
  HETD_RETURN_IF_ERROR(in_chunks([&](int64_t first, int64_t end) {
    for (int64_t i = first; i < end; ++i) roots_[i] = FindRoot(i);
  }));

  std::vector<double> squares(z_.size());
  HETD_RETURN_IF_ERROR(in_chunks([&](int64_t first, int64_t end) {
    loops.weigh(poles(), roots_.data(), first, end, squares.data());
  }));
  for (int64_t j = 0; j < size_; ++j) z_[j] = std::copysign(std::sqrt(squares[j]), z_[j]);

  one.resize(z_.size());
  other.resize(z_.size());
  const std::vector<double> old_one = one, old_other = other;
  left_scales_.resize(size_);
  right_scales_.resize(size_);
  return in_chunks([&](int64_t first, int64_t end) {
    for (int64_t i = first; i < end; ++i) {
      const auto products = loops.project(poles(), roots_[i], old_one.data(), old_other.data());
      left_scales_[i] = 1 / std::sqrt(1 + products.weighted_squares);
      right_scales_[i] = 1 / std::sqrt(products.squares);
      one[i] = products.with_one * right_scales_[i];
      other[i] = products.with_other * right_scales_[i];
    }
  });
}

double Secular::Value(int64_t i) const {
  const auto [base, offset] = roots_[i];
  return is_svd_ ? std::sqrt(std::fma(base, base, offset)) : base + offset;
}

void Secular::FillVector(Side side, int64_t i, int64_t first, int64_t end, double* to) const {
  const bool is_left = side == Side::kLeft;
  const double scale = (is_left ? left_scales_ : right_scales_)[i];
  SecularLoops::Get().fill(poles(), roots_[i], scale, is_left, first, end, to);
  if (is_left && first == 0) to[0] = -scale;
}

}  // namespace hetd::dense
