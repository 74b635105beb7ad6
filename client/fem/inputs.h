// A model's mesh, coefficients and conditions, from its options to the arrays that the SDK takes.
#pragma once

#include <array>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "hetd/fem/model.h"

namespace hetd::fem {

class Inputs {
 public:
  static absl::StatusOr<Inputs> Load(const Options& options);

  const formats::GmshMesh& file() const { return file_; }
  // It points into this object.
  FemProblem problem() const;

 private:
  absl::Status LoadCoefficients(const Options& options);
  absl::Status CheckCovered(const Options& options) const;
  absl::Status LoadConditions(const Options& options);
  absl::Status CheckWhole(const Options& options) const;

  formats::GmshMesh file_;
  std::vector<double> coefficients_;
  std::array<std::vector<int32_t>, formats::GmshMesh::kKinds> sets_;
  std::vector<double> fixed_;
  std::vector<std::pair<formats::MeshPart, double>> fluxes_;
  bool has_separate_bodies_ = false;
};

// Whether the text of a Dirichlet value names a file, and is no number.
bool IsNpyPath(const std::string& text);

}  // namespace hetd::fem
