// het fem: from a Gmsh mesh to an assembled system, or to a solved field.

#include <algorithm>
#include <cmath>
#include <memory>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_format.h"
#include "absl/time/clock.h"
#include "base/status_macros.h"
#include "client/cli/command.h"
#include "client/cli/fem_problem.h"
#include "client/cli/iteration.h"
#include "client/cli/outputs.h"
#include "client/formats/matrix_writer.h"
#include "client/formats/sparse_rows.h"

namespace hetd::cli {
namespace {

using formats::OutputFile;

// A group's name may hold '=' too.
Setter AddForGroup(FemFlags::Assignments& target) {
  return [&target](const std::string& text) {
    const size_t at = text.rfind('=');
    if (at == 0 || at >= text.size() - 1) return Expected("a group, then '=', then a value", text);
    target.emplace_back(text.substr(0, at), text.substr(at + 1));
    return absl::OkStatus();
  };
}

Output VectorOutput(const std::string& path, const std::vector<double>& values) {
  return {path, [&values](OutputFile& file) {
            return formats::WriteMatrix(formats::ColumnMajor(values.data(), std::ssize(values), 1),
                                        1, file);
          }};
}

class FemCommand : public Command {
 public:
  Usage DeclareUsage() override {
    constexpr auto kRepeated = Option::Count::kRepeated;
    std::vector<Option> options = {
        {"MESH", "", "A Gmsh file of version 2.2 or 4.1", SetText(flags_.mesh),
         Option::Count::kRequired},
        {"--coefficients", "FILE", "A .npy of shape (20,) or (cells, 20) (default: unit diffusion)",
         SetText(flags_.coefficients)},
        {"--material", "GROUP=FILE", "The 20 coefficients of one volume group",
         AddForGroup(flags_.materials), kRepeated},
        {"--source", "VALUE", "Add this to every cell's source", SetReals(flags_.source, 1, 1)},
        {"--dirichlet", "GROUP=VALUE",
         "Fix u on a group, `boundary`, or x_low to z_high; a number or a .npy",
         AddForGroup(flags_.dirichlet), kRepeated},
        {"--neumann", "GROUP=FLUX", "The inward flux through a surface",
         AddForGroup(flags_.neumann), kRepeated},
        {"-o,--output", "U", "Write the solution, as .vtu or .npy", SetPath(u_, {".vtu", ".npy"})},
        {"--wedges", "ORDER", "In a .vtu: classic (default), or gmsh for the newest VTK",
         SetChoice(wedges_, {"classic", "gmsh"})},
        {"--matrix", "K", "Write the matrix before boundary conditions, as .mtx",
         SetPath(k_, {".mtx"})},
        {"--rhs", "F", "Write the right-hand side before them, as .npy or .mtx", SetText(f_)},
        {"--precision", "TYPE", "f64 (default) or f32", SetChoice(precision_, {"f32", "f64"})},
        {"--method", "NAME", "cg or bicgstab (default: by the coefficients)",
         SetChoice(method_, {"cg", "bicgstab"})}};
    iteration_.AddTo(options, "1e-10");
    compute_.AddTo(options);
    return {"fem", "Solve convection, diffusion and reaction on a mesh", std::move(options),
            &compute_};
  }

  Files DeclareFiles() const override {
    Files files{.inputs = {flags_.mesh}};
    if (!flags_.coefficients.empty()) files.inputs.push_back(flags_.coefficients);
    for (const auto& [group, path] : flags_.materials) files.inputs.push_back(path);
    for (const auto& [group, value] : flags_.dirichlet) {
      if (absl::EndsWithIgnoreCase(value, ".npy")) files.inputs.push_back(value);
    }
    for (const std::string& path : {u_, k_}) {
      if (!path.empty()) files.other_outputs.push_back(path);
    }
    if (!f_.empty()) files.matrix_outputs.push_back(f_);
    return files;
  }

  absl::StatusOr<Report> Execute(const ConnectOptions& connection) const override {
    HETD_ASSIGN_OR_RETURN(const FemProblem problem, FemProblem::Load(flags_));
    const bool solves = !u_.empty() || !flags_.dirichlet.empty() || !flags_.neumann.empty();
    if (const std::optional<int64_t> cell = solves ? problem.FindFloatingCell() : std::nullopt) {
      return absl::InvalidArgumentError(absl::StrFormat(
          "%s: the connected part with cell %d has no reaction, so it needs --dirichlet: on "
          "`boundary`, on a side such as x_low, or on one of the groups: %s",
          flags_.mesh, *cell, ListGroups(problem.file())));
    }
    HETD_ASSIGN_OR_RETURN(const Job job, Job::Open(connection));
    Work work;
    HETD_ASSIGN_OR_RETURN(AssembledSystem system, Build(job, problem, work));
    Report report = Describe(problem, system);

    std::vector<double> u;
    if (solves) {
      AssembledSystem constrained = k_.empty() && f_.empty() ? std::exchange(system, {}) : system;
      HETD_RETURN_IF_ERROR(problem.ApplyConditions(constrained));
      HETD_ASSIGN_OR_RETURN(u, precision_ == "f32"
                                   ? Solve<float>(job, problem, constrained, work, report)
                                   : Solve<double>(job, problem, constrained, work, report));
    }

    std::vector<Output> outputs;
    if (!f_.empty()) outputs.push_back(VectorOutput(f_, system.rhs));
    if (!k_.empty()) {
      outputs.push_back({k_, [&](OutputFile& file) {
                           return WriteSparse(system.starts, system.columns, system.values, file);
                         }});
    }
    if (absl::EndsWithIgnoreCase(u_, ".vtu")) {
      outputs.push_back({u_, [&](OutputFile& file) {
                           return problem.WriteSolution(u, wedges_ != "gmsh", file);
                         }});
    } else if (!u_.empty()) {
      outputs.push_back(VectorOutput(u_, u));
    }
    HETD_RETURN_IF_ERROR(WriteOutputs(outputs));
    report.AddWork(work);
    return report;
  }

