// A pass on the CPU. Its stages follow each other through the layers as a wavefront, so that the
// local step finds in the cache what the streaming step left. In three dimensions even a few layers
// are too large for that, so their rows are cut into strips, with bodies and seams of their own.
// The leased workers share the strips.
#include <unistd.h>
#ifdef __SSE__
#include <xmmintrin.h>
#endif

#include <algorithm>
#include <mutex>
#include <tuple>

#include "base/status_macros.h"
#include "kernels/lbm/pass.h"
#include "kernels/lbm/rows.h"

namespace hetd::lbm {
namespace {

using scheduler::Launch;
using scheduler::PlacedTile;

// Of one layer of a strip. Five are in use at a time, and should stay in a core's own cache.
int64_t StripBytes() {
  static const int64_t bytes = std::max(sysconf(_SC_LEVEL2_CACHE_SIZE), 1L << 20) / 8;
  return bytes;
}
constexpr int64_t kMinStripRows = 12;
constexpr int32_t kAllBlocked = ~kSolid;

// Differences from rest fade through the subnormal numbers ahead of a wave, and x86 is a hundred
// times slower on those. For its lifetime, this thread takes them as zero.
class FlushSubnormals {
#ifdef __SSE__
 public:
  FlushSubnormals() { _mm_setcsr(before_ | kFlushInputsAndResults); }
  FlushSubnormals(const FlushSubnormals&) = delete;
  FlushSubnormals& operator=(const FlushSubnormals&) = delete;
  ~FlushSubnormals() { _mm_setcsr(before_); }

 private:
  static constexpr unsigned kFlushInputsAndResults = 0x8040;

  const unsigned before_ = _mm_getcsr();
#endif
};

template <typename Real, int kQ>
struct OneCell {
  // NOLINTBEGIN(readability-identifier-naming): C, for every back end.
  using real = Real;
  using lanes = Real;
  HETD_LBM_CONSTANTS(HETD_LBM_MEMBER, kQ)
  static Real Fma(Real a, Real b, Real c) { return a * b + c; }
#define FUNCTION [[gnu::always_inline]] static
#define UNROLLED _Pragma("GCC unroll 19")
#define GLOBAL
#define INDEX int64_t
#include "kernels/lbm/collide.cl"
#include "kernels/lbm/links.cl"
  // NOLINTEND(readability-identifier-naming)
};

template <typename T>
T* Column(const PlacedTile& tile, int64_t col) {
  return reinterpret_cast<T*>(tile.host) + col * tile.stride;
}

// Finds a row's links, with no search if the rows are asked for in order.
class LinkCursor {
 public:
  // Their places in the part's tiles.
  Range Seek(const Part& part, int64_t layer, int64_t row) {
    const Link* const links = Column<const Link>(*part.links, 0);
    const int64_t count = part.links->cols;
    const auto key = [](const Link& link) {
      return std::pair<int64_t, int64_t>(link.layer, link.row);
    };
    const std::pair wanted(part.populations->origin_col + layer, row);
    if (next_ > count || (next_ < count && key(links[next_]) < wanted) ||
        (next_ > 0 && key(links[next_ - 1]) >= wanted)) {
      next_ = std::ranges::lower_bound(links, links + count, wanted, {}, key) - links;
    }
    const int64_t first = next_;
    while (next_ < count && key(links[next_]) == wanted) ++next_;
    return {first, next_};
  }

 private:
  int64_t next_ = 0;
};

template <typename Real, int kQ>
class Sweeper {
 public:
  explicit Sweeper(const Launch& launch, const Pass& pass)
      : team_(*launch.team),
        pass_(pass),
        parts_(PartsOf(pass, launch)),
        layers_(std::ssize(parts_) * parts_[0].layers()),
        rows_(pass.shape.rows),
        width_(pass.shape.width),
        pitch_(pass.shape.pitch()) {
    ChooseKernels(kQ, kernels_);
  }

  absl::Status TakeSteps() {
    for (step_ = 0; step_ < pass_.steps() && instability_.step == 0; step_ += 2) {
      if (pass_.kind != Pass::Kind::kSeam)
        HETD_RETURN_IF_ERROR(SweepStrips(Stages::Body(0, layers_)));
      if (pass_.kind == Pass::Kind::kBody) continue;
      HETD_RETURN_IF_ERROR(
          SweepStrips(Stages::Seam(pass_.kind == Pass::Kind::kSeam ? kHalo : 0, layers_)));
    }
    return pass_.StatusOf(instability_);
  }

  absl::Status Measure(const PlacedTile& fields) {
    Real force[3];
    std::ranges::copy(pass_.fluid.force, force);
    return team_.Share(layers_ * rows_, [&](int64_t first, int64_t end) {
      for (int64_t i = first; i < end; ++i) {
        const Site site = SiteOf(i / rows_, i % rows_);
        Real* const out = Column<Real>(fields, site.layer) + site.row * width_;
        for (int x = 0; x < width_; ++x) {
          Pointwise::Measure(&site.around, x, site.flags[x], pass_.datum, force, out + x,
                             rows_ * width_);
        }
      }
    });
  }

