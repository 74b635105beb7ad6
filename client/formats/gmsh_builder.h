// Collects what a Gmsh file lists, in any order, and turns its tags into indices.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "hetd/formats/mesh.h"

namespace hetd::formats {

// From a node's tag to its place in the file: a table, unless the tags are too sparse for that.
class NodeFinder {
 public:
  explicit NodeFinder(const std::vector<int64_t>& tags);

  // Negative if there is none.
  int32_t Find(int64_t tag) const {
    if (!table_.empty()) return tag >= 0 && tag < std::ssize(table_) ? table_[tag] : -1;
    const auto found = map_.find(tag);
    return found == map_.end() ? -1 : found->second;
  }
  size_t size() const { return size_; }
  // The first tag that two nodes have.
  std::optional<int64_t> repeat() const { return repeat_; }

 private:
  size_t size_;
  std::vector<int32_t> table_;
  absl::flat_hash_map<int64_t, int32_t> map_;
  std::optional<int64_t> repeat_;
};

class GmshBuilder {
 public:
  // For so many more.
  void ReserveNodes(int64_t count);
  void ReserveElements(GmshMesh::Kind kind, int64_t count);

  void AddNode(int64_t tag, const std::array<double, 3>& point);
  void AddElement(GmshMesh::Kind kind, int64_t tag, absl::Span<const int64_t> nodes,
                  absl::Span<const int64_t> physical_tags);
  GmshMesh::Group& GroupOf(int dimension, int64_t tag);

  // `may_repeat` merges elements with the same nodes. An error has no place in it.
  absl::StatusOr<GmshMesh> Finish(bool may_repeat) &&;

 private:
  bool IsCell(int kind) const { return GmshMesh::kDimension[kind] == mesh_.dimension; }
  absl::Status FindCells();
  absl::Status PlaceLateNodes();
  void KeepUsedNodes();
  void MergeRepeats(GmshMesh::Kind kind, std::vector<bool>& is_repeat);

  // An element's node that was not known when the first element came.
  struct LateNode {
    int64_t tag;
    size_t at;  // In its block.
  };

  GmshMesh mesh_;  // Until Finish, its elements name nodes by their places in the file.
  std::array<int64_t, 4> counts_ = {};  // Of the elements, by dimension.
  std::optional<NodeFinder> finder_;
  std::array<std::vector<LateNode>, GmshMesh::kKinds> late_nodes_;
  std::map<std::pair<int, int64_t>, GmshMesh::Group> groups_;
  GmshMesh::Group* last_group_ = nullptr;
};

}  // namespace hetd::formats
