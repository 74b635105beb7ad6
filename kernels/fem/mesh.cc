#include "kernels/fem/mesh.h"

#include <array>
#include <utility>

#include "absl/strings/str_format.h"
#include "base/fem/checks.h"
#include "base/status_macros.h"
#include "kernels/fem/integrate.h"
#include "kernels/prepared/handle.h"
#include "kernels/prepared/host_steps.h"

namespace hetd::fem {

using prepared::ElementsOf;
using scheduler::ElementType;
using scheduler::Tile;

absl::StatusOr<Mesh> Mesh::Create(Team& team, absl::Span<const double> points,
                                  absl::Span<const BlockArrays> blocks) {
  int64_t cells = 0;
  std::vector<const Element*> kinds;
  for (const BlockArrays& block : blocks) {
    cells += std::ssize(block.nodes) / block.element->nodes;
    if (!block.nodes.empty()) kinds.push_back(block.element);
  }
  HETD_RETURN_IF_ERROR(CheckCounts(std::ssize(points), cells));
  Mesh mesh;
  HETD_ASSIGN_OR_RETURN(mesh.element_, CheckMix(kinds));
  HETD_ASSIGN_OR_RETURN(
      mesh.point_buffer_,
      prepared::Allocate(team.lease(), "points", ElementType::kF64, 3, std::ssize(points) / 3));
  auto* const copy = ElementsOf<double>(Tile::Of(*mesh.point_buffer_)).data();
  HETD_RETURN_IF_ERROR(Copy(team, points, copy));
  mesh.points_ = {copy, points.size()};
  HETD_RETURN_IF_ERROR(CheckFinite("points", mesh.points_, /*is_f32=*/false));
  if (mesh.dimension() == 2) {
    HETD_RETURN_IF_ERROR(CheckLevel(mesh.points_));
    for (size_t at = 2; at < points.size(); at += 3) copy[at] = 0;
  }
  HETD_RETURN_IF_ERROR(mesh.Connect(team, blocks));
  return mesh;
}

absl::StatusOr<Mesh> Mesh::Subset(Team& team, absl::Span<const int32_t> cells) const {
  std::vector<std::vector<int32_t>> nodes(blocks_.size());
  for (const int32_t number : cells) {
    const Block& block = BlockOf(number);
    std::vector<int32_t>& own = nodes[&block - blocks_.data()];
    own.insert(own.end(), block.NodesOf(number).begin(), block.NodesOf(number).end());
  }
  std::vector<BlockArrays> blocks(blocks_.size());
  for (size_t i = 0; i < blocks.size(); ++i) blocks[i] = {blocks_[i].element, nodes[i]};
  Mesh subset;
  subset.element_ = element_;
  subset.point_buffer_ = point_buffer_;
  subset.points_ = points_;
  HETD_RETURN_IF_ERROR(subset.Connect(team, blocks));
  return subset;
}

std::string Mesh::NameOf(int64_t cell) const {
  const Block& block = BlockOf(cell);
  return CellName(block.index, cell - block.first, block.tags);
}

absl::Status Mesh::Connect(Team& team, absl::Span<const BlockArrays> blocks) {
  for (int64_t i = 0; i < std::ssize(blocks); ++i) {
    if (!blocks[i].nodes.empty()) HETD_RETURN_IF_ERROR(AddBlock(team, i, blocks[i]));
  }
  const auto distinct_nodes = [this](int64_t number, const auto& add) {
    const absl::Span<const int32_t> nodes = cell(number).nodes;
    for (size_t i = 0; i < nodes.size(); ++i) {
      bool is_repeat = false;
      for (size_t j = 0; j < i; ++j) is_repeat |= nodes[j] == nodes[i];
      if (!is_repeat) add(nodes[i]);
    }
  };
  HETD_ASSIGN_OR_RETURN(around_, GroupByKey(team, cell_count(), node_count(), distinct_nodes));
  Equations pattern;
  HETD_RETURN_IF_ERROR(BuildRows(
      team, node_count(),
      [this](int64_t first, int64_t end, RowWriter& writer) { WritePattern(first, end, writer); },
      pattern));
  sparsity_ = std::move(pattern.sparsity);
  return absl::OkStatus();
}

absl::Status Mesh::AddBlock(Team& team, int64_t index, const BlockArrays& arrays) {
  const int64_t size = std::ssize(arrays.nodes) / arrays.element->nodes;
  Block block{.index = index,
              .element = arrays.element,
              .nodes_each = arrays.element->nodes,
              .first = cell_count(),
              .end = cell_count() + size,
              .sets = LargeVector<int32_t>(arrays.sets.size()),
              .tags = LargeVector<int64_t>(arrays.tags.size())};
  HETD_ASSIGN_OR_RETURN(block.buffer, prepared::Allocate(team.lease(), "cells", ElementType::kI32,
                                                         block.nodes_each, size));
  auto* const nodes = ElementsOf<int32_t>(Tile::Of(*block.buffer)).data();
  block.nodes = nodes;
  HETD_RETURN_IF_ERROR(Copy(team, arrays.nodes, nodes));
  HETD_RETURN_IF_ERROR(Copy(team, arrays.sets, block.sets.data()));
  HETD_RETURN_IF_ERROR(Copy(team, arrays.tags, block.tags.data()));
  blocks_.push_back(std::move(block));
  return CheckIndices(absl::StrFormat("blocks[%d].nodes", index), {nodes, arrays.nodes.size()},
                      node_count());
}

// A row's cells name each of its columns several times. A small table of the columns seen lately
// drops nearly all the repeats without a branch, which leaves little to sort.
void Mesh::WritePattern(int64_t first, int64_t end, RowWriter& writer) const {
  constexpr int kBits = 9;
  std::array<int32_t, 1 << kBits> seen;
  seen.fill(-1);
  std::vector<int32_t> found;
  for (auto row = static_cast<int32_t>(first); row < end; ++row) {
    PrefetchCellsAhead(row);
    size_t count = 0;
    for (const int32_t number : CellsAround(row)) {
      const absl::Span<const int32_t> nodes = cell(number).nodes;
      if (found.size() < count + nodes.size()) found.resize(2 * (count + nodes.size()));
      for (const int32_t node : nodes) {
        found[count] = node;
        count += std::exchange(seen[HashNode(node, kBits)], node) != node ? 1 : 0;
      }
    }
    const absl::Span<int32_t> columns(found.data(), count);
    for (const int32_t node : columns) seen[HashNode(node, kBits)] = -1;
    std::ranges::sort(columns);
    writer.columns.insert(writer.columns.end(), columns.begin(),
                          std::unique(columns.begin(), columns.end()));
    if (columns.empty()) writer.columns.push_back(row);
    writer.EndRow();
  }
}

}  // namespace hetd::fem
