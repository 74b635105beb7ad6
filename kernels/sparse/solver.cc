#include "kernels/sparse/solver.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_format.h"

namespace hetd::sparse {
namespace {

using scheduler::Buffer;
using scheduler::Call;
using scheduler::Group;
using scheduler::Scalar;
using scheduler::TaskStream;
using scheduler::Tile;
using Vectors = Blocks::Vectors;

// A stencil with even coefficients has a contrast below this, and the tolerance allows for it.
constexpr double kUsualContrast = 100;
// What is assumed of a matrix whose contrast is not known, until its error has been estimated.
constexpr double kAssumedContrast = 1e5;
// An answer is refined if its error may be this many times the tolerance.
constexpr double kSlack = 100;
// An answer that may be off by more than this, relative to its largest element, is none.
constexpr double kMaxError = 1e-2;

struct Precision {
  double epsilon;
  int range;             // Of the exponents of scales.
  double min_reduction;  // Below it, the squares in a cycle would underflow.
  double safe_contrast;  // Up to it, rounding cannot spoil an answer.
  double good_error;     // An estimate that is not worth making sharper.
};
constexpr Precision kSingle = {std::numeric_limits<float>::epsilon(), 120, 1e-13, 1e3, 1e-3};
constexpr Precision kDouble = {std::numeric_limits<double>::epsilon(), 1000, 1e-60, 1e6, 1e-4};

// ‖r‖₂ and ‖W r‖₂, where W holds the inverse of each row's scale. So the second is in the units of
// x.
struct Norms {
  // How many times too large it is.
  double Over(const Norms& most) const {
    return std::max(plain / most.plain, weighted == 0 ? 0 : weighted / most.weighted);
  }

  double plain = 0;
  double weighted = 0;
};

// A right-hand side on its way to a solution.
struct System {
  Vectors v;
  Norms scales;  // Powers of two that bring the norms of b near 1.
  Norms residual;
  double residual_sum = 0;  // The 1-norm.
  int64_t iterations = 0;
  absl::Status failure;
};

absl::Status Unsound() { return absl::InvalidArgumentError("the table of slices is malformed"); }

// `v` with one tile in another's role.
Vectors With(Vectors v, Vector role, std::optional<Tile> tile) {
  v[role] = tile;
  return v;
}

// The residual that the recurrences carry drifts from b − A x. So a solve is a series of cycles,
// each of which starts from the true residual, and mostly there is one. The true residual is summed
// in twice the precision, so further cycles are steps of iterative refinement.
class Solver {
 public:
  Solver(const Problem& problem, const scheduler::Machine& machine)
      : problem_(problem),
        machine_(machine),
        blocks_(problem.a, machine),
        precision_(is_f32() ? kSingle : kDouble) {
    main_.v[kB] = problem.b;
    main_.v[kX] = problem.x;
    main_.v[kD] = main_.v[kW] = problem.inverse_diagonal;
    for (int column = 0; const Vector vector : {kR, kQ, kP, kShadow, kT}) {
      if (column < problem.work.cols()) main_.v[vector] = problem.work.Cols(column++, 1);
    }
  }

  TaskStream Solve() {
    co_yield Group(blocks_.Survey());
    if (!blocks_.is_sound()) main_.failure = Unsound();
    if (is_well(main_)) co_yield Group(FindAnswer());
    const int first = problem_.keeps_iterate && !blocks_.failed() ? 1 : 0;
    for (int i = first; i < 2 && !is_well(main_); ++i) {
      const Tile output = i == 0 ? problem_.x : problem_.outcome;
      Call call =
          blocks_.failed() ? PassFailure(*blocks_.failed(), output) : Fail(output, main_.failure);
      co_yield std::move(call);
    }
    if (is_well(main_)) co_yield Store(problem_.outcome, Outcome());
  }

 private:
  bool is_f32() const { return problem_.b.type() == scheduler::ElementType::kF32; }
  bool is_well(const System& system) const { return system.failure.ok() && !blocks_.failed(); }
  bool can_iterate(const System& system) const {
    return is_well(system) && system.iterations < problem_.most_iterations;
  }
  double sum(int k) const { return blocks_.sums()[k]; }
  double relative_residual() const { return b_norm_ > 0 ? main_.residual.plain / b_norm_ : 0; }
  std::vector<double> Outcome() const {
    return {static_cast<double>(main_.iterations), relative_residual()};
  }

  double ScaleFor(double norm) const {
    if (!(norm > 0)) return 1;
    return std::ldexp(1.0, std::clamp(-std::ilogb(norm), -precision_.range, precision_.range));
  }
  double ScaleForSum(double sum) const { return ScaleFor(sum / std::sqrt(problem_.a.rows)); }

