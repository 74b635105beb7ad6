#include "kernels/sparse/stopping.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_format.h"
#include "kernels/prepared/handle.h"
#include "kernels/sparse/krylov.h"
#include "kernels/sparse/progress.h"

namespace hetd::sparse {
namespace {

using scheduler::Buffer;
using scheduler::Call;
using scheduler::Group;
using scheduler::Scalar;
using scheduler::TaskStream;
using scheduler::Tile;

// A stencil with even coefficients has a contrast below this, and the tolerance allows for it.
constexpr double kUsualContrast = 100;
// What is assumed of a matrix whose contrast is not known, until its error has been estimated.
constexpr double kAssumedContrast = 1e5;
// An answer is refined if its error may be this many times the tolerance.
constexpr double kSlack = 100;
// A cycle that reduces the true residual by less, and its own by all it can, has met rounding.
constexpr double kLeastGain = 100;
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
  Tile b, x;
  std::optional<Tile> weights;  // W, or else ones.
  Norms scales;                 // Powers of two that bring the norms of b near 1.
  Norms residual;
  double residual_sum = 0;  // The 1-norm.
  int64_t iterations = 0;
  bool is_spent = false;  // Whether the last cycle gained all that one can.
  Progress progress;
  absl::Status failure;
};

// The residual that the recurrences carry drifts from b − A x. So a solve is a series of cycles,
// each of which starts from the true residual, and mostly there is one. The true residual is summed
// in twice the precision, so further cycles are steps of iterative refinement.
class StoppingTest {
 public:
  // The work vectors that it uses itself. All but r are the method's to use within a cycle.
  static constexpr int kWorkVectors = 3;

  StoppingTest(const Problem& problem, prepared::HostSteps& steps)
      : problem_(problem),
        method_(*problem.method),
        a_(*problem.a),
        diagonal_(DiagonalOf(problem.m)),
        steps_(steps),
        space_(problem.b.type(), a_, steps),
        precision_(is_f32() ? kSingle : kDouble),
        r_(problem.work.Cols(0, 1)),
        p_(problem.work.Cols(1, 1)),
        q_(problem.work.Cols(2, 1)),
        main_{problem.b, problem.x, diagonal_ ? diagonal_ : problem.weights} {}

  TaskStream Solve(Outcome* outcome, absl::Status* refusal) {
    co_yield Group(ReserveFactors());
    co_yield Group(FindAnswer());
    *outcome = {main_.iterations, relative_residual(), error_estimate_, blames_rounding_};
    *refusal = main_.failure;
  }

 private:
  bool is_f32() const { return problem_.b.type() == scheduler::ElementType::kF32; }
  bool is_well(const System& system) const { return system.failure.ok() && steps_.ok(); }
  bool can_iterate(const System& system) const {
    return is_well(system) && system.iterations < problem_.max_iterations;
  }
  double sum(int k) const { return space_.sums()[k]; }
  double relative_residual() const { return b_norm_ > 0 ? main_.residual.plain / b_norm_ : 0; }
  int64_t rows() const { return problem_.b.rows(); }

  double ScaleFor(double norm) const {
    if (!(norm > 0)) return 1;
    return std::ldexp(1.0, std::clamp(-std::ilogb(norm), -precision_.range, precision_.range));
  }
  double ScaleForSum(double sum) const { return ScaleFor(sum / std::sqrt(rows())); }

  Tile NewVector(const char* name) {
    return Tile::Of(*scratch_.emplace_back(Buffer::Scratch(name, problem_.b.type(), rows(), 1)));
  }

  void Announce(int64_t iterations, double residual) const {
    steps_.machine().Announce("solver.iterations", Scalar::Integer(iterations));
    steps_.machine().Announce("solver.relative_residual", Scalar::Real(residual));
  }

  template <typename... Arguments>
  static void Refuse(System& system, const absl::FormatSpec<Arguments...>& format,
                     const Arguments&... arguments) {
    system.failure.Update(absl::FailedPreconditionError(absl::StrFormat(format, arguments...)));
  }

  // pointwise.cl says what the vectors and the numbers are.
  template <typename... Vectors>
  Group Apply(Pointwise which, double a, double b, const Vectors&... vectors) {
    return Group(space_.Run(which, {vectors...}, a, b));
  }
  Group Fill(const Tile& vector, double value) { return Apply(kFill, value, 0, vector); }

