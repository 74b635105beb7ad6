// het solve: a linear system, by a factorisation or by iteration.

#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "client/cli/command.h"
#include "client/cli/direct_solve.h"
#include "client/cli/sparse_solve.h"

namespace hetd::cli {
namespace {

class SolveCommand : public Command {
 public:
  Usage DeclareUsage() override {
    std::vector<Option> options = {
        {"A", "",
         absl::StrCat("A .mtx, .npy, .npz or .csv file, packed or not; kept:NAME; or ",
                      Generator::kForms),
         SetText(a_), Option::Count::kRequired},
        {"B", "", "A right-hand side in each column (default: A's row sums)", SetText(b_)},
        {"-o,--output", "X", "Write the solution, as .npy or .mtx", SetText(direct_.output)},
        {"--method", "NAME",
         "lu (default), lu-nopivot, cholesky, qr or mixed; or for a sparse A, cg or bicgstab",
         SetChoice(direct_.method,
                   {"lu", "lu-nopivot", "cholesky", "qr", "mixed", "cg", "bicgstab"})}};
    direct_.AddTo(options);
    iteration_.AddTo(options, "1e-8");
    direct_.compute.AddTo(options);
    return {"solve", "Solve the linear system A X = B", std::move(options), &direct_.compute};
  }

  Files DeclareFiles() const override {
    Files files;
    if (!Generator::IsNamedBy(a_) && !is_kept()) files.inputs.push_back(a_);
    if (!b_.empty()) files.inputs.push_back(b_);
    if (!direct_.output.empty()) files.matrix_outputs.push_back(direct_.output);
    if (!direct_.dot.empty()) files.other_outputs.push_back(direct_.dot);
    return files;
  }

  absl::StatusOr<Report> Execute(const ConnectOptions& connection) const override {
    HETD_RETURN_IF_ERROR(CheckFlags());
    if (is_kept()) {
      HETD_ASSIGN_OR_RETURN(const Job* const opened, OpenJob(connection));
      const Job& job = *opened;
      return direct_.RunKept(job, a_, b_);
    }
    HETD_ASSIGN_OR_RETURN(SystemSource source,
                          SystemSource::Open(a_, b_, direct_.method, direct_.seed));
    if (iterates() && source.is_complex()) {
      return absl::InvalidArgumentError(absl::StrCat("the system is complex, and ", direct_.method,
                                                     " is for real ones; use --method lu"));
    }
    HETD_ASSIGN_OR_RETURN(const Job* const opened, OpenJob(connection));
    const Job& job = *opened;
    if (!iterates()) return direct_.Run(job, std::move(source));
    const std::string precision = direct_.precision.empty() ? "f64" : direct_.precision;
    return SparseSolve{direct_.method, precision, direct_.output, iteration_, direct_.compute}.Run(
        job, std::move(source));
  }

 private:
  bool is_kept() const { return absl::StartsWith(a_, kKept); }
  bool iterates() const { return direct_.method == "cg" || direct_.method == "bicgstab"; }

  absl::Status CheckFlags() const {
    if (is_kept() &&
        (direct_.method != "lu" || !direct_.precision.empty() || !direct_.dot.empty())) {
      return absl::InvalidArgumentError(
          "--method, --precision and --dot are for `het factor`, when A is kept");
    }
    if (is_kept() && b_.empty()) {
      return absl::InvalidArgumentError("give B: only the factors are kept, and not A's row sums");
    }
    if (iterates() && (direct_.tile > 0 || !direct_.dot.empty())) {
      return absl::InvalidArgumentError("--tile and --dot are for factorisations");
    }
    if (direct_.method == "mixed" && direct_.precision == "f32") {
      return absl::InvalidArgumentError("--method mixed refines to f64; for f32, use --method lu");
    }
    if (iterates() || !iteration_.any()) return absl::OkStatus();
    return absl::InvalidArgumentError(
        "--preconditioner, --tolerance and --max-iterations need --method cg or bicgstab");
  }

  std::string a_;
  std::string b_;
  DirectSolve direct_;
  IterationFlags iteration_;
};

}  // namespace

std::unique_ptr<Command> MakeSolveCommand() { return std::make_unique<SolveCommand>(); }

}  // namespace hetd::cli
