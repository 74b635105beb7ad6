#include "kernels/lbm/sparse_index.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

#include "base/rounding.h"
#include "base/status_macros.h"
#include "kernels/prepared/handle.h"
#include "kernels/prepared/host_steps.h"
#include "kernels/prepared/parallel.h"

namespace hetd::lbm {
namespace {

using prepared::ElementsOf;
using scheduler::Tile;

// The tables of one layer.
struct Tables {
  std::vector<int32_t> chunks, near_walls, far_walls;
};

class LayerIndexer {
 public:
  LayerIndexer(const Geometry& geometry, const SparseLayout& layout, const int32_t* flags,
               int64_t layer)
      : geometry_(geometry),
        mask_(geometry.mask()),
        cells_(*mask_.fluid),
        layout_(layout),
        flags_(flags),
        layer_(layer),
        first_cell_(cells_.FirstCellOfLayer(layer)),
        directions_(DirectionsOf(mask_.dimensions)),
        chunk_ints_(ChunkInts(static_cast<int>(directions_.size()))) {}

  Tables Build(std::vector<BuiltLink>& links) && {
    for (auto [run, end] = mask_.RunsOfBlock(layer_); run < end; ++run) AddChunks(mask_.RunAt(run));
    std::vector<BuiltLink> others;
    int64_t number = 0;  // Of the chunk. Links and chunks are in the same order.
    for (BuiltLink built : links) {
      const int64_t cell = cells_.IndexOf(built.link.cell(mask_.axes)) - first_cell_;
      while (cell >= ChunkAt(number)[kChunkFirst] + ChunkAt(number)[kChunkCells]) ++number;
      built.link.x = static_cast<int32_t>(cell);
      built.link.row = static_cast<int32_t>(number);
      if (geometry_.surfaces()[built.link.surface()].is_plain()) {
        AddWall(built);
      } else {
        others.push_back(built);
      }
    }
    links = std::move(others);
    return std::move(tables_);
  }

 private:
  static constexpr int32_t kAny = std::numeric_limits<int32_t>::min();  // For a blocked link.

  int32_t* ChunkAt(int64_t number) { return &tables_.chunks[number * chunk_ints_]; }
  bool ComesFromBelow(int k) const { return directions_[k][mask_.axes.layer] > 0; }

  // What kChunkSources has for each cell of a run and each direction that moves.
  void FindSources(const Run& run) {
    const int64_t moving = std::ssize(directions_) - 1;
    sources_.assign(run.length * moving, kAny);
    for (int k = 1; k <= moving; ++k) {
      mask_.ForEachSource(run, k, [&](Range stretch, int64_t source) {
        const int64_t layer =
            *mask_.Wrap(mask_.axes.layer, layer_ - directions_[k][mask_.axes.layer]);
        const int64_t place = layout_.PlaceOf(layer, source, k) -
                              layout_.Start(ComesFromBelow(k) ? layer + 1 : layer);
        const auto offset = static_cast<int32_t>(place - (run.first - first_cell_ + stretch.first));
        for (int64_t i = stretch.first; i < stretch.end; ++i) {
          if ((flags_[run.first + i] >> k & 1) == 0) sources_[i * moving + k - 1] = offset;
        }
      });
    }
  }

  // Each chunk takes as many cells as agree on their sources.
  void AddChunks(const Run& run) {
    FindSources(run);
    const int64_t moving = std::ssize(directions_) - 1;
    const Cell start = mask_.axes.Order(run.start);
    for (int64_t i = 0; i < run.length;) {
      tables_.chunks.resize(tables_.chunks.size() + chunk_ints_, kAny);
      int32_t *const chunk = &tables_.chunks.end()[-chunk_ints_], *const own =
                                                                      chunk + kChunkSources;
      chunk[kChunkFirst] = static_cast<int32_t>(run.first - first_cell_ + i);
      chunk[kChunkAlong] = static_cast<int32_t>(start[0] + i);
      chunk[kChunkRow] = static_cast<int32_t>(start[1]);
      const auto agree = [](int32_t a, int32_t b) { return a == b || a == kAny || b == kAny; };
      int32_t& count = chunk[kChunkCells] = 0;
      for (; i < run.length && count < kChunk; ++i, ++count) {
        const int32_t* const next = &sources_[i * moving];
        if (!std::equal(own, own + moving, next, agree)) break;
        for (int64_t j = 0; j < moving; ++j) own[j] = std::max(own[j], next[j]);
      }
      // Vectors load blocked links too, so those that lead nowhere are sent to a spare column.
      for (int k = 1; k <= moving; ++k) {
        if (own[k - 1] == kAny) own[k - 1] = (ComesFromBelow(k) ? -kChunk : 0) - chunk[kChunkFirst];
      }
    }
  }

  void AddWall(const BuiltLink& built) {
    const int towards = OppositeOf(built.link.direction());
    const double two_q = 2 * built.distance, weight = two_q < 1 ? 1 - two_q : 1 - 1 / two_q;
    std::vector<int32_t>& walls = two_q < 1 ? tables_.near_walls : tables_.far_walls;
    const auto own = [&](int k) {
      return layout_.PlaceOf(layer_, first_cell_ + built.link.x, k) - layout_.Start(layer_);
    };
    const bool is_above = directions_[towards][mask_.axes.layer] < 0;
    const int64_t source = ChunkAt(built.link.row)[kChunkSources + towards - 1] + built.link.x +
                           (is_above ? layout_.Start(layer_ + 1) - layout_.Start(layer_) : 0);
    for (const int64_t value : {own(towards), own(built.link.direction()), source,
                                int64_t{std::llround(weight * kWholeWeight)}})
      walls.push_back(static_cast<int32_t>(value));
  }