  // Those that the method's iterations multiply by A.
  TaskStream ReserveFactors() {
    std::vector<bool> is_factor(method_.vectors);
    for (const FusedMethod::Part& iteration : method_.iterations) {
      for (const FusedMethod::Step& step : iteration) {
        const auto* map = std::get_if<FusedMethod::MapStep>(&step);
        if (map != nullptr && map->map == Recording::MapKind::kOperator) is_factor[map->in] = true;
      }
    }
    for (int place = Recording::kResidual; place < method_.vectors; ++place) {
      if (is_factor[place]) co_yield Group(a_.Reserve(problem_.work.Cols(place - 1, 1)));
    }
  }

  // Of a vector that `factor` and `diagonal` have multiplied.
  TaskStream TakeNorms(const System* system, Tile vector, Norms* norms, double factor = 1,
                       std::optional<Tile> diagonal = std::nullopt) {
    const double most = std::ldexp(1.0, precision_.range);
    const double a = std::clamp(system->scales.plain / factor, 1 / most, most);
    const double b = std::clamp(system->scales.weighted / factor, 1 / most, most);
    co_yield Apply(kNorms, a, b, vector, diagonal, system->weights);
    co_yield space_.Total();
    *norms = {std::sqrt(sum(0)) / a / factor, std::sqrt(sum(1)) / b / factor};
  }

  TaskStream TakeResidual(System* system) {
    co_yield Group(a_.Residual(system->b, system->x, r_));
    co_yield Group(TakeNorms(system, r_, &system->residual));
    system->residual_sum = sum(2);
    if (!std::isfinite(system->residual.plain + system->residual.weighted)) {
      Refuse(*system, "the residual is not finite at iteration %d", system->iterations);
    } else if (problem_.project) {
      // What lies outside the range cannot fall, and contrast may tighten the target below it.
      Norms within;
      co_yield Group(ProjectResidual());
      co_yield Group(TakeNorms(system, r_, &within));
      system->residual.weighted = within.weighted;
    }
    if (system == &main_) Announce(main_.iterations, relative_residual());
  }

  // The largest magnitude, or infinity if there is a NaN.
  Call TakeLargest(const Tile& vector, double* largest) {
    return steps_.Read(vector, [this, largest](const std::byte* bytes) {
      *largest = 0;
      for (int64_t i = 0; i < rows(); ++i) {
        const double value = is_f32() ? reinterpret_cast<const float*>(bytes)[i]
                                      : reinterpret_cast<const double*>(bytes)[i];
        *largest = std::isnan(value) ? HUGE_VAL : std::max(*largest, std::abs(value));
      }
    });
  }

  // Of one cycle. A LinearMap may work in f32. It also magnifies the part of the residual that
  // rounding moves out of a singular matrix's range, which only a new cycle takes out again.
  double MinReduction() const {
    if (!std::holds_alternative<LinearMap*>(problem_.m)) return precision_.min_reduction;
    return problem_.project ? 1e-9 : kSingle.min_reduction;
  }

  // Where r does not give b − A x, a cycle takes both norms to fall as the method's own does.
  bool CanReadResidual() const {
    const Method::Residual kept = method_.source.residual;
    return kept == Method::Residual::kPlain || (kept == Method::Residual::kPreconditioned &&
                                                !std::holds_alternative<LinearMap*>(problem_.m));
  }

  // The recurrences would chase an incompatible part, however small, by letting x grow without end.
  TaskStream ProjectResidual(std::optional<Tile> left = std::nullopt) {
    std::vector<scheduler::Operand> operands = {{r_, scheduler::Access::kReadWrite}};
    if (left) operands.push_back({*left});
    return steps_.Run(std::move(operands), [this, left](scheduler::Team&) {
      problem_.project(r_, left);
      return absl::OkStatus();
    });
  }

  // What multiplies the residual that the method keeps.
  std::optional<Tile> LeftDiagonal() const {
    return method_.source.residual != Method::Residual::kPlain ? diagonal_ : std::nullopt;
  }

