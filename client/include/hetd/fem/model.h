// Finite elements from a Gmsh file to an assembled system or a solved field, as `het fem` has them.
// docs/finite-elements.md has the mathematics. Link hetd::fem. For a mesh that is in memory
// already, see fem.h.
//
//   auto model = fem::Model::Load({.mesh = "part.msh", .dirichlet = {{"inlet", 1.0}}});
//   auto result = model->Run(job);
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "absl/status/statusor.h"
#include "hetd/control.h"
#include "hetd/fem.h"
#include "hetd/formats/mesh.h"
#include "hetd/linear/iteration.h"

namespace hetd::fem {

inline const std::vector<std::string> kMethods = {"cg", "bicgstab"};
inline const std::vector<std::string> kStabilisations = {"auto", "supg", "none"};
inline const std::vector<std::string> kWedges = {"lagrange", "classic", "gmsh"};

// Text as the option takes it, which is a .npy file's path or a number; or else the numbers.
using Values = std::variant<std::string, double, std::vector<double>>;

// The group is named as formats::FindPart takes it. Where groups overlap, the later one counts.
struct GroupValues {
  std::string group;
  Values values;
};

// The members are named after the command's options, and messages call them by those.
struct Options {
  // Otherwise the system is only assembled.
  bool solves() const { return solve || !output.empty() || !dirichlet.empty() || !neumann.empty(); }
  formats::Files files() const;

  std::string mesh;
  // 20 for all cells, or 20 for each in the file's order. The default is unit diffusion.
  std::optional<Values> coefficients{};
  std::vector<GroupValues> materials{};  // 20 coefficients for a volume group.
  std::optional<double> source{};        // Is added to every cell's.
  std::vector<GroupValues> dirichlet{};  // One value of u, or one for each node of the mesh.
  std::vector<GroupValues> neumann{};    // One inward flux.
  // Accepts solids that touch without sharing nodes, and a file with only part of a model.
  bool separate_bodies = false;
  bool solve = false;  // Even without a condition or an output.

  std::string stabilisation{};
  std::string precision{};  // "f32", or by default "f64".
  std::string method{};     // By default, the coefficients decide.
  linear::IterationSettings iteration{};

  std::string output{};  // A .vtu or .npy file for u.
  std::string wedges{};  // How a .vtu holds prisms.
  // Files for the system before boundary conditions: a .mtx, and a .npy or .mtx.
  std::string matrix{};
  std::string rhs{};
};

struct Result {
  std::optional<FemSolution> solution;
  // Before boundary conditions. It is there if nothing was solved, or if `matrix` or `rhs` is set.
  std::optional<AssembledSystem> system;
  std::vector<std::string> warnings;
  Work work;
};

class Inputs;

class Model {
 public:
  // Checks the options and the outputs' paths, reads the files and resolves the groups. It needs no
  // daemon.
  static absl::StatusOr<Model> Load(Options options);

  const Options& options() const { return options_; }
  const formats::GmshMesh& mesh() const;
  // The arrays that the SDK takes. They point into this object.
  FemProblem problem() const;

  // Solves or assembles, and writes the outputs.
  absl::StatusOr<Result> Run(const Job& job, const Control& control = {}) const;

 private:
  Model(Options options, std::shared_ptr<const Inputs> inputs);

  Options options_;
  std::shared_ptr<const Inputs> inputs_;
};

}  // namespace hetd::fem
