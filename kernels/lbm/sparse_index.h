// What a lattice that stores only its fluid knows of its cells' neighbours.
//
// A layer's cells lie side by side in each direction's line, so a local step needs no index at all.
// For a streaming step they are cut into chunks: up to 16 neighbours in a row, whose sources in
// each direction are consecutive too. A chunk lists where those begin. It costs 7 bytes a cell,
// where a list of each cell's neighbours costs 72, and vectors load it without gathering.
//
// Curved walls are most of a vessel's links. Those that are at rest and not measured take 16 bytes
// here, and have a rule of their own in sparse.cl.
#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "absl/status/statusor.h"
#include "base/lattice_arrays.h"
#include "kernels/lbm/geometry.h"
#include "kernels/lbm/link_builder.h"
#include "scheduler/memory/buffer.h"
#include "scheduler/memory/tile.h"
#include "scheduler/operation/team.h"

namespace hetd::lbm {

inline constexpr int kChunk = SparseLayout::kChunk;

// The ints of a chunk.
enum ChunkValue : int32_t {
  kChunkFirst,  // Its first cell's number in the layer.
  kChunkCells,
  kChunkAlong,  // That cell's coordinates.
  kChunkRow,
  // For each direction that moves: add a cell's number for the place of its source.
  kChunkSources
};
constexpr int ChunkInts(int directions) { return kChunkSources + directions - 1; }

// The ints of a plain curved wall's link. Its places count from the layer's start, as if the layers
// below and above lay next to it.
enum WallValue : int32_t {
  kWallSlot,  // The cell's own, of the direction towards the wall.
  // Where a local step, and where a streaming step, finds the population of that direction.
  kWallLocalSource,
  kWallSource,
  kWallWeight,  // Of that population, as a part of kWholeWeight.
  kWallInts
};
inline constexpr int kWholeWeight = 1 << 30;

// A layer's entry in the directory. Places count from the start of the whole buffer.
enum EntryValue : int32_t {
  kStart,  // In the populations.
  kPitch,
  kFirstCell,
  kCellCount,
  // In the index. There are kPitch flags, of which those after the cells' count as solid.
  kFlags,
  kChunks,
  kChunkCount,
  kNearWalls,  // Nearer than halfway, by cell.
  kNearCount,
  kFarWalls,
  kFarCount,
  kEntryValues
};

// What an accelerator's launches must allow for.
struct LayerLimits {
  int64_t chunks = 0;      // The most in any layer.
  bool has_walls = false;  // Plain curved ones.
};

// Immutable, and so thread-safe.
class SparseIndex {
 public:
  // Refuses a layer whose places would not fit an int.
  static absl::Status CheckLayers(const CellSet& cells);
  // `flags` has one for each cell. It takes the plain curved walls out of `built`, and gives the
  // other links their cells' and chunks' numbers.
  static absl::StatusOr<std::unique_ptr<SparseIndex>> Create(const Geometry& geometry,
                                                             const int32_t* flags,
                                                             BuiltLinks& built,
                                                             scheduler::Team& team);

  const CellSet& cells() const { return *cells_; }
  const SparseLayout& layout() const { return layout_; }
  LayerLimits limits() const { return limits_; }

  std::vector<std::shared_ptr<scheduler::Buffer>> buffers() const { return {index_, directory_}; }
  // In columns of kChunk ints.
  scheduler::Tile IndexOf(Range layers) const;
  // A column of i64 for each layer.
  scheduler::Tile DirectoryOf(Range layers) const;

 private:
  SparseIndex(std::shared_ptr<const CellSet> cells, int64_t directions);

  std::shared_ptr<const CellSet> cells_;
  SparseLayout layout_;
  LayerLimits limits_;
  std::shared_ptr<scheduler::Buffer> index_, directory_;
  std::vector<int64_t> first_column_;  // Of the index, for each layer and the end.
};

}  // namespace hetd::lbm
