// Points at which a solution is reported.
#pragma once

#include <cstdint>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "hetd/formats/mesh.h"

namespace hetd::fem {

class ProbeSite {
 public:
  // A point on a curved boundary may lie just outside the cells that stand for it, and then takes
  // the nearest one. Refuses one that is further out.
  static absl::StatusOr<ProbeSite> Find(const formats::GmshMesh& mesh,
                                        const std::vector<double>& place);

  // Of a field that has so many for each node in turn.
  std::vector<double> Read(absl::Span<const double> field, int64_t components) const;

  // For a quantity that jumps between materials: the first adds its cell's nodes as the SDK's
  // `sides`, and the second takes their values from the front of `values`.
  void AddSides(std::vector<int32_t>& sides) const;
  std::vector<double> TakeSides(absl::Span<const double>& values, int64_t components) const;

 private:
  int32_t cell_ = 0;                                 // Numbered block after block.
  std::vector<std::pair<int32_t, double>> weights_;  // Of the cell's nodes.
};

}  // namespace hetd::fem