  Tile NewVector(const char* name) {
    return Tile::Of(
        *scratch_.emplace_back(Buffer::Scratch(name, problem_.b.type(), problem_.a.rows, 1)));
  }

  void Announce(int64_t iterations, double residual) const {
    machine_.Announce("solver.iterations", Scalar::Integer(iterations));
    machine_.Announce("solver.relative_residual", Scalar::Real(residual));
  }

  template <typename... Arguments>
  static void Refuse(System& system, const absl::FormatSpec<Arguments...>& format,
                     const Arguments&... arguments) {
    system.failure.Update(absl::FailedPreconditionError(absl::StrFormat(format, arguments...)));
  }

  TaskStream Apply(Update which, Vectors v, double a = 0, double b = 0) {
    co_yield Group(blocks_.Apply(which, &v, a, b));
  }

  // It waits for its sums.
  TaskStream Sum(Update which, Vectors v, double a = 0, double b = 0) {
    co_yield Group(blocks_.Apply(which, &v, a, b));
    co_yield blocks_.Total();
  }

  TaskStream Multiply(Product kind, Tile in, Tile out, std::optional<Tile> against = std::nullopt) {
    const Blocks::Factors factors{kind, in, out, against};
    co_yield Group(blocks_.Multiply(factors));
  }

  // Of the vector in the role of r, which `factor` and `diagonal` have multiplied.
  TaskStream TakeNorms(const System* system, Vector role, Norms* norms, double factor = 1,
                       std::optional<Tile> diagonal = std::nullopt) {
    const Vectors v = With(With(system->v, kR, system->v[role]), kD, diagonal);
    const double most = std::ldexp(1.0, precision_.range);
    const double a = std::clamp(system->scales.plain / factor, 1 / most, most);
    const double b = std::clamp(system->scales.weighted / factor, 1 / most, most);
    co_yield Group(Sum(kNorms, v, a, b));
    *norms = {std::sqrt(sum(0)) / a / factor, std::sqrt(sum(1)) / b / factor};
  }

  TaskStream TakeResidual(System* system) {
    const Vectors& v = system->v;
    co_yield Group(Multiply(kRemainder, *v[kX], *v[kR], v[kB]));
    co_yield Group(TakeNorms(system, kR, &system->residual));
    system->residual_sum = sum(2);
    if (!std::isfinite(system->residual.plain + system->residual.weighted)) {
      Refuse(*system, "the residual is not finite at iteration %d", system->iterations);
    }
    if (system == &main_) Announce(main_.iterations, relative_residual());
  }

  // The largest magnitude, or infinity if there is a NaN.
  Call TakeLargest(const Tile& vector, double* largest) {
    return blocks_.Read(vector, [this, largest](const std::byte* bytes) {
      *largest = 0;
      for (int64_t i = 0; i < problem_.a.rows; ++i) {
        const double value = is_f32() ? reinterpret_cast<const float*>(bytes)[i]
                                      : reinterpret_cast<const double*>(bytes)[i];
        *largest = std::isnan(value) ? HUGE_VAL : std::max(*largest, std::abs(value));
      }
    });
  }

  // Runs the recurrences from the true residual until theirs is within `target`, and says whether
  // it came to be. An iteration knows only one norm, so they pause for the other to be taken.
  TaskStream Cycle(System* system, Norms target, bool* has_arrived) {
    const int64_t first = system->iterations;
    const double first_residual = relative_residual();
    Krylov krylov(problem_.method, blocks_, system->v, [&](const Krylov& now) {
      if (system == &main_) Announce(first + now.iterations(), first_residual * now.reduction());
    });
    const std::optional<Tile> left =
        problem_.method == Method::kBicgstab ? system->v[kD] : std::nullopt;
    double size = system->residual_sum;
    if (left) {
      co_yield Group(Sum(kMeasure, With(With(system->v, kB, system->v[kR]), kW, left)));
      size = sum(1);
    }
    const double scale = ScaleForSum(size);
    co_yield Group(krylov.Start(scale, problem_.most_iterations - first));

    *has_arrived = false;
    Norms norms = system->residual;
    for (double margin = 1; can_iterate(*system) && !*has_arrived; margin = 0.5) {
      const double least = std::min(margin / norms.Over(target), 0.9) * krylov.reduction();
      co_yield Group(krylov.Continue(std::max(least, precision_.min_reduction)));
      system->iterations = first + krylov.iterations();
      NoteTrouble(krylov, *system);
      if (!is_well(*system) || problem_.tolerance == 0) break;
      co_yield Group(TakeNorms(system, kR, &norms, scale, left));
      const bool is_spent = krylov.reduction() <= precision_.min_reduction;
      *has_arrived = norms.Over(target) <= 1;
      if (is_spent || krylov.breakdown() != kNoBreakdown) break;
    }
  }

