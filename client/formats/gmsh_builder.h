// Collects what a Gmsh file lists, in any order, and turns its tags into indices.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "hetd/formats/mesh.h"

namespace hetd::formats {

class GmshBuilder {
 public:
  void AddNode(int64_t tag, const std::array<double, 3>& point);
  void AddElement(GmshMesh::Kind kind, int64_t tag, absl::Span<const int64_t> nodes,
                  absl::Span<const int64_t> physical_tags);
  GmshMesh::Group& GroupOf(int dimension, int64_t tag);

  // `may_repeat` merges elements with the same nodes. An error has no place in it.
  absl::StatusOr<GmshMesh> Finish(bool may_repeat) &&;

 private:
  bool IsCell(int kind) const { return GmshMesh::kDimension[kind] == mesh_.dimension; }
  absl::Status FindCells();
  absl::Status IndexNodes();
  void MergeRepeats(GmshMesh::Kind kind, std::vector<bool>& is_repeat);

  GmshMesh mesh_;
  std::array<int64_t, 4> counts_ = {};                            // Of the elements, by dimension.
  std::array<std::vector<int64_t>, GmshMesh::kKinds> node_tags_;  // Of the elements.
  std::map<std::pair<int, int64_t>, GmshMesh::Group> groups_;
};

}  // namespace hetd::formats