 private:
  using Pointwise = OneCell<Real, kQ>;

  // A row of cells, and where its data lie.
  struct Site {
    const Part& part;
    int64_t layer;  // In the part.
    int64_t row;
    typename Pointwise::Neighbourhood around;
    const int32_t* flags;
  };

  // An index is never more than a few extents out of range, so this is quicker than a division.
  static int64_t Wrapped(int64_t index, int64_t extent) {
    while (index >= extent) index -= extent;
    while (index < 0) index += extent;
    return index;
  }
  // The part that has one of the task's layers, and its index there. Both parts are of one size.
  std::pair<const Part&, int64_t> Locate(int64_t layer) const {
    layer = Wrapped(layer, layers_);
    const int64_t each = parts_[0].layers();
    return {parts_[layer < each ? 0 : 1], layer < each ? layer : layer - each};
  }
  Real* Layer(int64_t layer) const {
    const auto [part, own] = Locate(layer);
    return Column<Real>(*part.populations, own);
  }
  Site SiteOf(int64_t layer, int64_t row) const {
    const auto [part, own] = Locate(layer);
    row = Wrapped(row, rows_);
    return {part, own, row,
            Pointwise::NeighbourhoodOf(Layer(layer - 1), Layer(layer), Layer(layer + 1), row, rows_,
                                       width_, pitch_),
            Column<const int32_t>(*part.flags, own) + row * pitch_};
  }

  // Sweeps the bodies of all strips of rows, and then the seams between them.
  absl::Status SweepStrips(const Stages& layers) {
    const int64_t strips = StripsOf(pass_.shape);
    const auto edge = [&](int64_t strip) { return strip * rows_ / strips; };
    for (const bool is_seam : {false, true}) {
      const auto sweep = [&](int64_t first, int64_t end) {
        [[maybe_unused]] const FlushSubnormals flush;
        for (int64_t strip = first; strip < end; ++strip) {
          Sweep(layers, is_seam ? Stages::Seam(edge(strip), rows_)
                                : Stages::Body(edge(strip), edge(strip + 1)));
        }
      };
      if (strips == 1) {
        sweep(0, 1);
      } else {
        HETD_RETURN_IF_ERROR(team_.Share(strips, sweep));
      }
    }
    return absl::OkStatus();
  }

  // What a sweep runs over: the range of the streaming step, with room for the other stages to lead
  // and to trail it.
  static Range SweepRange(const Stages& stages) {
    return {stages.streaming.first - 2,
            std::max(stages.streaming.end, stages.local.end + stages.lag)};
  }

  void Sweep(const Stages& layers, const Stages& rows) {
    // The last step of an odd count streams without colliding, and collides in the local step.
    const bool only_swaps = step_ + 1 == pass_.steps();
    const Range zs = SweepRange(layers), ys = SweepRange(rows);
    LinkCursor reflected, streaming, local;
    for (int64_t z = zs.first; z < zs.end; ++z) {
      for (int64_t y = ys.first; y < ys.end; ++y) {
        if (pass_.has_links[0] && layers.reflect.Has(z + 1) && rows.reflect.Has(y + 1)) {
          const Site site = SiteOf(z + 1, y + 1);
          StartReflection(site, LinksOf(site, reflected), kAllBlocked, step_);
        }
        // The streaming and the local step each fetch half of a row that the next layer will need.
        const auto ahead = [&](int64_t row, int k) {
          return Layer(z + 2) + (Wrapped(row, rows_) * kQ + k) * pitch_;
        };
        if (layers.streaming.Has(z) && rows.streaming.Has(y)) {
          const Site site = SiteOf(z, y);
          if (!StreamingStep(site, only_swaps, LinksOf(site, streaming), ahead(y, 0))) return;
        }
        if (layers.local.Has(z - layers.lag) && rows.local.Has(y - rows.lag)) {
          const Site site = SiteOf(z - layers.lag, y - rows.lag);
          const int64_t step = only_swaps ? step_ : step_ + 1;
          if (!LocalStep(site, step, LinksOf(site, local), ahead(y - rows.lag, kQ / 2))) return;
        }
      }
    }
  }

  static Range LinksOf(const Site& site, LinkCursor& cursor) {
    return site.part.links != nullptr ? cursor.Seek(site.part, site.layer, site.row) : Range();
  }

  void StartReflection(const Site& site, Range links, int32_t also_blocked, int64_t step) const {
    const Real inflow_factor = pass_.inflow_factors[step];
    const Real datum = pass_.DatumBefore(step), offset = pass_.OffsetBefore(step);
    for (int64_t i = links.first; i < links.end;) {
      const auto* link = Column<const int32_t>(*site.part.links, i);
      i += Pointwise::StartReflection(&site.around, site.flags[link[0]] | also_blocked, link,
                                      Column<Real>(*site.part.values, i), links.end - i,
                                      inflow_factor, datum, offset);
    }
  }