  // Takes the recurrences on to a reduction. On the way it keeps a singular system's residual in
  // the range, and gives up on a method that is getting nowhere.
  TaskStream Advance(System* system, Krylov* krylov, double reduction) {
    constexpr int64_t kWatchInterval = 240, kProjectionInterval = 48;
    // Below this reduction, what noise in the entries moves out of the range may be felt.
    const double drifting = 2e6 * problem_.noise;
    const bool projects = problem_.project && CanReadResidual() && reduction < drifting;
    const bool watches = method_.source.can_diverge && problem_.tolerance > 0;
    // With multigrid, one iteration may gain as much as all those of an interval.
    const bool is_fast = std::holds_alternative<LinearMap*>(problem_.m);
    const int64_t interval = projects  ? (is_fast ? 1 : kProjectionInterval)
                             : watches ? kWatchInterval
                                       : problem_.max_iterations;
    const int64_t first = system->iterations - krylov->iterations();
    while (can_iterate(*system)) {
      const int64_t count = std::min(interval, problem_.max_iterations - system->iterations);
      co_yield Group(krylov->Continue(reduction, krylov->iterations() + count));
      system->iterations = first + krylov->iterations();
      NoteTrouble(*krylov, *system);
      if (watches) NoteLackOfProgress(*system);
      if (krylov->reduction() <= reduction || krylov->breakdown() != nullptr) break;
      if (projects && is_well(*system) && krylov->reduction() < drifting)
        co_yield Group(ProjectResidual(LeftDiagonal()));
    }
  }

  void NoteLackOfProgress(System& system) const {
    const Progress& progress = system.progress;
    if (!progress.has_diverged() && !progress.has_stagnated(rows())) return;
    Refuse(system,
           "no convergence: the iteration has %s, with no progress in its last %d of %d steps",
           progress.has_diverged() ? "diverged" : "stagnated", progress.idle(), system.iterations);
  }

  // Runs the recurrences from the true residual until theirs is within `target`, and says whether
  // it came to be. An iteration knows only one norm, so they pause for the other to be taken.
  TaskStream Cycle(System* system, Norms target, bool* has_arrived) {
    const int64_t first = system->iterations;
    const double first_residual = relative_residual();
    const auto announce = [&](const Krylov& now) {
      system->progress.Note(first + now.iterations(), system->residual.weighted * now.reduction());
      if (system == &main_) Announce(first + now.iterations(), first_residual * now.reduction());
    };
    Krylov krylov(
        {method_, a_, problem_.m, space_, system->x, problem_.work, announce, problem_.turn});
    const std::optional<Tile> left = LeftDiagonal();
    double size = system->residual_sum;
    if (left) {
      co_yield Apply(kMeasure, 0, 0, r_, left);
      co_yield space_.Total();
      size = sum(1);
    }
    const double scale = ScaleForSum(size);
    co_yield Group(krylov.Start(scale));

    const double min_reduction = MinReduction();
    *has_arrived = system->is_spent = false;
    Norms norms = system->residual;
    for (double margin = 1; can_iterate(*system) && !*has_arrived; margin = 0.5) {
      const double least = std::min(margin / norms.Over(target), 0.9) * krylov.reduction();
      co_yield Group(Advance(system, &krylov, std::max(least, min_reduction)));
      if (!is_well(*system) || problem_.tolerance == 0) break;
      norms = {krylov.reduction() * system->residual.plain,
               krylov.reduction() * system->residual.weighted};
      if (CanReadResidual()) co_yield Group(TakeNorms(system, r_, &norms, scale, left));
      system->is_spent = krylov.reduction() <= min_reduction;
      *has_arrived = norms.Over(target) <= 1;
      if (system->is_spent || krylov.breakdown() != nullptr) break;
    }
    if (*has_arrived) system->progress = {};  // The true residual may be far above the method's.
    co_yield Group(krylov.End());
  }

  // A cycle whose steps are too small to be added to x one by one.
  TaskStream Refine(Norms target, bool* has_arrived) {
    main_.x = *correction_;
    co_yield Fill(main_.x, 0);
    co_yield Group(Cycle(&main_, target, has_arrived));
    main_.x = problem_.x;
    co_yield Apply(kAccumulate, 0, 0, main_.x, correction_);
  }

  // After a breakdown that a restart may mend, the next cycle is that restart, unless this one had
  // only just begun. Nor does any other count where the sums may have underflowed, or
  // where a singular system has come far enough to meet the rounding of its entries.
  void NoteTrouble(const Krylov& krylov, System& system) const {
    const Breakdown* const breakdown = krylov.breakdown();
    if (!std::isfinite(krylov.reduction())) {
      Refuse(system, "the residual is not finite at iteration %d", system.iterations);
    } else if (breakdown != nullptr && !(problem_.project && krylov.reduction() < 0.1) &&
               (breakdown->is_mended_by_restart ? krylov.iterations() == 0
                                                : krylov.reduction() > precision_.epsilon)) {
      Refuse(system, "%s at iteration %d", breakdown->message, system.iterations + 1);
    }
  }

