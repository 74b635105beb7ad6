// A pass on the CPU over a lattice that stores only its fluid. Its layers lie across its longest
// axis and so are small, and one core takes a whole slab.
#include "kernels/lbm/wavefront.h"

namespace hetd::lbm {
namespace {

using scheduler::Launch;
using scheduler::PlacedTile;

template <typename Real, int kQ>
struct SparseCell {
  // NOLINTBEGIN(readability-identifier-naming): C, for every back end.
  HETD_LBM_ONE_CELL(Real, kQ)
#include "kernels/lbm/moments.cl"
  // These need the one before them,
#include "kernels/lbm/collide.cl"
#include "kernels/lbm/sparse.cl"
  // and this needs them.
#include "kernels/lbm/links.cl"
  // NOLINTEND(readability-identifier-naming)
};

template <typename Real, int kQ>
class SparseSweeper : Wavefront<Real> {
 public:
  SparseSweeper(const Launch& launch, const Pass& pass) : Base(launch, pass) {}

  absl::Status TakeSteps() {
    return this->TakePasses([this](const Region& layers) {
      Collider<Real> collider;
      const auto approach = [&](int64_t index) {
        const Layer layer = LayerAt(index);
        collider.Fetch(layer.around.here, SizeOf(layer.entry),
                       this->last_stage() * layer.entry[kPitch]);
      };
      this->Sweep(layers, approach, [&](int64_t, const Stage& stage, int64_t index) {
        return TakeStage(stage, LayerAt(index), collider);
      });
      return absl::OkStatus();
    });
  }

  absl::Status Measure(const PlacedTile& fields) {
    return this->team_.Share(this->layers_, [&](int64_t first, int64_t end) {
      for (int64_t index = first; index < end; ++index) {
        const Layer layer = LayerAt(index);
        for (int cell = 0; cell < layer.entry[kCellCount]; ++cell) {
          const Place place = {layer.around, nullptr, cell, 0};
          Real* const out =
              Column<Real>(fields, layer.entry[kFirstCell] + cell - fields.origin_col);
          Pointwise::Measure(&place, false, this->pass_.datum, this->fluid_, out, 1);
        }
      }
    });
  }

 private:
  using Base = Wavefront<Real>;
  using Pointwise = SparseCell<Real, kQ>;
  using Place = typename Pointwise::Place;
  static constexpr int kChunkInts = ChunkInts(kQ);

  struct Layer {
    const int32_t* Table(EntryValue name) const {
      return Column<const int32_t>(*part.flags, -part.flags->origin_col) + entry[name];
    }
    Place PlaceOf(int64_t chunk, int cell, int32_t also_blocked) const {
      return {around, Table(kChunks) + chunk * kChunkInts, cell,
              Table(kFlags)[cell] | also_blocked};
    }

    const Part& part;
    int64_t index;  // In the part.
    const int64_t* entry;
    typename Pointwise::Layers around;
  };

  static int64_t SizeOf(const int64_t* entry) {
    return Pointwise::SizeOfLayer(static_cast<int>(entry[kPitch]));
  }

  absl::Span<Real> PopulationsOf(int64_t layer) const {
    const auto [part, own] = this->Locate(layer);
    const auto* const entry = Column<const int64_t>(*part.directory, own);
    const PlacedTile& tile = *part.populations;
    return absl::MakeSpan(Column<Real>(tile, entry[kStart] / kChunk - tile.origin_col),
                          SizeOf(entry));
  }
  Layer LayerAt(int64_t layer) const {
    const auto [part, own] = this->Locate(layer);
    const auto* const entry = Column<const int64_t>(*part.directory, own);
    return {
        part,
        own,
        entry,
        {PopulationsOf(layer - 1).end(), PopulationsOf(layer).data(),
         PopulationsOf(layer + 1).data(), static_cast<int>(entry[kPitch]), this->pass_.axes.layer}};
  }

