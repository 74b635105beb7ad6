// What `het fem` is to solve, from its flags and files to the arrays that the SDK takes.
#pragma once

#include <array>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "client/cli/mesh_groups.h"
#include "client/formats/gmsh.h"
#include "client/formats/output_file.h"
#include "hetd/fem.h"

namespace hetd::cli {

struct FemFlags {
  // GROUP=VALUE, in the order given.
  using Assignments = std::vector<std::pair<std::string, std::string>>;

  std::string mesh;
  std::string coefficients;
  std::vector<double> source;  // One value, or none.
  Assignments materials, dirichlet, neumann;
};

class FemProblem {
 public:
  static absl::StatusOr<FemProblem> Load(const FemFlags& flags);

  // It points into this object.
  Mesh mesh() const;
  const formats::GmshMesh& file() const { return file_; }
  const std::vector<double>& coefficients() const { return coefficients_; }
  // For each node its Dirichlet value, or NaN.
  const std::vector<double>& fixed() const { return fixed_; }

  // Whether CG applies: C is symmetric everywhere, and no reaction is negative.
  bool is_definite() const;
  // The tag of a cell in a connected part to whose solution any constant could be added.
  std::optional<int64_t> FindFloatingCell() const;

  absl::Status ApplyConditions(AssembledSystem& system) const;
  // As .vtu, with the cells in the file's order. Does not commit `out`.
  absl::Status WriteSolution(absl::Span<const double> u, bool has_classic_wedges,
                             formats::OutputFile& out) const;

 private:
  absl::Status LoadCoefficients(const FemFlags& flags);
  absl::Status LoadConditions(const FemFlags& flags);

  formats::GmshMesh file_;
  std::vector<double> coefficients_;
  std::array<std::vector<int32_t>, formats::GmshMesh::kKinds> sets_;
  std::vector<double> fixed_;
  std::vector<std::pair<MeshPart, double>> fluxes_;
};

}  // namespace hetd::cli