  // Runs cycles until the true residual is within `target`, or is no more than the rounding of x
  // leaves. That alone would hide errors, so the recurrences must have gone on to the target, and
  // `cycles` times: each time takes out most of the error that the last one's rounding put in.
  // The target may lie further below that rounding than a cycle can go. Then one that starts there
  // and is spent has done as much as any can.
  TaskStream Converge(Norms target, int cycles) {
    Norms best = {HUGE_VAL, HUGE_VAL}, floor;
    int arrivals = 0, stalls = 0;
    for (Norms aim = target; can_iterate(main_) && main_.residual.Over(target) > 1 && stalls < 3;) {
      bool has_arrived = false;
      const Norms before = main_.residual;
      TaskStream cycle = correction_ ? Refine(aim, &has_arrived) : Cycle(&main_, aim, &has_arrived);
      co_yield Group(std::move(cycle));
      if (is_well(main_)) co_yield Group(TakeResidual(&main_));
      has_arrived |= main_.is_spent && before.Over(main_.residual) < kLeastGain;
      if (!has_arrived || !is_well(main_) || main_.residual.Over(target) <= 1) continue;
      co_yield Group(a_.Magnitudes(problem_.x, q_));
      co_yield Group(TakeNorms(&main_, q_, &floor));
      floor = {std::max(target.plain, std::max(precision_.epsilon, problem_.noise) * floor.plain),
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
      blames_rounding_ = relative_residual() < std::sqrt(precision_.epsilon);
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
    const double scale = main_.scales.weighted;
    co_yield Fill(p_, 1);
    co_yield Group(a_.Apply(p_, q_));
    // Where most of b cancels, a second pass finds the rest.
    double offset = 0, rest = 0;
    for (int pass = 0; pass < 2; ++pass) {
      co_yield Apply(kOffset, offset, scale, main_.b, q_, main_.weights);
      co_yield space_.Total();
      if (pass == 0) *whole = std::sqrt(sum(0)) / scale;
      const double step = sum(2) > 0 ? sum(1) / sum(2) : 0;
      rest = sum(0) - step * sum(1);
      offset -= step / scale;
      if (rest > 1e-3 * sum(0)) break;
    }
    rest = std::sqrt(rest) / scale;
    const double noise =
        precision_.epsilon * *whole + kDouble.epsilon * std::abs(offset) * std::sqrt(rows());
    *norm = rest > noise ? rest : *whole;
  }

  // Estimates ‖x − A⁻¹ b‖∞ / ‖x‖∞, with the entries of A taken as rounded. That is LAPACK's bound,
  // |A⁻¹| (|r| + ε |A| |x|), by a rough solve with A⁻¹ for |A⁻¹|. They are equal for an M-matrix,
  // and then a residual below half of each element gives it to within a factor of two. It leaves
  // `*error` empty if that solve does not converge.
  TaskStream EstimateError(std::optional<double>* error) {
    if (!probe_.weights)
      probe_ = {NewVector("estimate"), NewVector("estimate"), NewVector("estimate")};
    double largest = 0;
    co_yield TakeLargest(problem_.x, &largest);
    const double scale = ScaleFor(largest), roundoff = precision_.epsilon / 2;
    // Rounding can tie a weakly held part to 0, where |x| would hide it. So no element counts as
    // small, unless the unknowns may have scales of their own.
    const double least = problem_.contrast > 0 ? 0.25 : std::sqrt(roundoff);
    // Unless A is positive definite, its diagonal may be far below the scale of its rows.
    const bool weighs = !method_.source.needs_positive_definite && (diagonal_ || problem_.weights);
    if (weighs) co_yield Group(WeighRows(*probe_.weights));
    const std::optional<Tile> weights = weighs ? probe_.weights : main_.weights;
    co_yield Apply(kUncertainty, scale, least, p_, main_.x, r_, weights);
    co_yield Group(a_.Magnitudes(p_, q_));
    co_yield Apply(kPerturbation, scale, 1 / roundoff, probe_.b, probe_.weights, r_, q_);
    co_yield Fill(probe_.x, 0);
    co_yield Apply(kMeasure, 0, 0, probe_.b, probe_.weights);
    co_yield space_.Total();
    probe_ = {probe_.b, probe_.x, probe_.weights, {ScaleForSum(sum(0)), 1}};

    // A small matrix that is singular may come within a half of each element by chance.
    const Norms target = {HUGE_VAL, std::min(0.5, 0.01 * std::sqrt(rows()))};
    bool has_arrived = false;
    while (can_iterate(probe_) && !has_arrived) {
      co_yield Group(TakeResidual(&probe_));
      has_arrived = probe_.residual.Over(target) <= 1;
      if (!is_well(probe_) || has_arrived) break;
      co_yield Group(Cycle(&probe_, target, &has_arrived));
      // The method's own norm has other weights, and may hardly see the rows that matter.
      has_arrived = has_arrived && CanReadResidual();
    }
    double spread = 0;
    co_yield TakeLargest(probe_.x, &spread);
    *error = has_arrived ? std::optional(roundoff * spread / scale / largest) : std::nullopt;
    co_yield Group(TakeResidual(&main_));
  }

  double ErrorFromContrast() const {
    return problem_.contrast * precision_.epsilon * kUsualContrast;
  }
  bool IsTooLarge(double error) const {
    return error > std::max(kMaxError, kSlack * problem_.tolerance);
  }

  void RefuseIllConditioned(std::optional<double> error) {
    // A singular system can have no estimate, whatever its preconditioner.
    blames_rounding_ = error || (problem_.is_singular && IsTooLarge(ErrorFromContrast()));
    if (blames_rounding_ && absl::IsFailedPrecondition(main_.failure))
      main_.failure = absl::OkStatus();  // This is its cause.
    const std::string size = error ? absl::StrFormat("%.2g times", *error) : "as much as";
    Refuse(main_,
           "the matrix is too ill-conditioned for %s: rounding its entries may change x by %s its "
           "largest element",
           is_f32() ? "f32" : "f64", size);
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
    const double least = std::max(ErrorFromContrast(), relative_residual());
    if (IsTooLarge(error.value_or(least))) RefuseIllConditioned(error);
    if (problem_.is_singular) co_return;
    error_estimate_ = error.value_or(HUGE_VAL);
    steps_.machine().Announce("solver.error_estimate", Scalar::Real(*error_estimate_));
  }

  // Takes a row's scale to be the sum of its magnitudes.
  TaskStream WeighRows(Tile weights) {
    co_yield Fill(p_, 1);
    co_yield Group(a_.Magnitudes(p_, q_));
    co_yield Apply(kInvert, 0, 0, weights, q_);
  }

  TaskStream FindAnswer() {
    const double tolerance = problem_.tolerance;
    if (tolerance > 0 && !main_.weights) {
      main_.weights = NewVector("weights");
      co_yield Group(WeighRows(*main_.weights));
    }
    co_yield Apply(kMeasure, 0, 0, main_.b, main_.weights);
    co_yield space_.Total();
    if (!std::isfinite(sum(0))) {
      main_.failure = absl::InvalidArgumentError("b holds NaN or infinity, or its norm overflows");
    }
    if (!is_well(main_)) co_return;
    if (sum(0) == 0) {
      co_yield Fill(main_.x, 0);
      co_return;
    }
    main_.scales = {ScaleForSum(sum(0)), ScaleForSum(sum(1))};
    Norms b = {std::sqrt(sum(2))};
    if (std::abs(std::ilogb(main_.scales.plain)) > precision_.range / 4) {
      co_yield Group(TakeNorms(&main_, main_.b, &b));  // The squares were out of range.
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
    if (!main_.failure.ok() && problem_.is_singular && IsTooLarge(ErrorFromContrast()))
      RefuseIllConditioned(std::nullopt);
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
    main_.iterations = problem_.max_iterations;
  }

  const Problem& problem_;
  const FusedMethod& method_;
  Operator& a_;
  const std::optional<Tile> diagonal_;  // The preconditioner, if it is one.
  prepared::HostSteps& steps_;
  VectorSpace space_;
  const Precision precision_;
  const Tile r_, p_, q_;
  System main_;
  System probe_;  // That of EstimateError. It shares the work vectors.
  double b_norm_ = 0;
  bool blames_rounding_ = false;
  std::optional<double> error_estimate_;
  std::optional<Tile> correction_;  // Once x is within a few roundings.
  std::vector<std::shared_ptr<Buffer>> scratch_;
};

}  // namespace

absl::StatusOr<std::shared_ptr<Buffer>> AllocateWork(const FusedMethod& method,
                                                     scheduler::ElementType type, int64_t rows,
                                                     const scheduler::Lease* lease) {
  return prepared::Allocate(lease, "work", type, rows,
                            std::max(method.vectors - 1, StoppingTest::kWorkVectors));
}

TaskStream Iterate(Problem problem, prepared::HostSteps* steps, Outcome* outcome,
                   absl::Status* refusal) {
  StoppingTest test(problem, *steps);
  co_yield Group(test.Solve(outcome, refusal));
}

}  // namespace hetd::sparse