  // A cycle whose steps are too small to be added to x one by one.
  TaskStream Refine(Norms target, bool* has_arrived) {
    main_.v[kX] = correction_;
    co_yield Group(Apply(kFill, main_.v, 0));
    co_yield Group(Cycle(&main_, target, has_arrived));
    main_.v[kX] = problem_.x;
    co_yield Group(Apply(kCorrect, With(main_.v, kP, correction_)));
  }

  // After a breakdown of BiCGStab that is not at the start, the next cycle has another shadow.
  // Nor does CG fail where its sums may have underflowed.
  void NoteTrouble(const Krylov& krylov, System& system) const {
    const Breakdown cause = krylov.breakdown();
    if (!std::isfinite(krylov.reduction())) {
      Refuse(system, "the residual is not finite at iteration %d", system.iterations);
    } else if ((cause == kIndefinite || cause == kBadDiagonal) &&
               krylov.reduction() > precision_.epsilon) {
      Refuse(
          system, "the matrix is not positive definite: %s at iteration %d",
          cause == kIndefinite ? "p'Ap is not above 0" : "its diagonal is not positive, as shows",
          system.iterations + 1);
    } else if (cause == kNoStep && krylov.iterations() == 0) {
      Refuse(system, "BiCGStab broke down at iteration %d", system.iterations + 1);
    }
  }

  // Runs cycles until the true residual is within `target`, or is no more than the rounding of x
  // leaves. That alone would hide errors, so the recurrences must have gone on to the target, and
  // `cycles` times: each time takes out most of the error that the last one's rounding put in.
  TaskStream Converge(Norms target, int cycles) {
    Norms best = {HUGE_VAL, HUGE_VAL}, floor;
    int arrivals = 0, stalls = 0;
    for (Norms aim = target; can_iterate(main_) && main_.residual.Over(target) > 1 && stalls < 3;) {
      bool has_arrived = false;
      TaskStream cycle = correction_ ? Refine(aim, &has_arrived) : Cycle(&main_, aim, &has_arrived);
      co_yield Group(std::move(cycle));
      if (is_well(main_)) co_yield Group(TakeResidual(&main_));
      if (!has_arrived || !is_well(main_) || main_.residual.Over(target) <= 1) continue;
      co_yield Group(Multiply(kMagnitudes, problem_.x, *main_.v[kQ]));
      co_yield Group(TakeNorms(&main_, kQ, &floor, 1));
      floor = {std::max(target.plain, precision_.epsilon * floor.plain),
               std::max(target.weighted, precision_.epsilon * floor.weighted)};
      if (++arrivals >= cycles && main_.residual.Over(floor) <= 1) co_return;
      if (main_.residual.plain > best.plain / 2 && main_.residual.weighted > best.weighted / 2)
        ++stalls;
      best = {std::min(best.plain, main_.residual.plain),
              std::min(best.weighted, main_.residual.weighted)};
      aim = {target.plain / 4, target.weighted / 4};
      if (!correction_) correction_ = NewVector("correction");
    }
    if (main_.residual.Over(target) > 1) RefuseUnconverged(target, stalls == 3);
  }

  void RefuseUnconverged(const Norms& target, bool has_stalled) {
    std::string why;
    if (has_stalled) {
      why = "; rounding keeps it from falling further, so raise the tolerance";
    } else if (main_.residual.plain <= target.plain) {
      why = "; rows of a small scale, or the differences within x, are not yet solved that well";
    }
    Refuse(main_,
           "no convergence: the relative residual is %.3g after %d iterations, and the tolerance "
           "%.3g%s",
           relative_residual(), main_.iterations, problem_.tolerance, why);
  }

  // Sets `*norm` to the least ‖W (b − c A 1)‖₂ over all c: what is left of b when a constant is
  // taken from the solution. If nothing is left then x is that constant, and it is `*whole`, which
  // is ‖W b‖₂.
  TaskStream TakeVariation(double* norm, double* whole) {
    const Vectors& v = main_.v;
    const double scale = main_.scales.weighted;
    co_yield Group(Apply(kFill, With(v, kX, v[kP]), 1));
    co_yield Group(Multiply(kPlain, *v[kP], *v[kQ]));
    // Where most of b cancels, a second pass finds the rest.
    double offset = 0, rest = 0;
    for (int pass = 0; pass < 2; ++pass) {
      co_yield Group(Sum(kOffset, v, offset, scale));
      if (pass == 0) *whole = std::sqrt(sum(0)) / scale;
      const double step = sum(2) > 0 ? sum(1) / sum(2) : 0;
      rest = sum(0) - step * sum(1);
      offset -= step / scale;
      if (rest > 1e-3 * sum(0)) break;
    }
    rest = std::sqrt(rest) / scale;
    const double noise = precision_.epsilon * *whole +
                         kDouble.epsilon * std::abs(offset) * std::sqrt(problem_.a.rows);
    *norm = rest > noise ? rest : *whole;
  }

