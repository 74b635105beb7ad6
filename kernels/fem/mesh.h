// A mesh in the executor's own memory, with the cells round each node and the sparsity pattern of
// its matrices. It never changes.
#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "base/fem/cell.h"
#include "base/fem/coefficients.h"
#include "base/large_vector.h"
#include "kernels/fem/csr.h"
#include "kernels/fem/parallel.h"
#include "scheduler/memory/buffer.h"

namespace hetd::fem {

// Cells of one type, in a caller's arrays. `sets` and `tags` are empty, or have one for each cell.
struct BlockArrays {
  const Element* element = nullptr;
  absl::Span<const int32_t> nodes;
  absl::Span<const int32_t> sets = {};
  absl::Span<const int64_t> tags = {};
};

// Cells of one type in a Mesh, which numbers its cells through all blocks.
struct Block {
  int64_t size() const { return end - first; }
  absl::Span<const int32_t> NodesOf(int64_t cell) const {
    return {nodes + (cell - first) * nodes_each, static_cast<size_t>(nodes_each)};
  }
  absl::Span<const int32_t> all_nodes() const { return absl::MakeSpan(nodes, size() * nodes_each); }
  // A cell's place in the caller's block.
  int64_t PlaceOf(int64_t cell) const {
    return places.empty() ? cell - first : places[cell - first];
  }

  int64_t index;  // Among the caller's blocks.
  const Element* element;
  int nodes_each;      // The element's, where a loop over cells finds it sooner.
  int64_t first, end;  // The numbers of its cells.
  std::shared_ptr<scheduler::Buffer> buffer;  // With a column for each cell.
  const int32_t* nodes;                       // The same on the host.
  LargeVector<int32_t> places = {};           // Empty if the cells are in the caller's order.
  // These two are in the caller's order.
  LargeVector<int32_t> sets;
  LargeVector<int64_t> tags;
};

class Mesh {
 public:
  // Copies the arrays before it checks them, so a client that changes them meanwhile does no harm.
  // It may put a block's cells in another order.
  static absl::StatusOr<Mesh> Create(Team& team, absl::Span<const double> points,
                                     absl::Span<const BlockArrays> blocks);

  // A mesh of some of the cells, given in ascending order. It keeps all nodes and their numbers.
  absl::StatusOr<Mesh> Subset(Team& team, absl::Span<const int32_t> cells) const;

  // The kind of cell that says most about the mesh's faces.
  const Element& element() const { return *element_; }
  int dimension() const { return element_->dimension; }
  int64_t node_count() const { return std::ssize(points_) / 3; }
  int64_t cell_count() const { return blocks_.empty() ? 0 : blocks_.back().end; }

  // In a plane mesh, every z is 0.
  absl::Span<const double> points() const { return points_; }
  // The same for tasks, with a column for each node.
  const std::shared_ptr<scheduler::Buffer>& point_buffer() const { return point_buffer_; }
  Point point(int64_t node) const { return PointOf(points_.data(), node); }

  // Only those that have cells.
  absl::Span<const Block> blocks() const { return blocks_; }
  const Block& BlockOf(int64_t cell) const {
    if (cell < blocks_.front().end) return blocks_.front();
    return *std::ranges::upper_bound(blocks_, cell, {}, &Block::end);
  }
  Cell cell(int64_t number) const {
    const Block& block = BlockOf(number);
    return {points_.data(), block.NodesOf(number), block.element};
  }
  // Which of `count` sets, such as of coefficients, a cell takes.
  int64_t SetOf(int64_t cell, int64_t count) const {
    if (count == 1) return 0;
    const Block& block = BlockOf(cell);
    return SetNumber(count, block.sets, block.PlaceOf(cell), block.first + block.PlaceOf(cell));
  }
  // The caller's number for a cell, through all blocks.
  int64_t GivenNumberOf(int64_t cell) const {
    return BlockOf(cell).first + BlockOf(cell).PlaceOf(cell);
  }
  std::string NameOf(int64_t cell) const;

  // All nodes, so that neighbours mostly come close together. It is empty if their numbers do so.
  absl::Span<const int32_t> node_order() const { return node_order_; }
  int64_t NodeAt(int64_t turn) const { return node_order_.empty() ? turn : node_order_[turn]; }

  // In ascending order, and each once.
  absl::Span<const int32_t> CellsAround(int64_t node) const { return around_[node]; }
  // For a loop over the nodes, which has come to `node`. A mesher's numbering may scatter a node's
  // cells all over memory.
  [[gnu::always_inline]] void PrefetchCellsAhead(int64_t node) const {
    if (node + 2 >= node_count()) return;
    for (const int32_t number : around_[node + 2]) __builtin_prefetch(cell(number).nodes.data());
  }

  // Row i has column i, and the nodes of the cells round node i.
  const std::shared_ptr<const Sparsity>& sparsity() const { return sparsity_; }
  Pattern pattern() const { return sparsity_->view(); }

 private:
  Mesh() = default;

  absl::Status Connect(Team& team);
  absl::Status AddBlock(Team& team, int64_t index, const BlockArrays& arrays);
  absl::Status PutInOrder(Team& team);
  void WritePattern(int64_t first, int64_t end, RowWriter& writer) const;

  const Element* element_ = nullptr;
  std::shared_ptr<scheduler::Buffer> point_buffer_;
  absl::Span<const double> points_;
  std::vector<Block> blocks_;
  LargeVector<int32_t> node_order_;
  Groups around_;
  std::shared_ptr<const Sparsity> sparsity_;
};

// Spreads node numbers over a table of 2^bits slots, even where they differ by a power of two.
constexpr uint32_t HashNode(uint32_t node, int bits) { return node * 0x9E3779B1U >> (32 - bits); }

}  // namespace hetd::fem
