#include "kernels/sparse/preconditioning.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <cmath>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "kernels/prepared/parallel.h"
#include "kernels/sparse/complex.h"

namespace hetd::sparse {
namespace {

using scheduler::Team;

// With fewer rows, or fewer that are hard, Jacobi's iterations take little longer than a set-up.
constexpr int64_t kMinRowsForMultigrid = 5000;
// If each row's sum is this much of its diagonal, CG needs at most about 120 of them.
constexpr double kEasyExcess = 0.015;
constexpr double kMildContrast = 100;

// A row's sum over its diagonal. By magnitudes, all other entries count against that.
template <typename T>
double ExcessOf(const SlicedRows<T>& a, int64_t row, bool by_magnitudes) {
  double diagonal = 0, others = 0;
  a.ForEachIn(row, [&](int64_t column, double value) {
    diagonal += column == row ? value : 0;
    others += column == row ? 0 : by_magnitudes ? std::abs(value) : value;
  });
  return 1 + (by_magnitudes ? -others / std::abs(diagonal) : others / diagonal);
}

// Whether few rows are hard: those that nearly annihilate a constant or, if the near null space may
// be anything, whose diagonal hardly dominates.
template <typename T>
absl::StatusOr<bool> IsEasyForJacobi(Team& team, const SlicedRows<T>& a, bool by_magnitudes) {
  const int64_t enough = std::min(kMinRowsForMultigrid, a.rows / 2);
  std::atomic<int64_t> hard = 0;
  const auto count = [&](int64_t first, int64_t end) {
    if (hard >= enough) return;
    int64_t found = 0;
    for (int64_t row = first; row < end; ++row)
      found += ExcessOf(a, row, by_magnitudes) < kEasyExcess ? 1 : 0;
    hard += found;
  };
  HETD_RETURN_IF_ERROR(prepared::ForEachChunk(team, a.rows, prepared::kChunkElements / 16, count));
  return hard < enough;
}

// Whether every row is a few links from one that is tied to the ground. Without contrast, CG takes
// about five iterations for each link, and multigrid with its set-up as long as 130 of them.
template <typename T>
bool IsShallow(const SlicedRows<T>& a) {
  constexpr int kMaxDepth = 24;
  constexpr int64_t kMaxRows = 250'000;  // Few larger ones are, and the search has one core.
  if (a.rows > kMaxRows) return false;
  std::vector<uint8_t> is_reached(a.rows);
  std::vector<int64_t> reached;
  const auto reach = [&](int64_t row) {
    if (std::exchange(is_reached[row], 1) == 0) reached.push_back(row);
  };
  for (int64_t row = 0; row < a.rows; ++row) {
    if (ExcessOf(a, row, /*by_magnitudes=*/false) >= kEasyExcess) reach(row);
  }
  for (size_t depth = 0, next = 0; depth < kMaxDepth; ++depth) {
    for (const size_t end = reached.size(); next < end; ++next)
      a.ForEachIn(reached[next], [&](int64_t column, double) { reach(column); });
  }
  return std::ssize(reached) == a.rows;
}

// Whether each link leads to several times as many rows as the last, until they are much of the
// matrix. So it is in a random network, which has no smooth errors for a coarse level to stand for.
template <typename T>
bool IsExpander(const SlicedRows<T>& a) {
  constexpr size_t kGrowth = 3;
  std::vector<bool> is_reached(a.rows);
  std::vector<int64_t> front = {a.rows / 2}, next;
  is_reached[front[0]] = true;
  for (int depth = 1;; ++depth, std::swap(front, next)) {
    next.clear();
    for (const int64_t row : front) {
      a.ForEachIn(row, [&](int64_t column, double) {
        if (!is_reached[column]) next.push_back(column);
        is_reached[column] = true;
      });
    }
    if (next.size() < kGrowth * front.size()) return false;
    if (8 * std::ssize(next) > a.rows) return depth > 2;  // One dense row can do it in two.
  }
}

// A system such as elasticity annihilates a constant in each of a node's unknowns alone, where a
// scalar equation annihilates only their sum.
template <typename T>
int FindBlockSize(const SlicedRows<T>& a) {
  constexpr int64_t kSamples = 211;
  constexpr double kNearlyZero = 0.01;
  for (const int size : {6, 3, 2}) {
    int64_t fitting = 0;
    for (int64_t sample = 0; sample < kSamples && a.rows % size == 0; ++sample) {
      std::array<double, 6> sums = {};
      double scale = 0, worst = 0;
      a.ForEachIn(sample * 2654435761 % a.rows, [&](int64_t column, double value) {
        sums[column % size] += value;
        scale = std::max(scale, std::abs(value));
      });
      for (const double sum : sums) worst = std::max(worst, std::abs(sum));
      fitting += worst < kNearlyZero * scale ? 1 : 0;
    }
    if (2 * fitting > kSamples) return size;
  }
  return 1;
}

template <typename T>
absl::StatusOr<Choice> SetUpIn(Team& team, const Matrix& matrix, const Method& method, bool is_auto,
                               NearNullSpace modes) {
  using enum MultigridFallback;
  const SlicedRows<T> a = matrix.AsRows<T>();
  if (is_auto) {
    const bool may_be_any = !modes.vectors.empty() || matrix.is_complex();
    HETD_ASSIGN_OR_RETURN(const bool is_easy, IsEasyForJacobi(team, a, may_be_any));
    if (is_easy) return Choice{Preconditioning::kJacobi, kDominantDiagonal};
    if (!may_be_any && matrix.contrast().value_or(HUGE_VAL) <= kMildContrast && IsShallow(a))
      return Choice{Preconditioning::kJacobi, kSmall};
    if (!may_be_any && IsExpander(a)) return Choice{Preconditioning::kJacobi, kNoCoarsening};
  }
  if (matrix.is_complex()) modes = RealNearNullSpace(modes);
  if (modes.block_size == 0) modes.block_size = FindBlockSize(a);
  bool is_symmetric = method.needs_positive_definite;
  if (!is_symmetric) {
    HETD_ASSIGN_OR_RETURN(is_symmetric, IsSymmetric(a, team));
  }
  const multigrid::BuildOptions options = {
      .modes = modes,
      .is_symmetric = is_symmetric,
      .noise = matrix.survey().noise,
      .is_singular = matrix.survey().is_singular(),
      .must_be_definite = is_auto || method.needs_positive_definite,
      .must_be_linear = method.can_diverge};
  absl::StatusOr<multigrid::Hierarchy> built = multigrid::BuildHierarchy(team, a, options);
  if (is_auto && absl::IsResourceExhausted(built.status()))
    return Choice{Preconditioning::kJacobi, kNoMemory};
  HETD_RETURN_IF_ERROR(built.status());
  if (is_auto && (built->is_indefinite || built->has_stalled))
    return Choice{Preconditioning::kJacobi, built->is_indefinite ? kIndefinite : kNoCoarsening};
  if (built->stages.empty()) {
    return absl::FailedPreconditionError(
        "the matrix is not positive definite, as a coarse level of multigrid shows");
  }
  return Choice{Preconditioning::kAmg, kNone,
                std::make_shared<multigrid::Hierarchy>(*std::move(built))};
}

}  // namespace

absl::Status CheckNearNullSpace(const Matrix& a, const NearNullSpace& modes) {
  const int64_t rows = a.given().rows, count = std::ssize(modes.vectors) / rows;
  const int most = kMaxBlockSize / (a.is_complex() ? 2 : 1);
  if (modes.block_size < 0 || modes.block_size > most ||
      rows % std::max(modes.block_size, 1) != 0) {
    return absl::InvalidArgumentError(absl::StrFormat(
        "the block size must be from 1 to %d and divide the matrix's %d rows", most, rows));
  }
  if (count * rows != std::ssize(modes.vectors) || count > most) {
    return absl::InvalidArgumentError(
        absl::StrFormat("the near null space must be at most %d vectors of %d rows", most, rows));
  }
  for (int64_t k = 0; k < count; ++k) {
    const auto vector = absl::MakeSpan(modes.vectors).subspan(k * rows, rows);
    const bool is_finite =
        std::ranges::all_of(vector, [](double x) { return std::abs(x) < 1e100; });
    if (is_finite && std::ranges::any_of(vector, [](double x) { return x != 0; })) continue;
    return absl::InvalidArgumentError(
        absl::StrFormat("vector %d of the near null space %s", k + 1,
                        is_finite ? "is zero" : "holds NaN or a number above 1e100"));
  }
  return absl::OkStatus();
}

absl::StatusOr<std::optional<Choice>> ChooseAtOnce(const Matrix& a, const Method& method,
                                                   Preconditioning wanted) {
  using enum Preconditioning;
  if (wanted == kNone) return Choice{kNone};
  const bool must_be_positive = method.needs_positive_definite;
  if (wanted == kAuto && a.zero_diagonal() && !must_be_positive)
    return Choice{kNone, MultigridFallback::kZeroDiagonal};
  const std::optional<int64_t> row =
      a.zero_diagonal() || !must_be_positive ? a.zero_diagonal() : a.negative_diagonal();
  if (row) {
    return absl::FailedPreconditionError(
        absl::StrCat(must_be_positive ? "the matrix is not positive definite"
                     : wanted == kAmg ? "multigrid fails"
                                      : "Jacobi's preconditioner fails",
                     ": the diagonal is ", a.zero_diagonal() ? "zero" : "negative", " in column ",
                     a.GivenIndex(*row) + 1));
  }
  if (wanted == kJacobi) return Choice{kJacobi};
  if (wanted == kAuto && a.given().rows < kMinRowsForMultigrid)
    return Choice{kJacobi, MultigridFallback::kSmall};
  return std::nullopt;
}

absl::StatusOr<Choice> ChooseAndSetUp(Team& team, const Matrix& a, const Method& method,
                                      Preconditioning wanted, NearNullSpace modes) {
  const auto set_up = a.type() == scheduler::ElementType::kF32 ? SetUpIn<float> : SetUpIn<double>;
  return set_up(team, a, method, wanted == Preconditioning::kAuto, std::move(modes));
}

}  // namespace hetd::sparse
