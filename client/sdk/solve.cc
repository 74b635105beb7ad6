#include "hetd/solve.h"

#include <utility>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "base/status_macros.h"
#include "client/sdk/solver.h"
#include "proto/wire.h"

namespace hetd {
namespace {

using internal::Solver;

// The notes of a kept factorisation.
constexpr char kMethod[] = "hetd.factorization";
constexpr char kRcond[] = "hetd.rcond";

}  // namespace

absl::StatusOr<SolveReport> Solve(const Job& job, const Tile& a, const Tile& b,
                                  const SolveOptions& options) {
  if (!options.pivoting) return Solver::Run(job, {.a = a, .b = b}, options);
  HETD_ASSIGN_OR_RETURN(const Buffer pivots,
                        job.CreateVector<int32_t>(a.rows(), {.scratch = true, .name = "pivots"}));
  return Solver::Run(job, {.a = a, .pivots = pivots, .b = b}, options);
}

absl::StatusOr<Factorization> Factorization::Compute(const Job& job, const Buffer& a,
                                                     const SolveOptions& options) {
  Factorization made(job, a);
  if (options.pivoting) {
    HETD_ASSIGN_OR_RETURN(made.pivots_, job.CreateVector<int32_t>(a.rows(), {.name = "pivots"}));
  }
  HETD_ASSIGN_OR_RETURN(made.report_, Solver::Run(job, {.a = a, .pivots = made.pivots_}, options));
  return made;
}

absl::StatusOr<Factorization> Factorization::Open(const Job& job, const std::string& name) {
  HETD_ASSIGN_OR_RETURN(Named named, job.OpenName(name));
  const std::string& method = named.info.notes[kMethod];
  Factorization opened(job, named.buffers.front());
  SolveReport& report = opened.report_;
  if (method != (named.buffers.size() == 2 ? "lu" : "lu-nopivot") ||
      !absl::SimpleAtod(named.info.notes[kRcond], &report.rcond)) {
    return absl::InvalidArgumentError(absl::StrCat(wire::Quoted(name), " is not a factorisation"));
  }
  if (method == "lu") opened.pivots_ = named.buffers.back();
  report.singular_to_working_precision =
      internal::IsSingularToWorkingPrecision(opened.factors_, opened.pivoting(), report.rcond);
  return opened;
}

absl::StatusOr<NameInfo> Factorization::Keep(const std::string& name, PublishOptions options) {
  options.notes[kMethod] = pivoting() ? "lu" : "lu-nopivot";
  options.notes[kRcond] = absl::StrFormat("%.17g", report_.rcond);
  std::vector<Buffer> buffers = {factors_};
  if (pivots_) buffers.push_back(*pivots_);
  HETD_ASSIGN_OR_RETURN(NameInfo info, job_->Publish(name, buffers, options));
  HETD_ASSIGN_OR_RETURN(Factorization opened, Open(*job_, name));
  opened.report_ = std::move(report_);
  *this = std::move(opened);
  return info;
}

absl::StatusOr<SolveReport> Factorization::Solve(const Tile& b, const SolveOptions& options) const {
  return Solver::Run(*job_, {factors_, /*is_factored=*/true, pivots_, b}, options, report_.rcond);
}

}  // namespace hetd
