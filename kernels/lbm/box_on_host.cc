// A pass over a full box on the CPU. In three dimensions even a few layers are too large for the
// cache, so their rows are cut into strips, with bodies and seams of their own. The leased workers
// share the strips.
#include <algorithm>

#include "kernels/lbm/wavefront.h"

namespace hetd::lbm {
namespace {

using scheduler::Launch;
using scheduler::PlacedTile;

template <typename Real, int kQ>
struct BoxCell {
  // NOLINTBEGIN(readability-identifier-naming): C, for every back end.
  HETD_LBM_ONE_CELL(Real, kQ)
#include "kernels/lbm/moments.cl"
  // These need the one before them,
#include "kernels/lbm/box.cl"
#include "kernels/lbm/collide.cl"
  // and this needs them.
#include "kernels/lbm/links.cl"
  // NOLINTEND(readability-identifier-naming)
};

template <typename Real, int kQ>
class BoxSweeper : Wavefront<Real> {
 public:
  BoxSweeper(const Launch& launch, const Pass& pass)
      : Base(launch, pass),
        rows_(pass.shape.rows),
        width_(pass.shape.width),
        pitch_(pass.shape.pitch()) {}

  absl::Status TakeSteps() {
    return this->TakePasses([this](const Region& layers) { return SweepStrips(layers); });
  }

  absl::Status Measure(const PlacedTile& fields) {
    return this->team_.Share(this->layers_ * rows_, [&](int64_t first, int64_t end) {
      for (int64_t i = first; i < end; ++i) {
        const Layer layer = LayerAt(i / rows_);
        const int64_t row = i % rows_;
        Real* const out = Column<Real>(fields, layer.index) + row * width_;
        for (int64_t x = 0; x < width_; ++x) {
          const Place place = PlaceAt(layer, row, x, 0);
          Pointwise::Measure(&place, place.blocked == kSolid, pass_.datum, this->fluid_, out + x,
                             rows_ * width_);
        }
      }
    });
  }

 private:
  using Base = Wavefront<Real>;
  using Base::kernels_, Base::pass_;
  using Pointwise = BoxCell<Real, kQ>;
  using Place = typename Pointwise::Place;

  struct Layer {
    const Part& part;
    int64_t index;  // In the part.
    Real *below, *here, *above;
    const int32_t* flags;
    int32_t slips;
  };

  Real* PopulationsOf(int64_t layer) const {
    const auto [part, own] = this->Locate(layer);
    return Column<Real>(*part.populations, own);
  }
  Layer LayerAt(int64_t layer) const {
    const auto [part, own] = this->Locate(layer);
    return {part,
            own,
            PopulationsOf(layer - 1),
            PopulationsOf(layer),
            PopulationsOf(layer + 1),
            Column<const int32_t>(*part.flags, own),
            Pointwise::SlipsOfLayer(pass_.shape.slips, part.first_layer() + own, pass_.layers)};
  }
  [[gnu::always_inline]] Place PlaceAt(const Layer& layer, int64_t row, int64_t x,
                                       int32_t also_blocked) const {
    return Pointwise::PlaceOf(layer.below, layer.here, layer.above, row, rows_, x, width_, pitch_,
                              layer.slips, layer.flags[row * pitch_ + x] | also_blocked);
  }

  // Sweeps the bodies of all strips of rows, and then the seams between them.
  absl::Status SweepStrips(const Region& layers) {
    const int64_t strips = StripsOf(pass_.shape);
    if (strips == 1) {
      SweepStrip(layers, Region::Whole(rows_));
      return absl::OkStatus();
    }
    const auto edge = [&](int64_t strip) { return strip * rows_ / strips; };
    for (const bool is_seam : {false, true}) {
      HETD_RETURN_IF_ERROR(this->team_.Share(strips, [&](int64_t first, int64_t end) {
        for (int64_t strip = first; strip < end; ++strip) {
          SweepStrip(layers, is_seam ? Region::Seam(edge(strip), rows_)
                                     : Region::Body({edge(strip), edge(strip + 1)}));
        }
      }));
    }
    return absl::OkStatus();
  }

  void SweepStrip(const Region& layers, const Region& rows) {
    const int64_t last = this->last_stage(), row_size = kQ * pitch_;
    const Range touched = rows.At(rows.shrinking < 0 ? last : 0);
    int64_t updates = 0;  // In rows, between two layers.
    for (int64_t number = 1; number <= last; ++number) updates += rows.At(number).size();
    Collider<Real> collider;
    const auto approach = [&](int64_t layer) {
      const int64_t first = std::max<int64_t>(touched.first, 0);
      collider.Fetch(PopulationsOf(layer) + first * row_size, (touched.end - first) * row_size,
                     updates * width_);
    };
    this->Sweep(layers, approach, [&](int64_t number, const Stage& stage, int64_t index) {
      const Layer layer = LayerAt(index);
      if (stage.kind == Stage::Kind::kReflect && layer.part.links == nullptr) return true;
      this->Prepare(stage, collider);
      Range links;
      for (auto [at, end] = rows.At(number); at < end; ++at) {
        const int64_t row = Base::Wrapped(at, rows_);
        if (at == rows.At(number).first || row == 0)
          links.end = Base::FirstLinkFrom(layer.part, layer.index, row);
        links = LinksOfRow(layer, row, links.end);
        if (!TakeStage(stage, layer, row, links, collider)) return false;
      }
      return true;
    });
  }