  // Returns false if a cell is unstable.
  bool TakeStage(const Stage& stage, const Layer& layer, Collider<Real>& collider) {
    const Range links = {Base::FirstLinkFrom(layer.part, layer.index, 0),
                         Base::FirstLinkFrom(layer.part, layer.index + 1, 0)};
    const auto place_of = [&](const int32_t* link) {
      return layer.PlaceOf(link[1], link[0], stage.also_blocked());
    };
    Row<Real> cells;  // NOLINT(cppcoreguidelines-pro-type-member-init): all is set below.
    for (int k = 0; k < kQ; ++k) cells.slots[k] = Pointwise::SourceLayer(&layer.around, k);
    cells.own = Pointwise::OwnLine(&layer.around, 0);
    cells.flags = layer.Table(kFlags);
    cells.width = layer.entry[kCellCount];
    cells.pitch = layer.entry[kPitch];

    if (stage.kind == Stage::Kind::kSwap) SwapPairs(layer);
    if (stage.collides()) {
      this->template FinishReflections<Pointwise>(layer.part, links, stage.step, place_of);
      Interpolate(stage, layer, cells, kNearWalls, kNearCount);
      this->Prepare(stage, collider);
      const bool is_stable =
          stage.is_local() ? this->kernels_.local_step(cells, collider)
                           : this->kernels_.streaming_chunks(cells, layer.Table(kChunks),
                                                             layer.entry[kChunkCount], collider);
      if (!is_stable) return this->Fail(stage, collider, CellAt(layer, collider.cell));
    }
    if (stage.reflects_for != Stage::kNone) {
      this->template StartReflections<Pointwise>(layer.part, links, stage.reflects_for, place_of);
      Interpolate(stage, layer, cells, kFarWalls, kFarCount);
    }
    return true;
  }

  static void Interpolate(const Stage& stage, const Layer& layer, const Row<Real>& cells,
                          EntryValue walls, EntryValue count) {
    const typename Pointwise::Layers around = layer.around;  // Which the stores cannot alias.
    const int32_t* wall = layer.Table(walls);
    const int32_t* const end = wall + layer.entry[count] * kWallInts;
    if (wall == end) return;
    Real made = 0;
    const bool is_contiguous =
        around.below == around.here && around.above == around.here + SizeOf(layer.entry);
    if (stage.is_local() || is_contiguous) {
      const int source = stage.is_local() ? kWallLocalSource : kWallSource;
      for (; wall < end; wall += kWallInts)
        made += Pointwise::Interpolate(around.here, wall, around.here[wall[source]]);
    }
    for (; wall < end; wall += kWallInts)
      made +=
          Pointwise::Interpolate(around.here, wall, Pointwise::ValueAt(&around, wall[kWallSource]));
    const Real share = made / static_cast<Real>(cells.width);
    for (Real& rest : absl::MakeSpan(cells.own, cells.width)) rest -= share;
  }

  static void SwapPairs(const Layer& layer) {
    for (int64_t number = 0; number < layer.entry[kChunkCount]; ++number) {
      const int32_t* const chunk = layer.Table(kChunks) + number * kChunkInts;
      for (int lane = 0; lane < chunk[kChunkCells]; ++lane) {
        const Place place = layer.PlaceOf(number, chunk[kChunkFirst] + lane, 0);
        Pointwise::SwapPairs(&place);
      }
    }
  }

  static Cell CellAt(const Layer& layer, int64_t cell) {
    const int32_t* chunk = layer.Table(kChunks);
    while (cell >= chunk[kChunkFirst] + chunk[kChunkCells]) chunk += kChunkInts;
    return {chunk[kChunkAlong] + cell - chunk[kChunkFirst], chunk[kChunkRow],
            layer.part.first_layer() + layer.index};
  }
};

}  // namespace

absl::Status SparsePassOnHost(const Launch& launch, const Pass& pass) {
  return WithTypeOf(pass.shape, [&]<typename Real, int kQ>() {
    return SparseSweeper<Real, kQ>(launch, pass).TakeSteps();
  });
}

absl::Status SparseMeasureOnHost(const Launch& launch, const Pass& pass) {
  return WithTypeOf(pass.shape, [&]<typename Real, int kQ>() {
    return SparseSweeper<Real, kQ>(launch, pass).Measure(launch.tiles[0]);
  });
}

}  // namespace hetd::lbm
