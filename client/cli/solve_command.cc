// het solve: a linear system, by LU or by iteration.

#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/time/clock.h"
#include "base/status_macros.h"
#include "client/cli/command.h"
#include "client/cli/linear_system.h"
#include "client/cli/matrix_files.h"
#include "client/cli/outputs.h"
#include "client/cli/progress_bar.h"
#include "client/cli/residual.h"
#include "client/cli/sparse_solve.h"
#include "hetd/solve.h"

namespace hetd::cli {
namespace {

constexpr absl::string_view kUsePivoting = "; use --method lu, which pivots";

Setter SetMethod(std::string& method) {
  return [&method](const std::string& text) {
    if (text == "cholesky" || text == "qr" || text == "mixed") {
      return absl::InvalidArgumentError(
          text + " is not available in this version; use lu, lu-nopivot, cg or bicgstab");
    }
    return SetChoice(method, {"lu", "lu-nopivot", "cg", "bicgstab"})(text);
  };
}

class SolveCommand : public Command {
 public:
  Usage DeclareUsage() override {
    std::vector<Option> options = {
        {"A", "", absl::StrCat("A .mtx or .npy file, or ", Generator::kForms), SetText(a_),
         Option::Count::kRequired},
        {"B", "", "A right-hand side in each column (default: A's row sums)", SetText(b_)},
        {"-o,--output", "X", "Write the solution, as .npy or .mtx", SetText(x_)},
        {"--method", "NAME", "lu (default) or lu-nopivot; or for a sparse A, cg or bicgstab",
         SetMethod(method_)},
        {"--precision", "TYPE", "f64 (default) or f32", SetChoice(precision_, {"f32", "f64"})},
        {"--tile", "SIZE", "The edge of a tile (default: by size and devices)",
         SetInteger(tile_, 1)},
        {"--seed", "N", "For a generated matrix (default: 0)", SetInteger(seed_, 0)},
        {"--dot", "FILE", "Write the factorisation's task graph, for Graphviz", SetText(dot_)},
    };
    iteration_.AddTo(options, "1e-8");
    compute_.AddTo(options);
    return {"solve", "Solve the linear system A X = B", std::move(options), &compute_};
  }

  Files DeclareFiles() const override {
    Files files;
    if (!Generator::IsNamedBy(a_)) files.inputs.push_back(a_);
    if (!b_.empty()) files.inputs.push_back(b_);
    if (!x_.empty()) files.matrix_outputs.push_back(x_);
    if (!dot_.empty()) files.other_outputs.push_back(dot_);
    return files;
  }

  absl::StatusOr<Report> Execute(const ConnectOptions& connection) const override {
    const bool iterates = !method_.starts_with("lu");
    if (iterates ? tile_ > 0 || !dot_.empty() : iteration_.any()) {
      return absl::InvalidArgumentError(
          iterates
              ? "--tile and --dot are for LU"
              : "--preconditioner, --tolerance and --max-iterations need --method cg or bicgstab");
    }
    HETD_ASSIGN_OR_RETURN(SystemSource source, SystemSource::Open(a_, b_, seed_));
    HETD_ASSIGN_OR_RETURN(const Job job, Job::Open(connection));
    if (iterates)
      return SparseSolve{method_, precision_, x_, iteration_, compute_}.Run(job, std::move(source));
    return precision_ == "f32" ? ExecuteIn<float>(job, std::move(source))
                               : ExecuteIn<double>(job, std::move(source));
  }

 private:
  bool pivoting() const { return method_ == "lu"; }

