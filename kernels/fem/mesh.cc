#include "kernels/fem/mesh.h"

#include <algorithm>
#include <array>
#include <utility>

#include "absl/strings/str_format.h"
#include "base/fem/checks.h"
#include "base/status_macros.h"
#include "kernels/fem/integrate.h"
#include "kernels/fem/space_order.h"
#include "kernels/prepared/handle.h"
#include "kernels/prepared/host_steps.h"

namespace hetd::fem {
namespace {

using prepared::ElementsOf;
using scheduler::ElementType;
using scheduler::Tile;

// Gives a block's nodes the order that its `places` state.
absl::Status MoveToPlaces(Team& team, Block& block) {
  constexpr int64_t kAhead = 16;
  const int64_t count = block.nodes_each;
  HETD_ASSIGN_OR_RETURN(auto buffer, prepared::Allocate(team.lease(), "cells", ElementType::kI32,
                                                        count, block.size()));
  auto* const nodes = ElementsOf<int32_t>(Tile::Of(*buffer)).data();
  HETD_RETURN_IF_ERROR(ForEach(team, block.size(), kChunkCells, [&](int64_t cell) {
    __builtin_prefetch(block.nodes +
                       block.places[std::min(cell + kAhead, block.size() - 1)] * count);
    std::copy_n(block.nodes + block.places[cell] * count, count, nodes + cell * count);
  }));
  block.buffer = std::move(buffer);
  block.nodes = nodes;
  return absl::OkStatus();
}

}  // namespace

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
  for (int64_t i = 0; i < std::ssize(blocks); ++i)
    HETD_RETURN_IF_ERROR(mesh.AddBlock(team, i, blocks[i]));
  HETD_RETURN_IF_ERROR(mesh.PutInOrder(team));
  HETD_RETURN_IF_ERROR(mesh.Connect(team));
  return mesh;
}

absl::StatusOr<Mesh> Mesh::Subset(Team& team, absl::Span<const int32_t> cells) const {
  std::vector<std::vector<int32_t>> nodes(blocks_.size());
  for (const int32_t number : cells) {
    const Block& block = BlockOf(number);
    std::vector<int32_t>& own = nodes[&block - blocks_.data()];
    own.insert(own.end(), block.NodesOf(number).begin(), block.NodesOf(number).end());
  }
  Mesh subset;
  subset.element_ = element_;
  subset.point_buffer_ = point_buffer_;
  subset.points_ = points_;
  for (int64_t i = 0; i < std::ssize(nodes); ++i)
    HETD_RETURN_IF_ERROR(subset.AddBlock(team, i, {blocks_[i].element, nodes[i]}));
  HETD_RETURN_IF_ERROR(subset.Connect(team));
  return subset;
}

std::string Mesh::NameOf(int64_t cell) const {
  const Block& block = BlockOf(cell);
  return CellName(block.index, block.PlaceOf(cell), block.tags);
}

absl::Status Mesh::Connect(Team& team) {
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
  if (arrays.nodes.empty()) return absl::OkStatus();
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

absl::Status Mesh::PutInOrder(Team& team) {
  const auto is_scattered = [](const Block& block) {
    return AreScattered(block.all_nodes(), block.nodes_each);
  };
  if (std::ranges::none_of(blocks_, is_scattered)) return absl::OkStatus();
  HETD_ASSIGN_OR_RETURN(const SpaceOrder order, SpaceOrder::Of(team, points_));
  HETD_ASSIGN_OR_RETURN(node_order_, order.SortNodes(team));
  for (Block& block : blocks_) {
    HETD_ASSIGN_OR_RETURN(block.places, order.SortCells(team, block.all_nodes(), block.nodes_each));
    HETD_RETURN_IF_ERROR(MoveToPlaces(team, block));
  }
  return absl::OkStatus();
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
