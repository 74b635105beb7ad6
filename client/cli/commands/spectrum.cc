// het eig and het svd: a matrix's eigenvalues or singular values, and their vectors.

#include "client/reports/spectrum.h"

#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "client/cli/commands/command.h"
#include "client/linear/generator.h"

namespace hetd::cli {
namespace {

class SpectrumCommand : public Command {
 public:
  explicit SpectrumCommand(linear::Decomposition decomposition) : problem_{decomposition} {}

  Usage DeclareUsage() override {
    const bool is_eigen = problem_.decomposition == linear::Decomposition::kEigen;
    std::vector<Option> options = {
        {"A", "",
         absl::StrCat("A .mtx, .npy, .npz or .csv file, packed or not; or ",
                      linear::Generator::kForms),
         SetText(problem_.a), Option::Count::kRequired},
        {"-o,--output", "VALUES",
         absl::StrCat("Write the values, which ", is_eigen ? "ascend" : "descend",
                      ", as .npy or .mtx"),
         SetText(problem_.output)}};
    if (is_eigen) {
      options.push_back({"--vectors", "FILE", "Write the eigenvectors, one in each column",
                         SetText(problem_.vectors)});
    } else {
      options.push_back({"--u", "FILE", "Write the left singular vectors, one in each column",
                         SetText(problem_.u)});
      options.push_back({"--vh", "FILE", "Write the right ones, conjugated, one in each row",
                         SetText(problem_.vh)});
    }
    options.insert(
        options.end(),
        {{"--largest", "K", "Only the K largest values, and their vectors",
          SetOptionalInteger(problem_.largest, 1)},
         {"--precision", "TYPE", "f64 (default) or f32",
          SetChoice(problem_.precision, formats::kPrecisions)},
         {"--tile", "SIZE", "The edge of a tile (default: by size and devices)",
          SetInteger(problem_.tile, 1)},
         {"--seed", "N", "For a generated matrix (default: 0)", SetInteger(problem_.seed, 0)}});
    return {is_eigen ? "eig" : "svd",
            is_eigen ? "Find the eigenvalues and vectors of a symmetric or Hermitian matrix"
                     : "Find the singular values and vectors of a matrix: A = U S VH",
            std::move(options), &compute_};
  }

  Files DeclareFiles() const override { return problem_.files(); }

  absl::StatusOr<Report> Execute(Session& session) const override {
    HETD_ASSIGN_OR_RETURN(linear::SpectralProblem problem, linear::SpectralProblem::Open(problem_));
    HETD_ASSIGN_OR_RETURN(const Job& job, session.OpenJob());
    ProgressBar bar(ProgressBar::kTerminalOnly);
    HETD_ASSIGN_OR_RETURN(const linear::Spectrum spectrum,
                          std::move(problem).Run(job, session.MakeControl(bar)));
    return reports::OfSpectrum(spectrum);
  }

 private:
  linear::SpectrumOptions problem_;
  ComputeOptions compute_;
};

}  // namespace

std::unique_ptr<Command> MakeEigCommand() {
  return std::make_unique<SpectrumCommand>(linear::Decomposition::kEigen);
}
std::unique_ptr<Command> MakeSvdCommand() {
  return std::make_unique<SpectrumCommand>(linear::Decomposition::kSvd);
}

}  // namespace hetd::cli
