// het fem: from a Gmsh mesh to an assembled system, or to a solved field.

#include <algorithm>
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
        {"MESH", "", "A Gmsh file of version 2.2, 4.0 or 4.1", SetText(flags_.mesh),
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
        {"--wedges", "KIND",
         "Prisms in a .vtu: lagrange (default), or plain ones in the order classic or gmsh",
         SetChoice(wedges_, {"lagrange", "classic", "gmsh"})},
        {"--stabilisation", "NAME",
         "Of convection: auto (default), supg for --matrix and --rhs too, or none",
         SetChoice(stabilisation_, {"auto", "supg", "none"})},
        {"--separate-bodies", "",
         "Accept solids that touch without sharing nodes, and a file with only part of a model",
         SetFlag(flags_.has_separate_bodies), Option::Count::kFlag},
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
    HETD_ASSIGN_OR_RETURN(const FemModel model, FemModel::Load(flags_));
    const bool solves = !u_.empty() || !flags_.dirichlet.empty() || !flags_.neumann.empty();
    if (solves) HETD_RETURN_IF_ERROR(CheckWhole(model.file()));
    HETD_ASSIGN_OR_RETURN(const Job* const opened, OpenJob(connection));
    const Job& job = *opened;
    Work work;
    FemSolution solution;
    if (solves) {
      HETD_ASSIGN_OR_RETURN(solution, Explained(Solve(job, model.problem(), work), model));
    }
    AssembledSystem system;
    if (!solves || !k_.empty() || !f_.empty()) {
      HETD_ASSIGN_OR_RETURN(system, Explained(Build(job, model.problem(), work), model));
    }
    Report report = solves ? Describe(model, solution.volume, solution.entries)
                           : Describe(model, system.volume, std::ssize(system.values));
    if (solves) AddSolution(solution, report);
    if (!system.unglued.empty())
      report.warnings.push_back("the mesh is not glued: " + system.unglued);

    std::vector<Output> outputs;
    if (!f_.empty()) outputs.push_back(VectorOutput(f_, system.rhs));
    if (!k_.empty()) {
      outputs.push_back({k_, [&](OutputFile& file) {
                           return WriteSparse(system.starts, system.columns, system.values, file);
                         }});
    }
    if (absl::EndsWithIgnoreCase(u_, ".vtu")) {
      outputs.push_back({u_, [&](OutputFile& file) {
                           using enum formats::VtkWedges;
                           return model.WriteSolution(solution.u,
                                                      wedges_ == "classic" ? kClassic
                                                      : wedges_ == "gmsh"  ? kGmsh
                                                                           : kLagrange,
                                                      file);
                         }});
    } else if (!u_.empty()) {
      outputs.push_back(VectorOutput(u_, solution.u));
    }
    HETD_RETURN_IF_ERROR(report.outputs.Write(outputs));
    report.AddWork(work);
    return report;
  }

 private:
  ElementType type() const { return precision_ == "f32" ? ElementType::kF32 : ElementType::kF64; }

  absl::Status CheckWhole(const formats::GmshMesh& file) const {
    if (flags_.has_separate_bodies) return absl::OkStatus();
    if (file.absent_volume) {
      return absl::InvalidArgumentError(absl::StrFormat(
          "%s: volume %d borders the mesh but has no cells in the file, so it would count as a "
          "void. Gmsh saves only the volumes that are in a physical group, so put it in one, or if "
          "the void is meant, give --separate-bodies",
          flags_.mesh, *file.absent_volume));
    }
    if (file.lone_partition == 0) return absl::OkStatus();
    return absl::InvalidArgumentError(absl::StrFormat(
        "%s: this is one file of a split mesh, with only partition %d, so its cuts would count as "
        "walls. Save the mesh whole, with Mesh.PartitionSplitMeshFiles = 0, or if that is meant, "
        "give --separate-bodies",
        flags_.mesh, file.lone_partition));
  }

  // Adds the file's name to the SDK's failures, and the flags that answer them.
  template <typename T>
  absl::StatusOr<T> Explained(absl::StatusOr<T> result, const FemModel& model) const {
    if (result.ok()) return result;
    if (absl::IsDeadlineExceeded(result.status())) return compute_.TimedOut();
    std::string message(result.status().message());
    if (message.ends_with("separate bodies")) message += " with --separate-bodies";
    if (message.ends_with("needs a fixed value")) {
      message +=
          ". Give --dirichlet on `boundary`, on a side such as x_low, or on one of the groups: " +
          ListGroups(model.file());
    }
    return At(flags_.mesh, absl::Status(result.status().code(), message));
  }

  absl::StatusOr<AssembledSystem> Build(const Job& job, FemProblem problem, Work& work) const {
    const absl::Time start = absl::Now();
    std::optional<Stabilised> stabilised;
    if (stabilisation_ == "supg") {
      HETD_ASSIGN_OR_RETURN(stabilised, Stabilise(problem.mesh, problem.coefficients));
    }
    if (stabilised) problem = {stabilised->mesh, stabilised->coefficients};
    HETD_ASSIGN_OR_RETURN(const Integrals integrals,
                          Integrate(job, problem.mesh, problem.coefficients, type(),
                                    {.on = compute_.on, .timeout = compute_.timeout - work.time}));
    HETD_ASSIGN_OR_RETURN(AssembledSystem system, Assemble(problem.mesh, integrals));
    work.Add(integrals.run, absl::Now() - start);
    return system;
  }

  absl::StatusOr<FemSolution> Solve(const Job& job, const FemProblem& problem, Work& work) const {
    const IterationOptions given = iteration_.Options(method_);
    FemOptions options = {.type = type(),
                          .stabilise = stabilisation_ != "none",
                          .jacobi = given.jacobi,
                          .tolerance = given.tolerance,
                          .most_iterations = given.most_iterations,
                          .run = {.on = compute_.on, .timeout = compute_.timeout}};
    if (!method_.empty()) options.method = given.method;
    ProgressBar bar(ProgressBar::kAlsoInLogs);
    options.on_progress = ShowIterations(bar, options.ToleranceIn(type()),
                                         given.MostIterationsFor(problem.mesh.node_count()));
    const absl::Time start = absl::Now();
    HETD_ASSIGN_OR_RETURN(FemSolution solution, SolveFem(job, problem, options));
    for (const RunReport& run : solution.runs) work.Add(run, absl::ZeroDuration());
    work.time += absl::Now() - start;
    return solution;
  }

  static void AddSolution(const FemSolution& solution, Report& report) {
    const auto [least, most] = std::ranges::minmax(solution.u);
    const char* const method = solution.method == IterationOptions::Method::kCg ? "cg" : "bicgstab";
    report.json.SetText("method", method);
    report.json.SetReal("min", least);
    report.json.SetReal("max", most);
    report.json.SetInteger("stabilised_cells", solution.stabilised_cells);
    report.AddLine("solution", absl::StrFormat("from %.6g to %.6g, by %s", least, most, method));
    if (solution.stabilised_cells > 0) {
      report.AddLine("upwinding", absl::StrFormat("in %d cells, where convection dominates",
                                                  solution.stabilised_cells));
    }
    Convergence convergence;
    convergence.Include(solution.iteration);
    convergence.AddTo(report);
  }

  Report Describe(const FemModel& model, double volume, int64_t entries) const {
    const Mesh mesh = model.mesh();
    Report report;
    report.json.SetInteger("nodes", mesh.node_count());
    report.json.SetInteger("cells", model.file().cells);
    report.json.SetReal("volume", volume);
    report.json.SetInteger("entries", entries);
    std::vector<JsonObject> groups;
    for (const formats::GmshMesh::Group& group : model.file().groups) {
      groups.emplace_back().SetInteger("number", group.tag);
      groups.back().SetText("name", group.name);
      groups.back().SetInteger("dimension", group.dimension);
    }
    report.json.SetList("groups", groups);
    report.AddLine("mesh", absl::StrFormat("%s: %d nodes; %d tetrahedra, %d prisms, %d hexahedra",
                                           flags_.mesh, mesh.node_count(), mesh.blocks[0].size(),
                                           mesh.blocks[1].size(), mesh.blocks[2].size()));
    report.AddLine("groups", ListGroups(model.file()));
    report.AddLine("volume", absl::StrFormat("%.10g", volume));
    return report;
  }

  FemFlags flags_;
  std::string u_, k_, f_, method_, wedges_, stabilisation_;
  std::string precision_ = "f64";
  IterationFlags iteration_;
  ComputeOptions compute_;
};

}  // namespace

std::unique_ptr<Command> MakeFemCommand() { return std::make_unique<FemCommand>(); }

}  // namespace hetd::cli