  // Estimates ‖x − A⁻¹ b‖∞ / ‖x‖∞, with the entries of A taken as rounded. That is LAPACK's bound,
  // |A⁻¹| (|r| + ε |A| |x|), by a rough solve with A⁻¹ for |A⁻¹|. They are equal for an M-matrix,
  // and then a residual below half of each element gives it to within a factor of two. It leaves
  // `*error` empty if that solve does not converge.
  TaskStream EstimateError(std::optional<double>* error) {
    if (!probe_.v[kB]) {
      probe_.v = main_.v;
      for (const Vector own : {kB, kX, kW}) probe_.v[own] = NewVector("estimate");
    }
    double largest = 0;
    co_yield TakeLargest(problem_.x, &largest);
    const double scale = ScaleFor(largest), roundoff = precision_.epsilon / 2;
    const Vectors& v = probe_.v;
    // Rounding can tie a weakly held part to 0, where |x| would hide it. So no element counts as
    // small, unless the unknowns may have scales of their own.
    const double least = problem_.contrast > 0 ? 0.25 : std::sqrt(roundoff);
    // Unless A is positive definite, its diagonal may be far below the scale of its rows.
    const bool weighs = problem_.method == Method::kBicgstab && v[kD].has_value();
    if (weighs) co_yield Group(WeighRows(v));
    const Vectors weighted = With(main_.v, kW, weighs ? v[kW] : main_.v[kW]);
    co_yield Group(Apply(kUncertainty, weighted, scale, least));
    co_yield Group(Multiply(kMagnitudes, *v[kP], *v[kQ]));
    co_yield Group(Apply(kPerturbation, v, scale, 1 / roundoff));
    co_yield Group(Apply(kFill, v, 0));
    co_yield Group(Sum(kMeasure, v));
    probe_ = {.v = v, .scales = {ScaleForSum(sum(0)), 1}};

    // A small matrix that is singular may come within a half of each element by chance.
    const Norms target = {HUGE_VAL, std::min(0.5, 0.01 * std::sqrt(problem_.a.rows))};
    bool has_arrived = false;
    while (can_iterate(probe_) && !has_arrived) {
      co_yield Group(TakeResidual(&probe_));
      has_arrived = probe_.residual.Over(target) <= 1;
      if (is_well(probe_) && !has_arrived) co_yield Group(Cycle(&probe_, target, &has_arrived));
    }
    double spread = 0;
    co_yield TakeLargest(*v[kX], &spread);
    *error = has_arrived ? std::optional(roundoff * spread / scale / largest) : std::nullopt;
    co_yield Group(TakeResidual(&main_));
  }

  // For a matrix in which a small residual may go with a large error. Unless the estimate is small,
  // the weighted residual must come down to `tightest`.
  TaskStream Verify(Norms target, double tightest) {
    std::optional<double> error;
    if (!problem_.is_singular) co_yield Group(EstimateError(&error));
    const double wanted = kSlack * problem_.tolerance;
    if (tightest < target.weighted && error.value_or(HUGE_VAL) > precision_.good_error / 10) {
      target.weighted = tightest;
      co_yield Group(Converge(target, 2));
      if (is_well(main_)) co_yield Group(EstimateError(&error));
    }
    if (error && *error > wanted && can_iterate(main_)) {
      target.weighted = main_.residual.weighted * std::max(wanted / *error, precision_.epsilon);
      co_yield Group(Converge(target, 1));
      if (is_well(main_) && *error > precision_.good_error) co_yield Group(EstimateError(&error));
    }
    // For want of an estimate, the contrast and the residual each give the least that it could be.
    const double least =
        std::max(problem_.contrast * precision_.epsilon * kUsualContrast, relative_residual());
    if (error.value_or(least) > std::max(kMaxError, wanted)) {
      const std::string size = error ? absl::StrFormat("%.2g times", *error) : "as much as";
      Refuse(
          main_,
          "the matrix is too ill-conditioned for %s: rounding its entries may change x by %s its "
          "largest element",
          is_f32() ? "f32" : "f64", size);
    }
    if (!problem_.is_singular)
      machine_.Announce("solver.error_estimate", Scalar::Real(error.value_or(HUGE_VAL)));
  }

