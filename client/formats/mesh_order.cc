// Raises a mesh to the second order, or lowers it to the first.

#include <algorithm>
#include <bit>
#include <limits>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "client/formats/mesh_kinds.h"

namespace hetd::formats {
namespace {

// Moves each block, with its groups' members, to the kind that `change` names. convert(old kind,
// nodes, new nodes) appends one element's. Cells go first.
void ConvertBlocks(GmshMesh& mesh, const fem::Element* fem::Element::* change,
                   const auto& convert) {
  std::array<GmshMesh::Block, GmshMesh::kKinds> old = std::exchange(mesh.blocks, {});
  for (const bool are_cells : {true, false}) {
    for (int kind = 0; kind < GmshMesh::kKinds; ++kind) {
      const GmshMesh::Block& from = old[kind];
      const fem::Element& element = ElementOf(kind);
      if (from.tags.empty() || (element.dimension == mesh.dimension) != are_cells) continue;
      const GmshMesh::Kind new_kind = GmshKindOf(*(element.*change));
      GmshMesh::Block& to = mesh.blocks[new_kind];
      for (GmshMesh::Group& group : mesh.groups) {
        for (const int32_t member : std::exchange(group.members[kind], {}))
          group.members[new_kind].push_back(member + static_cast<int32_t>(to.tags.size()));
      }
      for (size_t at = 0; at < from.nodes.size(); at += element.nodes)
        convert(element, absl::MakeConstSpan(&from.nodes[at], element.nodes), to.nodes);
      to.tags.insert(to.tags.end(), from.tags.begin(), from.tags.end());
      to.places.insert(to.places.end(), from.places.begin(), from.places.end());
    }
  }
}

absl::Status CheckRaisable(const GmshMesh& mesh) {
  int64_t most = std::ssize(mesh.node_tags);
  for (const GmshMesh::Kind kind : mesh.cell_kinds()) {
    const GmshMesh::Block& block = mesh.blocks[kind];
    most += std::ssize(block.tags) * ElementOf(kind).quadratic->nodes;
    for (int32_t i = 0; i < std::ssize(block.tags); ++i) {
      const absl::Span<const int32_t> nodes = CellOf(mesh, kind, block.nodes, i).nodes;
      const auto repeats = [&](int32_t node) { return std::ranges::count(nodes, node) > 1; };
      if (std::ranges::none_of(nodes, repeats)) continue;
      return absl::InvalidArgumentError(
          absl::StrCat("cell ", block.tags[i],
                       " lists a node twice, so it cannot be raised to the second order"));
    }
  }
  if (most <= std::numeric_limits<int32_t>::max() && mesh.node_tags.back() <= INT64_MAX - most)
    return absl::OkStatus();
  return absl::InvalidArgumentError("the second order would need too many nodes, or too high tags");
}

void Raise(GmshMesh& mesh) {
  absl::flat_hash_map<fem::Face, int32_t> amid;  // By the least four of the corners round it.
  const auto raise = [&](const fem::Element& element, absl::Span<const int32_t> corners,
                         std::vector<int32_t>& nodes) {
    nodes.insert(nodes.end(), corners.begin(), corners.end());
    for (const uint8_t set :
         absl::MakeConstSpan(element.quadratic->parents).subspan(corners.size())) {
      std::array<int32_t, fem::kMaxCorners> parents = {};
      const int count = std::popcount(set);
      for (unsigned left = set, i = 0; left != 0; left &= left - 1)
        parents[i++] = corners[std::countr_zero(left)];
      std::ranges::sort(absl::MakeSpan(parents.data(), count));
      const fem::Face key = {parents[0], parents[1], parents[2], parents[3]};
      const auto next = static_cast<int32_t>(mesh.node_tags.size());
      if (element.dimension < mesh.dimension) {
        const auto found = amid.find(key);
        nodes.push_back(found == amid.end() ? -1 : found->second);
        continue;
      }
      nodes.push_back(count > 4 ? next : amid.try_emplace(key, next).first->second);
      if (nodes.back() != next) continue;
      mesh.node_tags.push_back(mesh.node_tags.back() + 1);
      for (int m = 0; m < 3; ++m) {
        double sum = 0;
        for (int i = 0; i < count; ++i) sum += mesh.points[3L * parents[i] + m];
        mesh.points.push_back(sum / count);
      }
    }
  };
  ConvertBlocks(mesh, &fem::Element::quadratic, raise);
}

void Lower(GmshMesh& mesh) {
  std::vector<int32_t> numbers(mesh.node_tags.size(), -1);
  const auto lower = [&](const fem::Element& element, absl::Span<const int32_t> all,
                         std::vector<int32_t>& nodes) {
    for (const int32_t corner : all.first(element.corners)) {
      nodes.push_back(corner);
      if (element.dimension == mesh.dimension) numbers[corner] = 0;
    }
  };
  ConvertBlocks(mesh, &fem::Element::linear, lower);
  int32_t kept = 0;
  for (size_t node = 0; node < numbers.size(); ++node) {
    if (numbers[node] < 0) continue;
    mesh.node_tags[kept] = mesh.node_tags[node];
    for (int m = 0; m < 3; ++m) mesh.points[3L * kept + m] = mesh.points[3 * node + m];
    numbers[node] = kept++;
  }
  mesh.node_tags.resize(kept);
  mesh.points.resize(3L * kept);
  for (GmshMesh::Block& block : mesh.blocks) {
    for (int32_t& node : block.nodes) node = node < 0 ? node : numbers[node];
  }
}

}  // namespace

absl::Status SetOrder(GmshMesh& mesh, int64_t order) {
  if (order != 1 && order != 2)
    return absl::InvalidArgumentError(absl::StrCat("the order is 1 or 2, and not ", order));
  if (order == mesh.order) return absl::OkStatus();
  if (order == 2) HETD_RETURN_IF_ERROR(CheckRaisable(mesh));
  (order == 2 ? Raise : Lower)(mesh);
  mesh.order = static_cast<int>(order);
  return absl::OkStatus();
}

}  // namespace hetd::formats
