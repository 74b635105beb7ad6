// Finite elements from a Gmsh file to an assembled system or a solved field, as `het fem` has them.
// docs/finite-elements.md, heat.md and elasticity.md describe the options. Link hetd::fem. For a
// mesh that is in memory already, see fem.h.
//
//   auto model = fem::Model::Load({.mesh = "part.msh", .dirichlet = {{"inlet", 1.0}}});
//   auto result = model->Run(job);
#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "absl/status/statusor.h"
#include "hetd/control.h"
#include "hetd/elasticity.h"
#include "hetd/fem.h"
#include "hetd/formats/mesh.h"
#include "hetd/linear/iteration.h"

namespace hetd::fem {

inline const std::vector<std::string> kStabilisations = {"auto", "supg", "none"};
inline const std::vector<std::string> kWedges = {"lagrange", "classic", "gmsh"};
inline const std::vector<std::string> kPlanes = {"stress", "strain"};
inline const std::vector<std::string> kPictures = {"u", "flux", "von-mises"};
inline const std::vector<std::string> kOutputEndings = {".vtu", ".npy", ".png", ".pvd"};

// Text as the option takes it, such as a .npy file's path or an expression; or else the numbers.
using Values = std::variant<std::string, double, std::vector<double>>;

// The group is named as formats::FindPart takes it. Where an option's group may be left out, an
// empty one stands for that.
struct GroupValues {
  std::string group;
  Values values{};
};

// The members are named after the command's options, and messages call them by those.
struct Options {
  // Otherwise the system is only assembled.
  bool solves() const;
  bool is_elastic() const { return !young.empty(); }
  formats::Files files() const;

  std::string mesh;
  std::string case_file{};  // Its keys fill in what is left out here.
  std::optional<int64_t> order{};

  // 20 for all cells, or 20 for each in the file's order. The default is unit diffusion.
  std::optional<Values> coefficients{};
  std::vector<GroupValues> materials{};  // 20 coefficients for a volume group.
  std::vector<GroupValues> conductivity{};
  std::vector<GroupValues> capacity{};
  std::vector<GroupValues> source{};
  std::vector<GroupValues> dirichlet{};  // It may also have a value for each node of the mesh.
  std::vector<GroupValues> neumann{};
  std::vector<GroupValues> robin{};
  std::optional<double> time{};
  std::optional<double> time_step{};
  std::optional<Values> initial{};

  std::vector<GroupValues> young{};
  std::vector<GroupValues> poisson{};
  std::vector<GroupValues> density{};
  std::string plane{};
  std::vector<GroupValues> fix{};  // The values are axes, such as "xz", or empty for all.
  std::vector<GroupValues> displacement{};
  std::vector<GroupValues> pressure{};
  std::vector<GroupValues> traction{};
  std::vector<double> gravity{};

  // Accepts solids that touch without sharing nodes, and a file with only part of a model.
  bool separate_bodies = false;
  bool solve = false;  // Even without a condition or an output.

  std::string stabilisation{};
  std::string precision{};  // "f32", or by default "f64".
  std::string method{};     // By default, the coefficients decide.
  linear::IterationSettings iteration{};

  std::vector<std::vector<double>> probes{};
  std::vector<std::string> outputs{};
  int64_t every = 0;
  std::string series{};
  std::string picture{};
  std::string wedges{};  // How a .vtu holds prisms.
  // Files for the system before boundary conditions: a .mtx, and a .npy or .mtx.
  std::string matrix{};
  std::string rhs{};
};

struct Probe {
  std::vector<double> place;
  std::vector<double> u;       // One value, or x, y and z of a displacement.
  std::vector<double> flux;    // x, y and z, of a scalar problem.
  std::vector<double> stress;  // xx, yy, zz, xy, yz and zx, of an elastic one.
};

// What a scalar solution says of its flows. They are rates, at the last time.
struct Flows {
  struct Boundary {
    std::string group;
    std::string condition;  // "dirichlet", "neumann" or "robin".
    double inflow;
  };

  std::vector<double> flux;  // x, y and z at each node in turn.
  std::vector<Boundary> boundaries;
  double source = 0;
  // What comes in and is made, less what is absorbed and stored. It is 0 for an exact solve.
  double imbalance = 0;
};

// What an elastic solution says of its forces.
struct Forces {
  struct Support {
    std::string group;
    std::array<double, 3> force;  // On the body.
  };

  std::vector<double> von_mises;  // At each node.
  std::vector<Support> supports;
  std::array<double, 3> load = {};       // Of the pressures, the tractions and gravity.
  std::array<double, 3> imbalance = {};  // Of that and the supports.
};

struct Result {
  // A solve sets one of these two, and the member after it.
  std::optional<FemSolution> solution;  // With the iterations of all time steps.
  Flows flows;
  std::optional<ElasticSolution> elastic;
  Forces forces;

  int64_t steps = 0;
  std::vector<Probe> probes;
  int64_t entries = 0;  // Of the matrix.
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

  // With the case file's keys.
  const Options& options() const { return options_; }
  const formats::GmshMesh& mesh() const;

  // Solves or assembles, and writes the outputs.
  absl::StatusOr<Result> Run(const Job& job, const Control& control = {}) const;

 private:
  Model(Options options, std::shared_ptr<const Inputs> inputs);

  Options options_;
  std::shared_ptr<const Inputs> inputs_;
};

}  // namespace hetd::fem