  template <typename T>
  absl::StatusOr<Report> ExecuteIn(const Job& job, SystemSource source) const {
    const int rank = source.b_rank;
    HETD_ASSIGN_OR_RETURN(const auto system, LinearSystem<T>::Load(job, std::move(source)));

    const absl::Time start = absl::Now();
    HETD_ASSIGN_OR_RETURN(const SolveReport solved, SolveInPlace(job, system.a(), system.b()));
    HETD_ASSIGN_OR_RETURN(View<const T> x, system.b().template Read<T>());
    const Work work = {absl::Now() - start, solved.tasks, solved.tasks_by_device,
                       solved.bytes_copied + x.bytes_copied()};

    HETD_ASSIGN_OR_RETURN(const double residual, system.Residual(AsMatrix(x)));

    std::vector<Output> outputs;
    if (!x_.empty()) outputs.push_back(MatrixOutput(x_, std::move(x), rank));
    if (!dot_.empty()) outputs.push_back(TextOutput(dot_, solved.factorization.dot));
    HETD_RETURN_IF_ERROR(WriteOutputs(outputs));
    return Describe(system.a().rows(), solved, residual, work);
  }

  absl::StatusOr<SolveReport> SolveInPlace(const Job& job, const Tile& a, const Tile& b) const {
    ProgressBar bar;
    SolveOptions options = {.pivoting = pivoting(),
                            .tile = tile_,
                            .on = compute_.on,
                            .timeout = compute_.timeout,
                            .record_dot = !dot_.empty()};
    if (bar.enabled()) options.on_progress = [&bar](double fraction) { bar.Update(fraction); };
    absl::StatusOr<SolveReport> solved = Solve(job, a, b, options);

    const absl::Status& status = solved.status();
    if (absl::IsDeadlineExceeded(status)) return compute_.TimedOut();
    if (!absl::IsFailedPrecondition(status)) return solved;
    absl::string_view advice;
    if (!pivoting() && absl::StrContains(status.message(), "pivot")) {
      advice = kUsePivoting;
    } else if (absl::StrContains(status.message(), "zero pivot")) {
      advice = precision_ == "f32" ? "; the matrix is singular, at least once rounded to f32"
                                   : "; the matrix is singular";
    }
    return absl::FailedPreconditionError(absl::StrCat(a_, ": ", status.message(), advice));
  }

  Report Describe(int64_t n, const SolveReport& solved, double residual, const Work& work) const {
    const double factor_seconds = absl::ToDoubleSeconds(solved.factor_time);
    const double gflops = 2.0 / 3 * n * n * n / factor_seconds / 1e9;
    Report report;
    if (solved.singular_to_working_precision) {
      report.warnings.push_back(
          absl::StrFormat("%s is singular to working precision (rcond %.3g): the solution may have "
                          "no correct digit",
                          a_, solved.rcond));
    }
    if (residual >= kResidualLimit) {
      report.warnings.push_back(
          absl::StrFormat("the residual is %.3g, where a sound solution stays below %g%s", residual,
                          kResidualLimit, pivoting() ? "" : kUsePivoting));
    }

    report.json.SetInteger("n", n);
    report.json.SetText("method", method_);
    report.json.SetText("precision", precision_);
    report.json.SetReal("residual", residual);
    report.json.SetReal("rcond", solved.rcond);
    report.json.SetReal("factor_seconds", factor_seconds);
    report.json.SetReal("gflops", gflops);
    report.json.SetInteger("factor_tasks", solved.factorization.tasks);
    report.json.SetInteger("tile", solved.factorization.integer_results.at("plan.tile"));

    report.AddLine("system", absl::StrFormat("%s: n = %d, %s in %s", a_, n, method_, precision_));
    report.AddLine("residual",
                   absl::StrFormat("%.3g (HPL's: passes below %g)", residual, kResidualLimit));
    report.AddLine("rcond", absl::StrFormat("%.3g", solved.rcond));
    report.AddLine("factored",
                   absl::StrFormat("in %.3g s, at %.1f GFLOP/s", factor_seconds, gflops));
    report.AddWork(work);
    return report;
  }

  std::string a_;
  std::string b_;
  std::string x_;
  std::string dot_;
  std::string method_ = "lu";
  std::string precision_ = "f64";
  int64_t tile_ = 0;
  int64_t seed_ = 0;
  IterationFlags iteration_;
  ComputeOptions compute_;
};

}  // namespace

std::unique_ptr<Command> MakeSolveCommand() { return std::make_unique<SolveCommand>(); }

}  // namespace hetd::cli
