#include "client/cli/direct_solve.h"

#include <limits>
#include <memory>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/time/clock.h"
#include "base/status_macros.h"
#include "client/cli/matrix_files.h"
#include "client/cli/outputs.h"
#include "client/cli/progress_bar.h"
#include "client/cli/residual.h"
#include "client/cli/status_report.h"

namespace hetd::cli {
namespace {

constexpr absl::string_view kUsePivoting = "; use --method lu, which pivots";

Report DescribeSystem(const std::string& name, const Buffer& a, const std::string& method,
                      const SolveReport& solved) {
  const char* precision = PartOf(a.type()) == ElementType::kF32 ? "f32" : "f64";
  Report report;
  report.warnings = solved.Warnings(name);
  if (solved.unstable && method == "lu-nopivot")
    absl::StrAppend(&report.warnings.back(), kUsePivoting);
  if (solved.unstable && (method == "lu" || method == "mixed"))
    report.warnings.back() += "; use --method qr";
  report.json.SetInteger("n", a.cols());
  report.json.SetInteger("rows", a.rows());
  report.json.SetText("method", method);
  report.json.SetText("type", NameOf(a.type()));
  report.json.SetText("precision", precision);
  report.json.SetReal("rcond", solved.rcond);
  const std::string size = a.rows() == a.cols() ? absl::StrCat("n = ", a.cols())
                                                : absl::StrCat(a.rows(), " x ", a.cols());
  report.AddLine("system",
                 absl::StrFormat("%s: %s, %s in %s", name, size, method, NameOf(a.type())));
  report.AddLine("rcond", absl::StrFormat("%.3g", solved.rcond));
  return report;
}

void AddFactoring(const Buffer& a, const std::string& method, const SolveReport& solved,
                  Report& report) {
  const double seconds = absl::ToDoubleSeconds(solved.factor_time);
  const double gflops = FactorFlops(*SolveMethodNamed(method), a) / seconds / 1e9;
  report.json.SetReal("factor_seconds", seconds);
  report.json.SetReal("gflops", gflops);
  report.json.SetInteger("factor_tasks", solved.factorization.tasks);
  report.json.SetInteger("tile", solved.factorization.integer_results.at("plan.tile"));
  report.AddLine("factored", absl::StrFormat("in %.3g s, at %.1f GFLOP/s", seconds, gflops));
  if (method != "mixed") return;
  report.json.SetInteger("refinements", solved.refinements);
  report.json.SetBool("fell_back", solved.fell_back);
  report.AddLine("refined", solved.fell_back
                                ? "in vain, so it was factored again in f64"
                                : absl::StrCat(solved.refinements, " times, from factors in f32"));
}

Work WorkSince(absl::Time start, const SolveReport& solved, int64_t more_bytes) {
  return {absl::Now() - start, solved.tasks, solved.tasks_by_device,
          solved.bytes_copied + more_bytes};
}

}  // namespace

void DirectSolve::AddTo(std::vector<Option>& options) {
  options.insert(
      options.end(),
      {{"--precision", "TYPE", "f64 (default) or f32", SetChoice(precision, {"f32", "f64"})},
       {"--tile", "SIZE", "The edge of a tile (default: by size and devices)", SetInteger(tile, 1)},
       {"--seed", "N", "For a generated matrix (default: 0)", SetInteger(seed, 0)},
       {"--dot", "FILE", "Write the factorisation's task graph, for Graphviz", SetText(dot)}});
}

// The bar is wiped when the options go.
SolveOptions DirectSolve::Options(std::function<absl::Status()> restore) const {
  SolveOptions options = {.method = *SolveMethodNamed(method),
                          .tile = tile,
                          .on = compute.on,
                          .timeout = compute.timeout,
                          .record_dot = !dot.empty(),
                          .restore = std::move(restore)};
  if (const auto bar = std::make_shared<ProgressBar>(); bar->enabled()) {
    options.on_progress = [bar](double fraction) { bar->Update(fraction); };
  }
  return options;
}

absl::Status DirectSolve::Advise(const std::string& a, const absl::Status& failure) const {
  if (absl::IsDeadlineExceeded(failure)) return compute.TimedOut();
  if (absl::IsInvalidArgument(failure) && absl::StrContains(failure.message(), "not mirror"))
    return absl::InvalidArgumentError(
        absl::StrCat(a, ": ", failure.message(), "; use --method lu"));
  if (!absl::IsFailedPrecondition(failure)) return failure;
  absl::string_view advice;
  if (method == "lu-nopivot" && absl::StrContains(failure.message(), "pivot")) {
    advice = kUsePivoting;
  } else if (absl::StrContains(failure.message(), "not positive definite")) {
    advice = "; use --method lu";
  } else if (absl::StrContains(failure.message(), "zero pivot")) {
    advice = precision == "f32" ? "; the matrix is singular, at least once rounded to f32"
                                : "; the matrix is singular";
  }
  return absl::FailedPreconditionError(absl::StrCat(a, ": ", failure.message(), advice));
}

ElementType DirectSolve::TypeFor(const SystemSource& source) const {
  if (precision == "f32") return source.is_complex() ? ElementType::kComplexF32 : ElementType::kF32;
  return source.is_complex() ? ElementType::kComplexF64 : ElementType::kF64;
}

template <typename T>
absl::StatusOr<Report> DirectSolve::RunIn(const Job& job, SystemSource source) const {
  const int rank = source.b_rank;
  const std::string name = source.a_name;
  HETD_ASSIGN_OR_RETURN(const auto system, LinearSystem<T>::Load(job, std::move(source)));

  const absl::Time start = absl::Now();
  absl::StatusOr<SolveReport> solved =
      Solve(job, system.a(), system.b(), Options([&] { return system.Restore(); }));
  HETD_RETURN_IF_ERROR(Advise(name, solved.status()));
  const std::string used = solved->repeated_by_qr ? NameOf(SolveMethod::kQr) : method;
  const Tile top = system.b().tile().Rows(0, system.a().cols());
  HETD_ASSIGN_OR_RETURN(View<const T> x, system.b().template Read<T>({.tile = top}));
  const Work work = WorkSince(start, *solved, x.bytes_copied());
  HETD_ASSIGN_OR_RETURN(const Residual residual, system.Check(AsMatrix(x)));

  std::vector<Output> outputs;
  if (!output.empty()) outputs.push_back(MatrixOutput(output, std::move(x), rank));
  if (!dot.empty()) outputs.push_back(TextOutput(dot, solved->factorization.dot));

  // With its copy of A, het has the exact figure where the SDK has an estimate.
  if (residual.scaled >= kResidualLimit) {
    solved->residual = residual.scaled;
    solved->unstable = true;
  }
  Report report = DescribeSystem(name, system.a(), used, *solved);
  report.json.SetReal("residual", residual.scaled);
  report.json.SetReal("residual_norm", residual.length);
  const bool is_fit = system.a().rows() > system.a().cols();
  report.AddLine("residual",
                 absl::StrFormat("%.3g (%s: passes below %g)", residual.scaled,
                                 is_fit ? "of the normal equations" : "HPL's", kResidualLimit));
  if (is_fit)
    report.AddLine("misfit", absl::StrFormat("%.6g (the length of A x - b)", residual.length));
  AddFactoring(system.a(), used, *solved, report);
  report.AddWork(work);
  HETD_RETURN_IF_ERROR(report.outputs.Write(outputs));
  return report;
}

absl::StatusOr<Report> DirectSolve::Run(const Job& job, SystemSource source) const {
  return WithNumberType(TypeFor(source),
                        [&]<typename T>(T) { return RunIn<T>(job, std::move(source)); });
}

absl::StatusOr<Report> DirectSolve::Keep(const Job& job, SystemSource source,
                                         const std::string& name,
                                         const PublishOptions& options) const {
  HETD_ASSIGN_OR_RETURN(const Buffer a, LoadA(job, TypeFor(source), source));
  const absl::Time start = absl::Now();
  absl::StatusOr<Factorization> made = Factorization::Compute(job, a, Options());
  HETD_RETURN_IF_ERROR(Advise(source.a_name, made.status()));
  HETD_ASSIGN_OR_RETURN(const NameInfo kept, made->Keep(name, options));
  const Work work = WorkSince(start, made->report(), 0);

  Report report = DescribeSystem(source.a_name, a, method, made->report());
  if (!dot.empty())
    HETD_RETURN_IF_ERROR(report.outputs.Write({TextOutput(dot, made->report().factorization.dot)}));
  AddFactoring(a, method, made->report(), report);
  report.json.SetObject("kept", ToJson(kept));
  report.AddLine("kept", absl::StrCat("as ", kKept, Printable(kept.owner), "/", kept.name, ", for ",
                                      TimeLeft(kept)));
  report.AddWork(work);
  return report;
}

absl::StatusOr<Report> DirectSolve::RunKept(const Job& job, const std::string& name,
                                            const std::string& b) const {
  HETD_ASSIGN_OR_RETURN(const Factorization kept,
                        Factorization::Open(job, name.substr(kKept.size())));
  const Buffer& a = kept.factors();
  SystemSource source{.a_name = name, .b_name = b, .rows = a.rows(), .n = a.cols()};
  HETD_RETURN_IF_ERROR(source.OpenB());
  HETD_ASSIGN_OR_RETURN(const Buffer right, LoadB(job, a.type(), source));

  const absl::Time start = absl::Now();
  const absl::StatusOr<SolveReport> solved = kept.Solve(right, Options());
  HETD_RETURN_IF_ERROR(Advise(name, solved.status()));
  Report report = DescribeSystem(name, a, NameOf(kept.method()), *solved);
  report.json.SetReal("residual", std::numeric_limits<double>::quiet_NaN());  // A is not kept.
  HETD_RETURN_IF_ERROR(WithNumberType(a.type(), [&]<typename T>(T) -> absl::Status {
    HETD_ASSIGN_OR_RETURN(View<const T> x, right.Read<T>({.tile = right.tile().Rows(0, a.cols())}));
    report.AddWork(WorkSince(start, *solved, x.bytes_copied()));
    if (output.empty()) return absl::OkStatus();
    return report.outputs.Write({MatrixOutput(output, std::move(x), source.b_rank)});
  }));
  return report;
}

}  // namespace hetd::cli
