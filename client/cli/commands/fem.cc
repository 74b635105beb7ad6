// het fem: from a Gmsh mesh to an assembled system, or to a solved field.

#include "base/status_macros.h"
#include "client/cli/commands/command.h"
#include "client/cli/commands/iteration_options.h"
#include "client/fem/options.h"
#include "client/reports/computations.h"

namespace hetd::cli {
namespace {

class FemCommand : public Command {
 public:
  Usage DeclareUsage() override {
    constexpr auto kRepeated = Option::Count::kRepeated;
    const Setter set_coefficients = [this](const std::string& text) {
      return SetText(std::get<std::string>(model_.coefficients.emplace()))(text);
    };
    const Setter add_output = [this](const std::string& path) {
      return SetPath(model_.outputs.emplace_back(), fem::kOutputEndings)(path);
    };
    std::vector<Option> options = fem::CaseOptions(model_);
    options.insert(
        options.begin(),
        {{"MESH", "", "A Gmsh file of version 2.2, 4.0 or 4.1", SetText(model_.mesh),
          Option::Count::kRequired},
         {"-o,--output", "U",
          "Write the solution as .vtu, .npy or .png, or a series as .pvd; may be repeated",
          add_output, kRepeated},
         {"--case", "FILE", "TOML, with a key for each option that names no file",
          SetText(model_.case_file)}});
    options.insert(
        options.end(),
        {{"--coefficients", "FILE",
          "A .npy of shape (20,) or (cells, 20) (default: unit diffusion)", set_coefficients},
         {"--material", "GROUP=FILE", "The 20 coefficients of one volume group",
          fem::AddForGroup(model_.materials, "GROUP=FILE"), kRepeated},
         {"--series", "FILE", "Write the probes' values over time, as CSV", SetText(model_.series)},
         {"--matrix", "K", "Write the matrix before boundary conditions, as .mtx",
          SetPath(model_.matrix, {".mtx"})},
         {"--rhs", "F", "Write the right-hand side before them, as .npy or .mtx",
          SetText(model_.rhs)}});
    AddIterationOptions(model_.iteration, "1e-10", options);
    return {"fem", "Solve heat flow, convection or elasticity on a mesh", std::move(options),
            &compute_};
  }

  Files DeclareFiles() const override {
    // The case's `every` adds collections. A bad case is refused when the command runs.
    fem::Options whole = model_;
    fem::ApplyCaseFile(whole).IgnoreError();
    return whole.files();
  }

  absl::StatusOr<Report> Execute(Session& session) const override {
    HETD_ASSIGN_OR_RETURN(const fem::Model model, fem::Model::Load(model_));
    HETD_ASSIGN_OR_RETURN(const Job& job, session.OpenJob());
    ProgressBar bar(ProgressBar::kAlsoInLogs);
    HETD_ASSIGN_OR_RETURN(const fem::Result result, model.Run(job, session.MakeControl(bar)));
    return reports::OfFem(model, result);
  }

 private:
  fem::Options model_;
  ComputeOptions compute_;
};

}  // namespace

std::unique_ptr<Command> MakeFemCommand() { return std::make_unique<FemCommand>(); }

}  // namespace hetd::cli