  const Geometry& geometry_;
  const Mask& mask_;
  const CellSet& cells_;
  const SparseLayout& layout_;
  const int32_t* const flags_;
  const int64_t layer_, first_cell_;
  const absl::Span<const Cell> directions_;
  const int64_t chunk_ints_;

  std::vector<int32_t> sources_;
  Tables tables_;
};

}  // namespace

SparseIndex::SparseIndex(std::shared_ptr<const CellSet> cells, int64_t directions)
    : cells_(std::move(cells)), layout_(*cells_, directions), first_column_(cells_->layers() + 1) {}

absl::Status SparseIndex::CheckLayers(const CellSet& cells) {
  for (int64_t layer = 0; layer < cells.layers(); ++layer) {
    if (cells.FirstCellOfLayer(layer + 1) - cells.FirstCellOfLayer(layer) > int64_t{1} << 25) {
      return absl::InvalidArgumentError("a layer may hold at most 2^25 cells of fluid");
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<std::unique_ptr<SparseIndex>> SparseIndex::Create(const Geometry& geometry,
                                                                 const int32_t* flags,
                                                                 BuiltLinks& built,
                                                                 scheduler::Team& team) {
  const auto directions = static_cast<int>(DirectionsOf(geometry.mask().dimensions).size());
  std::unique_ptr<SparseIndex> made(new SparseIndex(geometry.fluid(), directions));
  const CellSet& cells = made->cells();
  const SparseLayout& layout = made->layout_;
  const auto build = [&](int64_t layer, int64_t, Tables& own) {
    own = LayerIndexer(geometry, layout, flags, layer).Build(built.blocks[layer]);
  };
  HETD_ASSIGN_OR_RETURN(auto tables, prepared::MapChunks<Tables>(team, cells.layers(), 1, build));

  HETD_ASSIGN_OR_RETURN(made->directory_,
                        prepared::Allocate(team.lease(), "directory", scheduler::ElementType::kI64,
                                           kEntryValues, cells.layers()));
  int64_t* const directory = ElementsOf<int64_t>(Tile::Of(*made->directory_)).data();
  for (int64_t layer = 0; layer < cells.layers(); ++layer) {
    const auto& [chunks, near_walls, far_walls] = tables[layer];
    int64_t* const entry = directory + layer * kEntryValues;
    entry[kStart] = layout.Start(layer);
    entry[kPitch] = layout.Pitch(layer);
    entry[kFirstCell] = cells.FirstCellOfLayer(layer);
    entry[kCellCount] = cells.FirstCellOfLayer(layer + 1) - entry[kFirstCell];
    entry[kFlags] = made->first_column_[layer] * kChunk;
    entry[kChunks] = entry[kFlags] + entry[kPitch] + kChunk;  // The last chunk's vector runs on.
    entry[kChunkCount] = std::ssize(chunks) / ChunkInts(directions);
    entry[kNearWalls] = entry[kChunks] + std::ssize(chunks);
    entry[kNearCount] = std::ssize(near_walls) / kWallInts;
    entry[kFarWalls] = entry[kNearWalls] + std::ssize(near_walls);
    entry[kFarCount] = std::ssize(far_walls) / kWallInts;
    made->first_column_[layer + 1] = CeilDiv(entry[kFarWalls] + std::ssize(far_walls), kChunk);
    made->limits_.chunks = std::max(made->limits_.chunks, entry[kChunkCount]);
    made->limits_.has_walls |= !near_walls.empty() || !far_walls.empty();
  }

  HETD_ASSIGN_OR_RETURN(
      made->index_, prepared::Allocate(team.lease(), "index", scheduler::ElementType::kI32, kChunk,
                                       made->first_column_.back()));
  int32_t* const index = ElementsOf<int32_t>(Tile::Of(*made->index_)).data();
  HETD_RETURN_IF_ERROR(prepared::ForEach(team, cells.layers(), 1, [&](int64_t layer) {
    const int64_t* const entry = directory + layer * kEntryValues;
    const Tables own = std::move(tables[layer]);
    std::fill(std::copy_n(flags + entry[kFirstCell], entry[kCellCount], index + entry[kFlags]),
              index + entry[kChunks], kSolid);
    std::ranges::copy(own.chunks, index + entry[kChunks]);
    std::ranges::copy(own.near_walls, index + entry[kNearWalls]);
    std::ranges::copy(own.far_walls, index + entry[kFarWalls]);
  }));
  return made;
}

Tile SparseIndex::IndexOf(Range layers) const {
  const int64_t first = first_column_[layers.first];
  return Tile::Of(*index_).Cols(first, first_column_[layers.end] - first);
}

Tile SparseIndex::DirectoryOf(Range layers) const {
  return Tile::Of(*directory_).Cols(layers.first, layers.size());
}

}  // namespace hetd::lbm