  // Takes a row's scale to be the sum of its magnitudes.
  TaskStream WeighRows(Vectors v) {
    co_yield Group(Apply(kFill, With(v, kX, v[kP]), 1));
    co_yield Group(Multiply(kMagnitudes, *v[kP], *v[kQ]));
    co_yield Group(Apply(kInvert, v));
  }

  TaskStream FindAnswer() {
    const double tolerance = problem_.tolerance;
    co_yield Group(blocks_.Reserve(*main_.v[kP]));
    if (problem_.method == Method::kBicgstab) co_yield Group(blocks_.Reserve(*main_.v[kR]));
    if (tolerance > 0 && !main_.v[kW]) {
      main_.v[kW] = NewVector("weights");
      co_yield Group(WeighRows(main_.v));
    }
    co_yield Group(Sum(kMeasure, main_.v));
    if (!std::isfinite(sum(0))) {
      main_.failure = absl::InvalidArgumentError("b holds NaN or infinity, or its norm overflows");
    }
    if (!is_well(main_)) co_return;
    if (sum(0) == 0) {
      co_yield Group(Apply(kFill, main_.v, 0));
      co_return;
    }
    main_.scales = {ScaleForSum(sum(0)), ScaleForSum(sum(1))};
    Norms b = {std::sqrt(sum(2))};
    if (std::abs(std::ilogb(main_.scales.plain)) > precision_.range / 4) {
      co_yield Group(TakeNorms(&main_, kB, &b));  // The squares were out of range.
    }
    b_norm_ = b.plain;
    if (tolerance == 0) {
      co_yield Group(TakeEveryIteration());
      co_return;
    }

    double variation = 0, whole = 0;
    co_yield Group(TakeVariation(&variation, &whole));
    const double contrast = problem_.contrast > 0 ? problem_.contrast : kAssumedContrast;
    const bool is_mild = problem_.contrast > 0 && contrast <= precision_.safe_contrast;
    const double tightest =
        tolerance * variation * std::clamp(kUsualContrast / contrast, precision_.epsilon, 1.0);
    // Verify tightens the test if its estimate asks. But that is relative to all of x, so it does
    // not stand in for the contrast where most of x is a constant.
    const bool defers = !is_mild && !problem_.is_singular && !is_f32() &&
                        kSlack * tolerance < precision_.good_error && variation > 0;
    const Norms target = {
        tolerance * b.plain,
        defers ? std::max(tightest, tolerance * variation * (variation / whole)) : tightest};
    co_yield Group(TakeResidual(&main_));
    co_yield Group(Converge(target, 2));
    const bool is_safe = is_mild && relative_residual() <= std::max(kMaxError, tolerance);
    if (is_well(main_) && !is_safe) co_yield Group(Verify(target, tightest));
    if (tolerance < precision_.epsilon && relative_residual() > tolerance) {
      RefuseUnconverged(target, true);
    }
  }

  TaskStream TakeEveryIteration() {
    co_yield Group(TakeResidual(&main_));
    const double tiny = precision_.epsilon * precision_.epsilon;
    while (can_iterate(main_) && main_.residual.plain > 0) {
      const Norms target = {tiny * main_.residual.plain, HUGE_VAL};
      bool has_arrived = false;
      co_yield Group(Cycle(&main_, target, &has_arrived));
      if (is_well(main_)) co_yield Group(TakeResidual(&main_));
    }
    main_.iterations = problem_.most_iterations;
  }

  const Problem problem_;
  const scheduler::Machine machine_;
  Blocks blocks_;
  const Precision precision_;
  System main_;
  System probe_;  // That of EstimateError. It shares the work vectors.
  double b_norm_ = 0;
  std::optional<Tile> correction_;  // Once x is within a few roundings.
  std::vector<std::shared_ptr<Buffer>> scratch_;
};

}  // namespace

TaskStream Iterate(Problem problem, scheduler::Machine machine) {
  Solver solver(problem, machine);
  co_yield Group(solver.Solve());
}

TaskStream Multiply(SlicedMatrix a, Tile x, Tile y, scheduler::Machine machine) {
  Blocks blocks(a, machine);
  co_yield Group(blocks.Survey());
  if (blocks.failed()) {
    co_yield PassFailure(*blocks.failed(), y);
  } else if (!blocks.is_sound()) {
    co_yield Fail(y, Unsound());
  } else {
    const Blocks::Factors factors{kPlain, x, y};
    co_yield Group(blocks.Multiply(factors));
  }
}

}  // namespace hetd::sparse