  void FinishReflection(const Site& site, Range links, int32_t also_blocked, int64_t step) const {
    const Real offset = pass_.OffsetBefore(step);
    for (int64_t i = links.first; i < links.end;) {
      const auto* link = Column<const int32_t>(*site.part.links, i);
      i += Pointwise::FinishReflection(&site.around, site.flags[link[0]] | also_blocked, link,
                                       Column<Real>(*site.part.values, i), links.end - i, offset);
    }
  }

  Row<Real> RowOf(const Site& site, int32_t flag_mask, const Real* ahead) const {
    Row<Real> row;  // NOLINT(cppcoreguidelines-pro-type-member-init): the caller sets the slots.
    std::tie(row.own, row.flags, row.flag_mask, row.width, row.pitch, row.ahead) = std::tuple(
        Pointwise::OwnLine(&site.around, 0), site.flags, flag_mask, width_, pitch_, ahead);
    return row;
  }

  // Calls visit(ghost, slot) for each link that leaves one end of the row and enters the other.
  // Vectors cannot wrap round, so the population is copied to a ghost cell for the step.
  template <typename Visit>
  [[gnu::always_inline]] void ForEachWrap(const Site& site, bool only_swaps, Visit visit) const {
    UNROLLED
    for (int k = 1; k < kQ; ++k) {
      const int step = Pointwise::Velocity(k, 0);
      const int64_t x = step > 0 ? 0 : width_ - 1;
      if (step == 0 || (only_swaps && k % 2 == 0) || (site.flags[x] & (kSolid | 1 << k)) != 0) {
        continue;
      }
      Real* const line = Pointwise::SourceLine(&site.around, k);
      visit(line[x - step], line[width_ - 1 - x]);
    }
  }

  // This and the next two return false if a cell is unstable.
  bool StreamingStep(const Site& site, bool only_swaps, Range links, const Real* ahead) {
    Row<Real> row = RowOf(site, ~0, ahead);
    UNROLLED
    for (int k = 0; k < kQ; ++k) {
      row.slots[k] = Pointwise::SourceLine(&site.around, k) - Pointwise::Velocity(k, 0);
    }
    if (!only_swaps) FinishReflection(site, links, 0, step_);
    ForEachWrap(site, only_swaps, [](Real& ghost, Real& slot) { ghost = slot; });
    if (only_swaps) {
      kernels_.swap_pairs(row);
    } else if (!Collide(row, step_)) {
      return false;
    }
    ForEachWrap(site, only_swaps, [](Real& ghost, Real& slot) { slot = ghost; });
    if (!only_swaps) StartReflection(site, links, 0, step_ + 1);
    return true;
  }

  bool LocalStep(const Site& site, int64_t step, Range links, const Real* ahead) {
    Row<Real> row = RowOf(site, kSolid, ahead);
    UNROLLED
    for (int k = 0; k < kQ; ++k)
      row.slots[k] = Pointwise::OwnLine(&site.around, Pointwise::Opposite(k));
    FinishReflection(site, links, kAllBlocked, step);
    return Collide(row, step);
  }

  bool Collide(Row<Real>& row, int64_t step) {
    row.datum = pass_.DatumBefore(step);
    row.shift = row.datum - pass_.DatumBefore(step + 1);
    Instability instability{.step = step + 1};
    if (kernels_.collide(row, pass_.fluid, instability)) return true;
    const std::lock_guard lock(mutex_);
    if (instability_.step == 0 || instability.step < instability_.step) instability_ = instability;
    return false;
  }

  scheduler::Team& team_;
  const Pass& pass_;
  const Parts parts_;
  const int64_t layers_, rows_, width_, pitch_;
  RowKernels<Real> kernels_{};
  int64_t step_ = 0;  // The first of the pass in progress.
  std::mutex mutex_;
  Instability instability_;
};

template <typename Work>
absl::Status WithSweeper(const Launch& launch, Work work) {
  const Pass pass = Pass::Of(launch.tiles[0].type, launch.scalars);
  const auto in = [&]<typename Real>(Real) {
    return pass.shape.directions == 9 ? work(Sweeper<Real, 9>(launch, pass))
                                      : work(Sweeper<Real, 19>(launch, pass));
  };
  return pass.shape.type == scheduler::ElementType::kF32 ? in(float{}) : in(double{});
}

}  // namespace

int64_t StripsOf(const Shape& shape) {
  const int64_t row_bytes = shape.directions * shape.pitch() * SizeOf(shape.type);
  return std::max<int64_t>(shape.rows / std::max(StripBytes() / row_bytes, kMinStripRows), 1);
}

absl::Status PassOnHost(const Launch& launch) {
  return WithSweeper(launch, [](auto&& sweeper) { return sweeper.TakeSteps(); });
}

absl::Status MeasureOnHost(const Launch& launch) {
  return WithSweeper(launch, [&](auto&& sweeper) { return sweeper.Measure(launch.tiles[0]); });
}

}  // namespace hetd::lbm
