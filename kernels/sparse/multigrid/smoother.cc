#include "kernels/sparse/multigrid/smoother.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>
#include <utility>

#include "kernels/prepared/handle.h"
#include "kernels/prepared/host_steps.h"
#include "kernels/sparse/multigrid/product.h"
#include "kernels/sparse/multigrid/tuning.h"
#include "kernels/sparse/storage/irregular.h"

namespace hetd::sparse::multigrid {
namespace {

using scheduler::Team;
using scheduler::Tile;

// Of a symmetric tridiagonal matrix, by bisection on Sturm's sequence.
double LargestEigenvalue(const std::vector<double>& diagonal, const std::vector<double>& beside,
                         double bound) {
  double low = 0, high = bound;
  for (int halving = 0; halving < 30; ++halving) {
    const double middle = (low + high) / 2;
    double pivot = diagonal[0] - middle;
    for (size_t i = 1; i < diagonal.size() && pivot < 0; ++i)
      pivot = diagonal[i] - middle - beside[i - 1] * beside[i - 1] / pivot;
    (pivot < 0 ? high : low) = middle;
  }
  return high;
}

// Lanczos's method in the inner product of D, or else the power method.
template <typename T>
class RadiusEstimator {
 public:
  RadiusEstimator(Team& team, const Level& level, const PackedMatrix& scaled, Tile vectors)
      : team_(team),
        level_(level),
        scaled_(scaled),
        previous_(vectors.Cols(0, 1)),
        current_(vectors.Cols(1, 1)),
        next_(vectors.Cols(2, 1)) {}

  absl::StatusOr<double> Run(bool is_symmetric) {
    HETD_RETURN_IF_ERROR(Randomise());
    HETD_ASSIGN_OR_RETURN(const Dots first, Subtract(0));
    // The vectors are not normalised. These are the lengths of the current one and the last.
    double length = std::sqrt(first.own), last_length = HUGE_VAL;
    std::vector<double> alphas, betas;
    for (int step = 0; step < kLanczosSteps && length > 0; ++step) {
      std::swap(previous_, current_);
      std::swap(current_, next_);
      const double beta = is_symmetric ? length / last_length : 0;
      const Product product = {
          .m = &scaled_, .in = current_, .out = next_, .u = previous_, .beta = -beta * beta};
      HETD_RETURN_IF_ERROR(RunNow({product}, team_));
      HETD_ASSIGN_OR_RETURN(Dots dots, Subtract(0));
      alphas.push_back(dots.with_current / (length * length));
      if (is_symmetric) {
        HETD_ASSIGN_OR_RETURN(dots, Subtract(alphas.back()));
      }
      last_length = std::exchange(length, std::sqrt(dots.own));
      betas.push_back(length / last_length);
      if (!(betas.back() > 1e-4)) break;  // The space is exhausted.
    }
    if (alphas.empty()) return scaled_.norm;
    return is_symmetric ? LargestEigenvalue(alphas, betas, scaled_.norm) : betas.back();
  }

 private:
  struct Dots {
    double own = 0, with_current = 0;
  };

  static T* DataOf(const Tile& tile) { return prepared::ElementsOf<T>(tile).data(); }

  // Each unknown gets about the same energy, so that none hides behind the others' scale.
  absl::Status Randomise() {
    const int size = level_.block_size;
    double reference = 0;
    for (size_t i = 0; i < level_.inverse.size() && reference == 0; ++i)
      reference = std::abs(level_.inverse[i]);
    return prepared::ForEach(team_, level_.order(), prepared::kChunkElements / 4, [&](int64_t i) {
      const double inverse = std::abs(level_.inverse[i * size + i % size]);
      DataOf(next_)[i] =
          static_cast<T>(inverse > 0 ? Irregular(i) * std::sqrt(inverse / reference) : 0);
    });
  }

  // Takes `factor` times the current vector from the next, and returns that one's inner products.
  absl::StatusOr<Dots> Subtract(double factor) {
    T* const next = DataOf(next_);
    const T* const current = DataOf(current_);
    const auto add_up = [&](auto size, int64_t first, int64_t end, Dots& dots) {
      for (int64_t i = first * size; i < end * size && factor != 0; ++i)
        next[i] -= static_cast<T>(factor) * current[i];
      for (int64_t node = first; node < end; ++node) {
        for (int64_t i = node * size; i < (node + 1) * size; ++i) {
          double weighted = 0;
          for (int c = 0; c < size; ++c)
            weighted += level_.diagonal[i * size + c] * next[node * size + c];
          if (level_.diagonal[i * size + i % size] < 0) weighted = -weighted;
          dots.own += weighted * next[i];
          dots.with_current += weighted * current[i];
        }
      }
    };
    const auto fill = [&](int64_t first, int64_t end, Dots& dots) {
      WithSizes(level_.block_size, level_.block_size,
                [&](auto size, auto) { add_up(size, first, end, dots); });
    };
    const int64_t grain =
        prepared::kChunkElements / 4 / (int64_t{level_.block_size} * level_.block_size);
    HETD_ASSIGN_OR_RETURN(const std::vector<Dots> parts,
                          prepared::MapChunks<Dots>(team_, level_.nodes, grain, fill));
    Dots all;
    for (const Dots& part : parts) all = {all.own + part.own, all.with_current + part.with_current};
    return all;
  }

  Team& team_;
  const Level& level_;
  const PackedMatrix& scaled_;
  Tile previous_, current_, next_;
};

}  // namespace

absl::StatusOr<double> BoundSpectrum(Team& team, const Level& level, const PackedMatrix& scaled,
                                     bool is_symmetric) {
  // With a dominant diagonal, Gershgorin's bound is close enough not to be worth improving on a
  // large level.
  constexpr double kDominantBound = 2.001;
  constexpr int64_t kLarge = 200'000;
  if (!(scaled.norm > 0)) return 1;
  if (scaled.norm < kDominantBound && (level.order() > kLarge || !is_symmetric)) return scaled.norm;
  HETD_ASSIGN_OR_RETURN(const auto buffer, prepared::Allocate(team.lease(), "lanczos",
                                                              scaled.type(), level.order(), 3));
  const Tile vectors = Tile::Of(*buffer);
  HETD_ASSIGN_OR_RETURN(
      const double estimate,
      scaled.type() == scheduler::ElementType::kF32
          ? RadiusEstimator<float>(team, level, scaled, vectors).Run(is_symmetric)
          : RadiusEstimator<double>(team, level, scaled, vectors).Run(is_symmetric));
  const double bound = estimate * (is_symmetric ? kLanczosMargin : kPowerMargin);
  return bound > 0 ? std::min(bound, scaled.norm) : scaled.norm;
}

std::vector<double> SmootherWeights(double radius, int degree, bool is_symmetric) {
  std::vector<double> weights(degree, kPlainWeight / radius);
  const double low = radius / SmoothedRange(degree), centre = (radius + low) / 2;
  for (int k = 0; k < degree && is_symmetric; ++k) {
    weights[k] = 1 / (centre + (radius - centre) * std::cos(std::numbers::pi * (k + 0.5) / degree));
  }
  return weights;
}

}  // namespace hetd::sparse::multigrid
