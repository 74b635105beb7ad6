// What `het fem` is to solve, from its flags and files to the arrays that the SDK takes.
#pragma once

#include <array>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "client/cli/mesh_groups.h"
#include "client/formats/gmsh.h"
#include "client/formats/output_file.h"
#include "client/formats/vtk.h"
#include "hetd/fem.h"

namespace hetd::cli {

struct FemFlags {
  // GROUP=VALUE, in the order given.
  using Assignments = std::vector<std::pair<std::string, std::string>>;

  std::string mesh;
  std::string coefficients;
  std::vector<double> source;  // One value, or none.
  Assignments materials, dirichlet, neumann;
  bool has_separate_bodies = false;
};

class FemModel {
 public:
  static absl::StatusOr<FemModel> Load(const FemFlags& flags);

  // Both point into this object.
  Mesh mesh() const;
  FemProblem problem() const;
  const formats::GmshMesh& file() const { return file_; }

  // As .vtu, with the cells in the file's order. Does not commit `out`.
  absl::Status WriteSolution(absl::Span<const double> u, formats::VtkWedges wedges,
                             formats::OutputFile& out) const;

 private:
  absl::Status LoadCoefficients(const FemFlags& flags);
  absl::Status CheckCovered(const FemFlags& flags) const;
  absl::Status LoadConditions(const FemFlags& flags);

  formats::GmshMesh file_;
  std::vector<double> coefficients_;
  std::array<std::vector<int32_t>, formats::GmshMesh::kKinds> sets_;
  std::vector<double> fixed_;
  std::vector<std::pair<MeshPart, double>> fluxes_;
  bool has_separate_bodies_ = false;
};

}  // namespace hetd::cli
