// Systems that are solved by a factorisation, which may be kept for later solves.

#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "absl/time/clock.h"
#include "base/status_macros.h"
#include "client/formats/controlled.h"
#include "client/formats/matrix_files.h"
#include "client/linear/solvers.h"

namespace hetd::linear {
namespace {

using formats::Deliver;
using formats::Output;

constexpr absl::string_view kUsePivoting = "; use --method lu, which pivots";

ElementType TypeFor(const Sources& source, const Options& options) {
  if (options.precision == "f32")
    return source.is_complex() ? ElementType::kComplexF32 : ElementType::kF32;
  return source.is_complex() ? ElementType::kComplexF64 : ElementType::kF64;
}

SolveOptions SolveOptionsOf(const Options& options, const Control& control) {
  SolveOptions solve = {.method = *SolveMethodNamed(options.method),
                        .tile = options.tile,
                        .on = control.on,
                        .timeout = control.timeout,
                        .record_dot = !options.dot.empty(),
                        .is_cancelled = control.is_cancelled};
  if (control.on_progress)
    solve.on_progress = [&control](double fraction) { control.on_progress(fraction, ""); };
  return solve;
}

// Adds A's name to the SDK's failures, and the option that answers them.
absl::Status WithAdvice(const absl::Status& failure, const Options& options,
                        const Control& control) {
  if (absl::IsDeadlineExceeded(failure)) return formats::TimedOut(control);
  if (absl::IsInvalidArgument(failure) && absl::StrContains(failure.message(), "not mirror")) {
    return absl::InvalidArgumentError(
        absl::StrCat(options.a, ": ", failure.message(), "; use --method lu"));
  }
  if (!absl::IsFailedPrecondition(failure)) return failure;
  absl::string_view advice;
  if (options.method == "lu-nopivot" && absl::StrContains(failure.message(), "pivot")) {
    advice = kUsePivoting;
  } else if (absl::StrContains(failure.message(), "not positive definite")) {
    advice = "; use --method lu";
  } else if (absl::StrContains(failure.message(), "zero pivot")) {
    advice = options.precision == "f32" ? "; the matrix is singular, at least once rounded to f32"
                                        : "; the matrix is singular";
  }
  return absl::FailedPreconditionError(absl::StrCat(options.a, ": ", failure.message(), advice));
}

Solution SolutionOf(const std::string& name, const Buffer& a, SolveMethod method,
                    const SolveReport& solved, absl::Duration time) {
  Solution solution = {.name = name,
                       .method = solved.method,
                       .type = a.type(),
                       .rows = a.rows(),
                       .cols = a.cols(),
                       .direct = solved,
                       .warnings = solved.Warnings(name),
                       .work = {time, solved.tasks, solved.tasks_by_device, solved.bytes_copied}};
  if (solved.unstable && method == SolveMethod::kLuNoPivot)
    absl::StrAppend(&solution.warnings.back(), kUsePivoting);
  if (solved.unstable && (solved.method == "lu" || solved.method == "mixed"))
    solution.warnings.back() += "; use --method qr";
  return solution;
}

template <typename T>
absl::StatusOr<Solution> SolveDirectlyIn(const Job& job, Sources source, const Options& options,
                                         const Control& control) {
  const int rank = source.b_rank;
  HETD_ASSIGN_OR_RETURN(const auto system, DenseSystem<T>::Load(job, std::move(source)));
  SolveOptions solve = SolveOptionsOf(options, control);
  solve.restore = [&] { return system.Restore(); };

  const absl::Time start = absl::Now();
  absl::StatusOr<SolveReport> solved = Solve(job, system.a(), system.b(), solve);
  HETD_RETURN_IF_ERROR(WithAdvice(solved.status(), options, control));
  const Tile top = system.b().tile().Rows(0, system.a().cols());
  HETD_ASSIGN_OR_RETURN(const View<const T> x, system.b().template Read<T>({.tile = top}));
  const absl::Duration time = absl::Now() - start;

  // A copy of A gives the exact figure, where the SDK has an estimate.
  HETD_ASSIGN_OR_RETURN(const Residual residual, system.Check(formats::AsMatrix(x)));
  if (residual.scaled >= kResidualLimit) {
    solved->residual = residual.scaled;
    solved->unstable = true;
  }
  // Whatever its precision, a method is credited with the operations that it takes in A's.
  const SolveMethod used =
      SolveMethodNamed(std::string(absl::StripPrefix(solved->method, "mixed-"))).value();
  Solution solution = SolutionOf(options.a, system.a(), used, *solved, time);
  solution.x = system.b();
  solution.rank = rank;
  solution.factor_flops = FactorFlops(used, system.a());
  solution.residual = residual;
  solution.work.bytes_copied += x.bytes_copied();

  std::vector<Output> outputs;
  if (!options.output.empty())
    outputs.push_back(formats::MatrixOutput(options.output, formats::AsMatrix(x), rank));
  if (!options.dot.empty())
    outputs.push_back(formats::TextOutput(options.dot, solved->factorization.dot));
  HETD_RETURN_IF_ERROR(Deliver(outputs, control));
  return solution;
}

}  // namespace

absl::StatusOr<Solution> SolveDirectly(const Job& job, Sources source, const Options& options,
                                       const Control& control) {
  return formats::WithNumberType(TypeFor(source, options), [&]<typename T>(T) {
    return SolveDirectlyIn<T>(job, std::move(source), options, control);
  });
}

absl::StatusOr<Solution> FactorAndKeep(const Job& job, const Sources& source,
                                       const Options& options, const Control& control) {
  HETD_RETURN_IF_ERROR(job.CheckPublish(options.keep_as, options.publish));
  HETD_ASSIGN_OR_RETURN(const Buffer a, LoadA(job, TypeFor(source, options), source));
  const absl::Time start = absl::Now();
  absl::StatusOr<Factorization> made =
      Factorization::Compute(job, a, SolveOptionsOf(options, control));
  HETD_RETURN_IF_ERROR(WithAdvice(made.status(), options, control));
  HETD_ASSIGN_OR_RETURN(NameInfo kept, made->Keep(options.keep_as, options.publish));

  Solution solution = SolutionOf(options.a, a, made->method(), made->report(), absl::Now() - start);
  solution.factor_flops = FactorFlops(made->method(), a);
  solution.kept = std::move(kept);
  if (options.dot.empty()) return solution;
  HETD_RETURN_IF_ERROR(
      Deliver({formats::TextOutput(options.dot, made->report().factorization.dot)}, control));
  return solution;
}

absl::StatusOr<Solution> SolveByKept(const Job& job, const Options& options,
                                     const Control& control) {
  HETD_ASSIGN_OR_RETURN(const Factorization kept,
                        Factorization::Open(job, options.a.substr(kKept.size())));
  const Buffer& a = kept.factors();
  Sources source{.a_name = options.a, .b_name = options.b, .rows = a.rows(), .n = a.cols()};
  HETD_RETURN_IF_ERROR(source.OpenB());
  HETD_ASSIGN_OR_RETURN(const Buffer b, LoadB(job, a.type(), source));

  const absl::Time start = absl::Now();
  const absl::StatusOr<SolveReport> solved = kept.Solve(b, SolveOptionsOf(options, control));
  HETD_RETURN_IF_ERROR(WithAdvice(solved.status(), options, control));
  return formats::WithNumberType(a.type(), [&]<typename T>(T) -> absl::StatusOr<Solution> {
    HETD_ASSIGN_OR_RETURN(const View<const T> x, b.Read<T>({.tile = b.tile().Rows(0, a.cols())}));
    Solution solution = SolutionOf(options.a, a, kept.method(), *solved, absl::Now() - start);
    solution.x = b;
    solution.rank = source.b_rank;
    solution.work.bytes_copied += x.bytes_copied();
    if (options.output.empty()) return solution;
    HETD_RETURN_IF_ERROR(Deliver(
        {formats::MatrixOutput(options.output, formats::AsMatrix(x), source.b_rank)}, control));
    return solution;
  });
}

}  // namespace hetd::linear
