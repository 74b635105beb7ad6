// het solve and het factor: a linear system, by a factorisation or by iteration.

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "base/status_macros.h"
#include "client/cli/commands/command.h"
#include "client/cli/commands/iteration_options.h"
#include "client/linear/generator.h"
#include "client/reports/computations.h"

namespace hetd::cli {
namespace {

class SystemCommand : public Command {
 public:
  Files DeclareFiles() const override { return system_.files(); }

  absl::StatusOr<Report> Execute(Session& session) const override {
    HETD_ASSIGN_OR_RETURN(linear::System system, linear::System::Open(system_));
    HETD_ASSIGN_OR_RETURN(const Job& job, session.OpenJob());
    ProgressBar bar(system_.iterates() ? ProgressBar::kAlsoInLogs : ProgressBar::kTerminalOnly);
    HETD_ASSIGN_OR_RETURN(const linear::Solution solution,
                          std::move(system).Run(job, session.MakeControl(bar)));
    return reports::OfSolution(solution);
  }

 protected:
  void AddFactoringOptions(std::vector<Option>& options) {
    options.insert(
        options.end(),
        {{"--precision", "TYPE", "f64 (default) or f32",
          SetChoice(system_.precision, formats::kPrecisions)},
         {"--tile", "SIZE", "The edge of a tile (default: by size and devices)",
          SetInteger(system_.tile, 1)},
         {"--seed", "N", "For a generated matrix (default: 0)", SetInteger(system_.seed, 0)},
         {"--dot", "FILE", "Write the factorisation's task graph, for Graphviz",
          SetText(system_.dot)}});
  }

  linear::Options system_;
  ComputeOptions compute_;
};

class SolveCommand : public SystemCommand {
 public:
  Usage DeclareUsage() override {
    std::vector<Option> options = {
        {"A", "",
         absl::StrCat("A .mtx, .npy, .npz or .csv file, packed or not; kept:NAME; or ",
                      linear::Generator::kForms),
         SetText(system_.a), Option::Count::kRequired},
        {"B", "", "A right-hand side in each column (default: A's row sums)", SetText(system_.b)},
        {"-o,--output", "X", "Write the solution, as .npy or .mtx", SetText(system_.output)},
        {"--method", "NAME",
         "auto (default), lu, lu-nopivot, cholesky, qr, mixed; if sparse, cg, bicgstab, gmres",
         SetChoice(system_.method, linear::kMethods)}};
    AddFactoringOptions(options);
    AddIterationOptions(system_.iteration, "1e-8", options);
    options.insert(
        options.end(),
        {{"--block-size", "N", "For multigrid, the unknowns at a node (default: by the entries)",
          SetInteger(system_.block_size, 1)},
         {"--near-null-space", "FILE",
          "For multigrid, vectors such as the rigid-body modes, in columns",
          SetText(system_.near_null_space)}});
    return {"solve", "Solve the linear system A X = B", std::move(options), &compute_};
  }
};

class FactorCommand : public SystemCommand {
 public:
  Usage DeclareUsage() override {
    PublishOptions& publish = system_.publish;
    const Setter set_lifetime = [&publish](const std::string& text) {
      return SetSeconds(publish.lifetime.emplace())(text);
    };
    const Setter set_readers = [&publish](const std::string& text) {
      publish.readers = absl::StrSplit(text, ',', absl::SkipEmpty());
      std::string unused;
      return SetText(unused)(text);
    };
    std::vector<Option> options = {
        {"A", "", absl::StrCat("A .mtx or .npy file, or ", linear::Generator::kForms),
         SetText(system_.a), Option::Count::kRequired},
        {"NAME", "", "To solve with, as kept:NAME", SetText(system_.keep_as),
         Option::Count::kRequired},
        {"--method", "NAME", "lu (default), lu-nopivot, cholesky or qr",
         SetChoice(system_.method, linear::kKeptMethods)},
        {"--lifetime", "SECONDS", "How long it is kept (default: 3600)", set_lifetime},
        {"--readers", "USER,...", "Other users who may solve with it", set_readers},
        {"--public", "", "Every user may", SetFlag(publish.is_public), Option::Count::kFlag}};
    AddFactoringOptions(options);
    return {"factor", "Factor a matrix, and keep the factors under a name", std::move(options),
            &compute_};
  }
};

}  // namespace

std::unique_ptr<Command> MakeSolveCommand() { return std::make_unique<SolveCommand>(); }
std::unique_ptr<Command> MakeFactorCommand() { return std::make_unique<FactorCommand>(); }

}  // namespace hetd::cli
