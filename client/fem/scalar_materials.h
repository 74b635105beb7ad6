// The coefficients and capacities of a scalar problem's cells, from its options.
#pragma once

#include <vector>

#include "absl/status/statusor.h"
#include "client/fem/cell_sets.h"
#include "client/fem/expression.h"
#include "hetd/fem/model.h"

namespace hetd::fem {

struct ScalarMaterials {
  // A source that is no constant, and so cannot be among the coefficients.
  struct Source {
    const formats::GmshMesh::Group* group;  // Null for all cells.
    Expression value;
  };

  // `file` must outlive the result.
  static absl::StatusOr<ScalarMaterials> Load(const formats::GmshMesh& file,
                                              const Options& options);

  SetNumbers sets;
  std::vector<double> coefficients;  // 20 for each set.
  std::vector<double> capacities;
  std::vector<Source> sources;
};

}  // namespace hetd::fem
