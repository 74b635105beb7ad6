#include "hetd/solve.h"

#include <algorithm>
#include <array>
#include <utility>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/time/clock.h"
#include "base/status_macros.h"
#include "client/sdk/follow.h"
#include "client/sdk/solver.h"
#include "hetd/dense.h"
#include "proto/wire.h"

namespace hetd {
namespace {

using internal::Solver;
using internal::System;

constexpr std::array kMethodNames = {"lu", "lu-nopivot", "cholesky", "qr", "mixed", "auto"};

// The notes of a kept factorisation.
constexpr char kMethod[] = "hetd.factorization";
constexpr char kRcond[] = "hetd.rcond";
constexpr char kResidual[] = "hetd.residual";

// One system by one method after another, against one deadline.
class Attempts {
 public:
  Attempts(const Job& job, const Tile& a, const Tile& b, const SolveOptions& options)
      : job_(job), a_(a), b_(b), options_(options), deadline_(absl::Now() + options.timeout) {}

  absl::StatusOr<SolveReport> By(SolveMethod method) const {
    const System system{.method = method, .a = a_, .b = b_};
    HETD_RETURN_IF_ERROR(system.Check());
    return Solver::Run(job_, system, options_, deadline_);
  }

  // Refining a right-hand side costs about a hundredth of a factorisation of order 10,000.
  absl::StatusOr<SolveReport> Automatically() const {
    const System system{.method = SolveMethod::kAuto, .a = a_, .b = b_};
    HETD_RETURN_IF_ERROR(system.Check());
    if (b_.cols() > 8 + a_.rows() / 256) return Unrefined();
    absl::StatusOr<SolveReport> report = By(SolveMethod::kAuto);
    // With no room for a copy, a can still be factored in place.
    return absl::IsResourceExhausted(report.status()) ? Unrefined() : report;
  }

 private:
  // Cholesky is tried only if a can be put back, and is exactly Hermitian, since nothing would make
  // up for the triangle that it ignores.
  absl::StatusOr<SolveReport> Unrefined() const {
    if (!options_.restore) return By(SolveMethod::kLu);
    Graph graph;
    graph.Add(TiledFindAsymmetry(a_));
    const Run search = job_.Submit(graph, {.on = options_.on});
    HETD_RETURN_IF_ERROR(internal::Follow(search, deadline_, nullptr, options_.is_cancelled));
    if (search.result("asymmetry.any")) return By(SolveMethod::kLu);

    absl::StatusOr<SolveReport> report = By(SolveMethod::kCholesky);
    // Where LU might meet a zero pivot, or warn, it should have its say.
    const bool is_doubtful = report.ok()
                                 ? System{.a = a_}.IsSingularToWorkingPrecision(report->rcond / 4)
                                 : absl::IsFailedPrecondition(report.status());
    if (!is_doubtful) return report;
    HETD_RETURN_IF_ERROR(options_.restore());
    report = By(SolveMethod::kLu);
    if (report.ok()) report->fell_back = true;
    return report;
  }

