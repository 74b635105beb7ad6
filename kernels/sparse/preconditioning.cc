#include "kernels/sparse/preconditioning.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "base/status_macros.h"
#include "kernels/sparse/complex.h"
#include "kernels/sparse/forecast.h"

namespace hetd::sparse {
namespace {

using scheduler::Team;

// Where multigrid starts to pay, as measured on squares, cubes and meshes of tetrahedra. It costs
// as much as 130 of Jacobi's iterations with its set-up, and 50 without.
struct BreakEven {
  int64_t rows;
  double eigenvalue;  // See forecast.h.
};
constexpr BreakEven BreakEvenFor(Solves solves) {
  return solves == Solves::kMany ? BreakEven{500, 0.05} : BreakEven{2500, 0.007};
}
constexpr double kMildContrast = 100;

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
                               Solves solves, NearNullSpace modes) {
  using enum MultigridFallback;
  const SlicedRows<T> a = matrix.AsRows<T>();
  if (is_auto) {
    const bool may_be_any = !modes.vectors.empty() || matrix.is_complex();
    const double least = BreakEvenFor(solves).eigenvalue;
    HETD_ASSIGN_OR_RETURN(const bool is_easy, IsDominant(team, a, least, may_be_any));
    if (is_easy) return Choice{Preconditioning::kJacobi, kDominantDiagonal};
    if (!may_be_any && matrix.contrast().value_or(HUGE_VAL) <= kMildContrast) {
      HETD_ASSIGN_OR_RETURN(const bool is_shallow, IsShallow(team, a, least));
      if (is_shallow) return Choice{Preconditioning::kJacobi, kSmall};
    }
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
                                                   Preconditioning wanted, Solves solves) {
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
  if (wanted == kAuto && a.given().rows < BreakEvenFor(solves).rows)
    return Choice{kJacobi, MultigridFallback::kSmall};
  return std::nullopt;
}

absl::StatusOr<Choice> ChooseAndSetUp(Team& team, const Matrix& a, const Method& method,
                                      Preconditioning wanted, Solves solves, NearNullSpace modes) {
  const auto set_up = a.type() == scheduler::ElementType::kF32 ? SetUpIn<float> : SetUpIn<double>;
  return set_up(team, a, method, wanted == Preconditioning::kAuto, solves, std::move(modes));
}

}  // namespace hetd::sparse
