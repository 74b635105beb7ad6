#include "client/formats/gmsh_builder.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <limits>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_cat.h"
#include "base/fem/checks.h"
#include "base/large_vector.h"
#include "base/status_macros.h"
#include "client/formats/mesh_kinds.h"

namespace hetd::formats {
namespace {

using Kind = GmshMesh::Kind;

// For each element, whether another may have the same nodes. Few pass this filter, which fits in
// the cache, and it spares the rest a look-up in a large table.
std::vector<bool> FindPossibleRepeats(absl::Span<const int32_t> nodes, size_t nodes_each) {
  const size_t elements = nodes.size() / nodes_each, slots = std::bit_ceil(16 * elements);
  const auto slot_of = [&](size_t element) {
    size_t sum = 0;
    for (const int32_t node : nodes.subspan(element * nodes_each, nodes_each))
      sum += absl::HashOf(node);
    return absl::HashOf(sum) & (slots - 1);
  };
  std::vector<bool> has_one(slots), has_two(slots), may_repeat(elements);
  for (size_t element = 0; element < elements; ++element) {
    const size_t slot = slot_of(element);
    (has_one[slot] ? has_two : has_one)[slot] = true;
  }
  for (size_t element = 0; element < elements; ++element)
    may_repeat[element] = has_two[slot_of(element)];
  return may_repeat;
}

}  // namespace

NodeFinder::NodeFinder(const std::vector<int64_t>& tags) : size_(tags.size()) {
  const bool is_dense = !tags.empty() && std::ranges::min(tags) >= 0 &&
                        std::ranges::max(tags) / 4 <= std::ssize(tags);
  if (is_dense) table_.resize(std::ranges::max(tags) + 1, -1);
  for (size_t at = 0; at < tags.size() && !repeat_; ++at) {
    const auto place = static_cast<int32_t>(at);
    if (is_dense ? std::exchange(table_[tags[at]], place) >= 0
                 : !map_.emplace(tags[at], place).second) {
      repeat_ = tags[at];
    }
  }
}

void GmshBuilder::ReserveNodes(int64_t count) {
  ReserveMore(mesh_.node_tags, count);
  ReserveMore(mesh_.points, 3 * count);
}

void GmshBuilder::ReserveElements(Kind kind, int64_t count) {
  GmshMesh::Block& block = mesh_.blocks[kind];
  ReserveMore(block.nodes, count * GmshMesh::kNodes[kind]);
  ReserveMore(block.tags, count);
  ReserveMore(block.places, count);
}

void GmshBuilder::AddNode(int64_t tag, const std::array<double, 3>& point) {
  mesh_.node_tags.push_back(tag);
  mesh_.points.insert(mesh_.points.end(), point.begin(), point.end());
}

GmshMesh::Group& GmshBuilder::GroupOf(int dimension, int64_t tag) {
  if (last_group_ == nullptr || last_group_->dimension != dimension || last_group_->tag != tag)
    last_group_ =
        &groups_.try_emplace({dimension, tag}, GmshMesh::Group{dimension, tag}).first->second;
  return *last_group_;
}

void GmshBuilder::AddElement(Kind kind, int64_t tag, absl::Span<const int64_t> nodes,
                             absl::Span<const int64_t> physical_tags) {
  GmshMesh::Block& block = mesh_.blocks[kind];
  for (const int64_t physical : physical_tags) {
    GroupOf(GmshMesh::kDimension[kind], physical).members[kind].push_back(block.tags.size());
  }
  block.tags.push_back(tag);
  block.places.push_back(counts_[GmshMesh::kDimension[kind]]++);
  if (!finder_) finder_.emplace(mesh_.node_tags);
  for (const int64_t node : nodes) {
    const int32_t place = finder_->Find(node);
    if (place < 0) late_nodes_[kind].push_back({node, block.nodes.size()});
    block.nodes.push_back(place);
  }
}

absl::Status GmshBuilder::PlaceLateNodes() {
  if (finder_->size() != mesh_.node_tags.size()) finder_.emplace(mesh_.node_tags);
  if (const std::optional<int64_t> tag = finder_->repeat())
    return absl::InvalidArgumentError(absl::StrCat("node ", *tag, " is defined twice"));
  for (int kind = 0; kind < GmshMesh::kKinds; ++kind) {
    GmshMesh::Block& block = mesh_.blocks[kind];
    for (const auto [tag, at] : late_nodes_[kind]) {
      block.nodes[at] = finder_->Find(tag);
      if (block.nodes[at] >= 0) continue;
      return absl::InvalidArgumentError(absl::StrCat("element ",
                                                     block.tags[at / GmshMesh::kNodes[kind]],
                                                     " has node ", tag, ", which is not defined"));
    }
  }
  return absl::OkStatus();
}

// Those of cells, by ascending tag.
void GmshBuilder::KeepUsedNodes() {
  std::vector<int32_t> numbers(mesh_.node_tags.size(), -1), used;
  for (const Kind kind : mesh_.cell_kinds()) {
    for (const int32_t place : mesh_.blocks[kind].nodes) numbers[place] = 0;
  }
  for (int32_t place = 0; place < std::ssize(numbers); ++place) {
    if (numbers[place] == 0) used.push_back(place);
  }
  const auto tag_of = [&](int32_t place) { return mesh_.node_tags[place]; };
  const bool is_sorted = std::ranges::is_sorted(used, {}, tag_of);
  if (is_sorted && used.size() == numbers.size()) return;
  if (!is_sorted) std::ranges::sort(used, {}, tag_of);

  const std::vector<int64_t> tags = std::exchange(mesh_.node_tags, {});
  const std::vector<double> points = std::exchange(mesh_.points, {});
  ReserveNodes(std::ssize(used));
  for (const int32_t place : used) {
    numbers[place] = static_cast<int32_t>(mesh_.node_tags.size());
    AddNode(tags[place], fem::PointOf(points.data(), place));
  }
  for (GmshMesh::Block& block : mesh_.blocks) {
    for (int32_t& node : block.nodes) node = numbers[node];
  }
}

// Version 2.2 lists an element again, under another tag, for each further group that it is in.
// Marks the places of the cells that it drops.
void GmshBuilder::MergeRepeats(Kind kind, std::vector<bool>& is_repeat) {
  GmshMesh::Block& block = mesh_.blocks[kind];
  const size_t count = GmshMesh::kNodes[kind];
  const auto key = [&](int32_t element) {
    std::array<int32_t, fem::kMaxNodes> nodes = {};
    std::copy_n(block.nodes.begin() + element * count, count, nodes.begin());
    std::ranges::sort(absl::MakeSpan(nodes.data(), count));
    return nodes;
  };
  const auto hash = [&](int32_t element) { return absl::HashOf(key(element)); };
  const auto same = [&](int32_t a, int32_t b) { return key(a) == key(b); };
  absl::flat_hash_set<int32_t, decltype(hash), decltype(same)> kept(0, hash, same);
  const std::vector<bool> may_repeat = FindPossibleRepeats(block.nodes, count);
  std::vector<int32_t> numbers(block.tags.size());
  int32_t next = 0;
  for (size_t element = 0; element < numbers.size(); ++element) {
    std::memmove(&block.nodes[next * count], &block.nodes[element * count],
                 count * sizeof(int32_t));
    block.tags[next] = block.tags[element];
    numbers[element] = may_repeat[element] ? *kept.insert(next).first : next;
    if (IsCell(kind)) {
      is_repeat[block.places[element]] = numbers[element] != next;
      block.places[next] = block.places[element];
    }
    if (numbers[element] == next) ++next;
  }
  if (next == std::ssize(numbers)) return;
  block.nodes.resize(next * count);
  block.tags.resize(next);
  block.places.resize(IsCell(kind) ? next : 0);
  for (auto& [name, group] : groups_) {
    std::vector<bool> is_member(group.members[kind].empty() ? 0 : next);
    for (const int32_t member : std::exchange(group.members[kind], {})) {
      if (!is_member[numbers[member]]) group.members[kind].push_back(numbers[member]);
      is_member[numbers[member]] = true;
    }
  }
}

// The cells are the elements of the highest dimension.
absl::Status GmshBuilder::FindCells() {
  mesh_.dimension = counts_[3] > 0 ? 3 : 2;
  mesh_.cells = counts_[mesh_.dimension];
  if (mesh_.cells == 0) {
    return absl::InvalidArgumentError(
        "the mesh has no cells of two or three dimensions. If it has physical groups, put its "
        "volumes in one, or the surfaces of a plane mesh");
  }
  std::vector<const fem::Element*> kinds;
  for (const Kind kind : mesh_.cell_kinds()) kinds.push_back(&ElementOf(kind));
  HETD_ASSIGN_OR_RETURN(const fem::Element* const cell, fem::CheckMix(kinds));
  mesh_.order = cell->order;
  for (int kind = 0; kind < GmshMesh::kKinds; ++kind) {
    GmshMesh::Block& block = mesh_.blocks[kind];
    if (!IsCell(kind)) block.places = {};
    if (block.tags.empty() || kind == GmshMesh::kPoint || cell->ConformsTo(ElementOf(kind)))
      continue;
    return absl::InvalidArgumentError(
        absl::StrCat("element ", block.tags[0], " is a ", ElementOf(kind).name,
                     ", which does not fit the mesh's ", cell->plural));
  }
  return absl::OkStatus();
}

absl::StatusOr<GmshMesh> GmshBuilder::Finish(bool may_repeat) && {
  HETD_RETURN_IF_ERROR(FindCells());
  if (std::max(mesh_.cells, std::ssize(mesh_.node_tags)) > std::numeric_limits<int32_t>::max()) {
    return absl::InvalidArgumentError("a mesh has at most 2^31 - 1 nodes and cells");
  }
  HETD_RETURN_IF_ERROR(PlaceLateNodes());
  KeepUsedNodes();
  if (const absl::Status level =
          mesh_.dimension == 2 ? fem::CheckLevel(mesh_.points) : absl::OkStatus();
      !level.ok()) {
    return absl::InvalidArgumentError(
        absl::StrCat("the mesh has no cells of three dimensions, and ", level.message(),
                     ". If it is a solid, mesh it in three dimensions, and if it has physical "
                     "groups, put its volumes in one"));
  }
  if (may_repeat) {
    std::vector<bool> is_repeat(mesh_.cells);
    for (int kind = 0; kind < GmshMesh::kKinds; ++kind)
      MergeRepeats(static_cast<Kind>(kind), is_repeat);
    std::vector<int32_t> places(is_repeat.size() + 1);
    for (size_t i = 0; i < is_repeat.size(); ++i)
      places[i + 1] = places[i] + (is_repeat[i] ? 0 : 1);
    for (GmshMesh::Block& block : mesh_.blocks) {
      for (int32_t& place : block.places) place = places[place];
    }
    mesh_.cells = places.back();
  }
  for (auto& [name, group] : groups_) mesh_.groups.push_back(std::move(group));
  return std::move(mesh_);
}

}  // namespace hetd::formats