  static Range LinksOfRow(const Layer& layer, int64_t row, int64_t first) {
    if (layer.part.links == nullptr) return {};
    const Link* const links = Column<const Link>(*layer.part.links, 0);
    const int64_t number = layer.part.first_layer() + layer.index, count = layer.part.links->cols;
    int64_t end = first;
    while (end < count && links[end].row == row && links[end].layer == number) ++end;
    return {first, end};
  }

  // Returns false if a cell is unstable.
  bool TakeStage(const Stage& stage, const Layer& layer, int64_t row, Range links,
                 Collider<Real>& collider) {
    const auto place_of = [&](const int32_t* link) {
      return PlaceAt(layer, row, link[0], stage.also_blocked());
    };
    if (stage.collides())
      this->template FinishReflections<Pointwise>(layer.part, links, stage.step, place_of);
    if (stage.kind == Stage::Kind::kSwap && pass_.shape.slips != 0) {
      for (int64_t x = 0; x < width_; ++x) {
        const Place place = PlaceAt(layer, row, x, 0);
        if (place.blocked != kSolid) Pointwise::SwapPairs(&place);
      }
    } else if (stage.kind != Stage::Kind::kReflect && !TakeInVectors(stage, layer, row, collider)) {
      return this->Fail(stage, collider,
                        {collider.cell, row, layer.part.first_layer() + layer.index});
    }
    if (stage.reflects_for != Stage::kNone)
      this->template StartReflections<Pointwise>(layer.part, links, stage.reflects_for, place_of);
    return true;
  }

  bool TakeInVectors(const Stage& stage, const Layer& layer, int64_t row,
                     Collider<Real>& collider) const {
    Row<Real> cells;  // NOLINT(cppcoreguidelines-pro-type-member-init): a local step has no slots.
    cells.own = layer.here + row * kQ * pitch_;
    cells.flags = layer.flags + row * pitch_;
    cells.width = width_;
    cells.pitch = pitch_;
    if (stage.is_local()) return kernels_.local_step(cells, collider);

    const Place ends[] = {PlaceAt(layer, row, 0, 0), PlaceAt(layer, row, width_ - 1, 0)};
    const int32_t across = ends[0].slips & ~3;
    UNROLLED
    for (int k = 0; k < kQ; ++k) {
      const int line = across == 0 ? k : Pointwise::Unreflected(k, across);
      cells.slots[k] = Pointwise::SourceLine(&ends[0], k, line) - Pointwise::Velocity(k, 0);
    }
    // Vectors cannot wrap round, so what enters an end of the row is copied to a ghost cell.
    const bool only_swaps = stage.kind == Stage::Kind::kSwap;
    const auto for_each_ghost = [&](const auto& visit) __attribute__((always_inline)) {
      UNROLLED
      for (int k = 1; k < kQ; ++k) {
        const Place& end = ends[Pointwise::Velocity(k, 0) > 0 ? 0 : 1];
        if (Pointwise::Velocity(k, 0) == 0 || (only_swaps && k % 2 == 0) ||
            (end.blocked & (kSolid | 1 << k)) != 0) {
          continue;
        }
        visit(cells.slots[k][end.x], *Pointwise::Slot(&end, k));
      }
    };
    for_each_ghost([](Real& ghost, Real& slot) { ghost = slot; });
    if (only_swaps) {
      kernels_.swap_pairs(cells);
    } else if (!kernels_.streaming_step(cells, collider)) {
      return false;
    }
    for_each_ghost([](Real& ghost, Real& slot) { slot = ghost; });
    return true;
  }

  const int64_t rows_, width_, pitch_;
};

}  // namespace

int64_t StripsOf(const Shape& shape) {
  // A pass has five layers of a strip in use at a time, which should fit a core's part of the last
  // cache. Each strip's seam loads eight rows a second time.
  constexpr int64_t kLayerBytes = 400 << 10, kMinRows = 16;
  const int64_t row_bytes = shape.directions * shape.pitch() * SizeOf(shape.type);
  return std::max<int64_t>(shape.rows / std::max(kLayerBytes / row_bytes, kMinRows), 1);
}

absl::Status BoxPassOnHost(const Launch& launch, const Pass& pass) {
  return WithTypeOf(pass.shape, [&]<typename Real, int kQ>() {
    return BoxSweeper<Real, kQ>(launch, pass).TakeSteps();
  });
}

absl::Status BoxMeasureOnHost(const Launch& launch, const Pass& pass) {
  return WithTypeOf(pass.shape, [&]<typename Real, int kQ>() {
    return BoxSweeper<Real, kQ>(launch, pass).Measure(launch.tiles[0]);
  });
}

}  // namespace hetd::lbm