 private:
  absl::StatusOr<AssembledSystem> Build(const Job& job, const FemProblem& problem,
                                        Work& work) const {
    const absl::Time start = absl::Now();
    const absl::StatusOr<Integrals> integrals =
        Integrate(job, problem.mesh(), problem.coefficients(),
                  precision_ == "f32" ? ElementType::kF32 : ElementType::kF64,
                  {.on = compute_.on, .timeout = compute_.timeout});
    if (absl::IsDeadlineExceeded(integrals.status())) return compute_.TimedOut();
    if (!integrals.ok()) return At(flags_.mesh, integrals.status());
    HETD_ASSIGN_OR_RETURN(AssembledSystem system, Assemble(problem.mesh(), *integrals));
    work.Add(integrals->run, absl::Now() - start);
    const auto is_finite = [](double value) { return std::isfinite(value); };
    if (std::ranges::all_of(system.values, is_finite) && std::ranges::all_of(system.rhs, is_finite))
      return system;
    return absl::FailedPreconditionError(flags_.mesh + ": the integrals overflow " + precision_);
  }

  template <typename T>
  absl::StatusOr<std::vector<double>> Solve(const Job& job, const FemProblem& problem,
                                            const AssembledSystem& system, Work& work,
                                            Report& report) const {
    HETD_ASSIGN_OR_RETURN(const auto a,
                          SparseMatrix::Create(job, system.matrix(), ElementTypeOf<T>()));
    HETD_ASSIGN_OR_RETURN(const auto vectors, job.CreateBuffers({ElementTypeOf<T>(), a.rows()}, 2));
    for (int i = 0; i < 2; ++i) {  // The right-hand side, and the guess.
      HETD_ASSIGN_OR_RETURN(const View<T> view, vectors[i].template Overwrite<T>());
      std::ranges::transform(i == 0 ? system.rhs : problem.fixed(), view.data(),
                             [](double value) { return std::isnan(value) ? 0 : value; });
    }
    const std::string method = !method_.empty()        ? method_
                               : problem.is_definite() ? "cg"
                                                       : "bicgstab";
    const absl::StatusOr<Convergence> convergence =
        iteration_.Iterate(job, a, vectors[0], vectors[1], method, 1e-10, compute_, work);
    if (!convergence.ok()) return At(flags_.mesh, convergence.status());
    HETD_ASSIGN_OR_RETURN(const View<const T> u, vectors[1].template Read<T>());
    work.bytes_copied += u.bytes_copied();

    const auto [least, most] = std::ranges::minmax(u.flat());
    report.json.SetText("method", method);
    report.json.SetReal("min", least);
    report.json.SetReal("max", most);
    report.AddLine("solution", absl::StrFormat("from %.6g to %.6g, by %s", least, most, method));
    convergence->AddTo(report);
    return std::vector<double>(u.flat().begin(), u.flat().end());
  }

  Report Describe(const FemProblem& problem, const AssembledSystem& system) const {
    const Mesh mesh = problem.mesh();
    Report report;
    report.json.SetInteger("nodes", mesh.node_count());
    report.json.SetInteger("cells", problem.file().cells);
    report.json.SetReal("volume", system.volume);
    report.json.SetInteger("entries", std::ssize(system.values));
    std::vector<JsonObject> groups;
    for (const formats::GmshMesh::Group& group : problem.file().groups) {
      groups.emplace_back().SetInteger("number", group.tag);
      groups.back().SetText("name", group.name);
      groups.back().SetInteger("dimension", group.dimension);
    }
    report.json.SetList("groups", groups);
    report.AddLine("mesh", absl::StrFormat("%s: %d nodes; %d tetrahedra, %d prisms, %d hexahedra",
                                           flags_.mesh, mesh.node_count(), mesh.blocks[0].size(),
                                           mesh.blocks[1].size(), mesh.blocks[2].size()));
    report.AddLine("groups", ListGroups(problem.file()));
    report.AddLine("volume", absl::StrFormat("%.10g", system.volume));
    return report;
  }

  FemFlags flags_;
  std::string u_, k_, f_, method_, wedges_;
  std::string precision_ = "f64";
  IterationFlags iteration_;
  ComputeOptions compute_;
};

}  // namespace

std::unique_ptr<Command> MakeFemCommand() { return std::make_unique<FemCommand>(); }

}  // namespace hetd::cli