  const Job& job_;
  const Tile a_, b_;
  const SolveOptions& options_;
  const absl::Time deadline_;
};

}  // namespace

const char* NameOf(SolveMethod method) { return kMethodNames.at(static_cast<size_t>(method)); }

std::optional<SolveMethod> SolveMethodNamed(std::string_view name) {
  const auto* const found = std::find(kMethodNames.begin(), kMethodNames.end(), name);
  if (found == kMethodNames.end()) return std::nullopt;
  return static_cast<SolveMethod>(found - kMethodNames.begin());
}

std::vector<std::string> SolveReport::Warnings(const std::string& name_of_a) const {
  std::vector<std::string> warnings;
  if (singular_to_working_precision) {
    warnings.push_back(absl::StrFormat(
        "%s is singular to working precision (rcond %.3g): the solution may have no correct digit",
        name_of_a, rcond));
  }
  if (repeated_by_qr) {
    warnings.emplace_back("the residual is too large after LU, so it was solved again by QR");
  }
  if (unstable) {
    warnings.push_back(absl::StrFormat(
        "the residual is %.3g, where a sound solution stays below %g", residual, kResidualLimit));
  }
  return warnings;
}

double FactorFlops(SolveMethod method, const Tile& a) {
  const auto [n, m] = std::minmax({static_cast<double>(a.rows()), static_cast<double>(a.cols())});
  const double lu = (m - n / 3) * n * n * (IsComplex(a.type()) ? 4 : 1);
  if (method == SolveMethod::kCholesky) return lu / 2;
  return method == SolveMethod::kQr ? 2 * lu : lu;
}

absl::StatusOr<SolveReport> Solve(const Job& job, const Tile& a, const Tile& b,
                                  const SolveOptions& options) {
  const Attempts attempts(job, a, b, options);
  const SolveMethod method = options.method;
  HETD_ASSIGN_OR_RETURN(SolveReport report, method == SolveMethod::kAuto ? attempts.Automatically()
                                                                         : attempts.By(method));
  const bool pivots =
      method == SolveMethod::kLu || method == SolveMethod::kMixed || method == SolveMethod::kAuto;
  if (!report.unstable || !pivots || !options.restore) return report;
  HETD_RETURN_IF_ERROR(options.restore());
  HETD_ASSIGN_OR_RETURN(report, attempts.By(SolveMethod::kQr));
  report.repeated_by_qr = true;
  return report;
}

absl::StatusOr<Factorization> Factorization::Compute(const Job& job, const Buffer& a,
                                                     const SolveOptions& options) {
  Factorization made(job, options.method, a);
  System system{.method = options.method, .a = a};
  HETD_RETURN_IF_ERROR(system.Check());
  if (const std::optional<BufferSpec> column = System::ColumnFor(system.method, a)) {
    HETD_ASSIGN_OR_RETURN(made.column_, job.CreateBuffer(*column));
    system.column = made.column_;
  }
  // Elimination can lose the matrix to the growth of its entries, which later solves cannot see.
  std::optional<Buffer> trial;
  if (options.method == SolveMethod::kLu || options.method == SolveMethod::kLuNoPivot) {
    HETD_ASSIGN_OR_RETURN(trial, internal::TrialRightHandSide(job, a));
    system.b = trial;
    system.is_trial = true;
  }
  HETD_ASSIGN_OR_RETURN(made.report_,
                        Solver::Run(job, system, options, absl::Now() + options.timeout));
  return made;
}

absl::StatusOr<Factorization> Factorization::Open(const Job& job, const std::string& name) {
  HETD_ASSIGN_OR_RETURN(Named named, job.OpenName(name));
  const std::optional<SolveMethod> method = SolveMethodNamed(named.info.notes[kMethod]);
  Factorization opened(job, method.value_or(SolveMethod::kLu), named.buffers.front());
  const System system{.method = opened.method_, .a = opened.factors_};
  const bool has_column = System::ColumnFor(system.method, system.a).has_value();
  SolveReport& report = opened.report_;
  if (!method || !system.Check().ok() || named.buffers.size() != (has_column ? 2 : 1) ||
      !absl::SimpleAtod(named.info.notes[kRcond], &report.rcond)) {
    return absl::InvalidArgumentError(absl::StrCat(wire::Quoted(name), " is not a factorisation"));
  }
  if (has_column) opened.column_ = named.buffers.back();
  report.singular_to_working_precision = system.IsSingularToWorkingPrecision(report.rcond);
  if (!absl::SimpleAtod(named.info.notes[kResidual], &report.residual)) report.residual = 0;
  report.unstable = report.residual >= kResidualLimit;
  return opened;
}

absl::StatusOr<NameInfo> Factorization::Keep(const std::string& name, PublishOptions options) {
  options.notes[kMethod] = NameOf(method_);
  options.notes[kRcond] = absl::StrFormat("%.17g", report_.rcond);
  options.notes[kResidual] = absl::StrFormat("%.17g", report_.residual);
  std::vector<Buffer> buffers = {factors_};
  if (column_) buffers.push_back(*column_);
  HETD_ASSIGN_OR_RETURN(NameInfo info, job_->Publish(name, buffers, options));
  HETD_ASSIGN_OR_RETURN(Factorization opened, Open(*job_, name));
  opened.report_ = std::move(report_);
  *this = std::move(opened);
  return info;
}

absl::StatusOr<SolveReport> Factorization::Solve(const Tile& b, const SolveOptions& options) const {
  const System system{method_, factors_, /*is_factored=*/true, column_, b};
  HETD_RETURN_IF_ERROR(system.Check());
  return Solver::Run(*job_, system, options, absl::Now() + options.timeout, report_);
}

}  // namespace hetd
