// A pass on the CPU. Its stages follow each other through the layers as a wavefront, so that the
// near step finds in the cache what the far step left. In three dimensions a few layers are too
// large for that, so the rows are cut into bodies and seams as well, which the leased workers
// share.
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
struct Scalars {
  // NOLINTBEGIN(readability-identifier-naming): C, for every back end.
  using real = Real;
  using lanes = Real;
  static constexpr int kDirections = kQ, kDimensions = kQ == 9 ? 2 : 3;
  static constexpr int kUpX = Upward(kQ, 0), kUpY = Upward(kQ, 1), kUpZ = Upward(kQ, 2);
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

// Finds a row's links, at once if the rows are asked for in order.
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
    for (step_ = 0; step_ < pass_.steps() && alarm_.step == 0; step_ += 2) {
      if (pass_.kind != Pass::Kind::kSeam) HETD_RETURN_IF_ERROR(Cover(Span::Body(0, layers_)));
      if (pass_.kind == Pass::Kind::kBody) continue;
      HETD_RETURN_IF_ERROR(Cover(Span::Seam(pass_.kind == Pass::Kind::kSeam ? kHalo : 0, layers_)));
    }
    return pass_.Judge(alarm_);
  }

  absl::Status Measure(const PlacedTile& fields) {
    Real force[3];
    std::ranges::copy(pass_.fluid.force, force);
    return team_.Share(layers_ * rows_, [&](int64_t first, int64_t end) {
      for (int64_t i = first; i < end; ++i) {
        const Site site = SiteOf(i / rows_, i % rows_);
        Real* const out = Column<Real>(fields, site.layer) + site.row * width_;
        for (int x = 0; x < width_; ++x) {
          Cell::Measure(&site.place, x, site.words[x], pass_.datum, force, out + x, rows_ * width_);
        }
      }
    });
  }

 private:
  using Cell = Scalars<Real, kQ>;

  struct Site {
    const Part& part;
    int64_t layer;  // In the part.
    int64_t row;
    typename Cell::Place place;
    const int32_t* words;
  };

  // Sweeps ask only for a few laps of a ring, so this is quicker than a division.
  static int64_t Wrapped(int64_t index, int64_t extent) {
    while (index >= extent) index -= extent;
    while (index < 0) index += extent;
    return index;
  }
  // A seam's two parts are of one size.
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
    return {
        part, own, row,
        Cell::PlaceOf(Layer(layer - 1), Layer(layer), Layer(layer + 1), row, rows_, width_, pitch_),
        Column<const int32_t>(*part.words, own) + row * pitch_};
  }

  absl::Status Cover(const Span& layers) {
    const int64_t strips = StripsOf(pass_.shape);
    const auto edge = [&](int64_t strip) { return strip * rows_ / strips; };
    for (const bool is_seam : {false, true}) {
      const auto sweep = [&](int64_t first, int64_t end) {
        [[maybe_unused]] const FlushSubnormals flush;
        for (int64_t strip = first; strip < end; ++strip) {
          Sweep(layers, is_seam ? Span::Seam(edge(strip), rows_)
                                : Span::Body(edge(strip), edge(strip + 1)));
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

  // The places of the far step, with room for the other stages to lead and to trail it.
  static Range Course(const Span& span) {
    return {span.far.first - 2, std::max(span.far.end, span.near.end + span.lag)};
  }

  void Sweep(const Span& layers, const Span& rows) {
    const bool is_single = step_ + 1 == pass_.steps();
    const Range zs = Course(layers), ys = Course(rows);
    LinkCursor resting, far, near;
    for (int64_t z = zs.first; z < zs.end; ++z) {
      for (int64_t y = ys.first; y < ys.end; ++y) {
        if (pass_.has_links[0] && layers.reflect.Has(z + 1) && rows.reflect.Has(y + 1)) {
          const Site site = SiteOf(z + 1, y + 1);
          Reflect(site, LinksOf(site, resting), kAllBlocked, step_);
        }
        // The far and the near step each fetch half of a row that the next layer will need.
        const auto ahead = [&](int64_t row, int k) {
          return Layer(z + 2) + (Wrapped(row, rows_) * kQ + k) * pitch_;
        };
        if (layers.far.Has(z) && rows.far.Has(y)) {
          const Site site = SiteOf(z, y);
          if (!Far(site, is_single, LinksOf(site, far), ahead(y, 0))) return;
        }
        if (layers.near.Has(z - layers.lag) && rows.near.Has(y - rows.lag)) {
          const Site site = SiteOf(z - layers.lag, y - rows.lag);
          const int64_t step = is_single ? step_ : step_ + 1;
          if (!Near(site, step, LinksOf(site, near), ahead(y - rows.lag, kQ / 2))) return;
        }
      }
    }
  }

  static Range LinksOf(const Site& site, LinkCursor& cursor) {
    return site.part.links != nullptr ? cursor.Seek(site.part, site.layer, site.row) : Range();
  }

  void Reflect(const Site& site, Range links, int32_t also_blocked, int64_t step) const {
    const Real drive = pass_.drives[step];
    const Real datum = pass_.DatumBefore(step), offset = pass_.OffsetBefore(step);
    for (int64_t i = links.first; i < links.end;) {
      const auto* link = Column<const int32_t>(*site.part.links, i);
      i += Cell::Reflect(&site.place, site.words[link[0]] | also_blocked, link,
                         Column<Real>(*site.part.values, i), links.end - i, drive, datum, offset);
    }
  }

  void Admit(const Site& site, Range links, int32_t also_blocked, int64_t step) const {
    const Real offset = pass_.OffsetBefore(step);
    for (int64_t i = links.first; i < links.end;) {
      const auto* link = Column<const int32_t>(*site.part.links, i);
      i += Cell::Admit(&site.place, site.words[link[0]] | also_blocked, link,
                       Column<Real>(*site.part.values, i), links.end - i, offset);
    }
  }

  Row<Real> RowOf(const Site& site, int32_t word_mask, const Real* ahead) const {
    Row<Real> row;  // NOLINT(cppcoreguidelines-pro-type-member-init): the caller sets the slots.
    std::tie(row.own, row.words, row.word_mask, row.width, row.pitch, row.ahead) =
        std::tuple(Cell::OwnLine(&site.place, 0), site.words, word_mask, width_, pitch_, ahead);
    return row;
  }

  // Calls visit(ghost, slot) for each link that leaves one end of the row and enters the other.
  // Vectors reach the ghost, so the population has to wait there.
  template <typename Visit>
  [[gnu::always_inline]] void ForEachWrap(const Site& site, bool is_single, Visit visit) const {
    UNROLLED
    for (int k = 1; k < kQ; ++k) {
      const int step = Cell::Velocity(k, 0);
      const int64_t x = step > 0 ? 0 : width_ - 1;
      if (step == 0 || (is_single && k % 2 == 0) || (site.words[x] & (kSolid | 1 << k)) != 0) {
        continue;
      }
      Real* const line = Cell::SourceLine(&site.place, k);
      visit(line[x - step], line[width_ - 1 - x]);
    }
  }

  bool Far(const Site& site, bool is_single, Range links, const Real* ahead) {
    Row<Real> row = RowOf(site, ~0, ahead);
    UNROLLED
    for (int k = 0; k < kQ; ++k) {
      row.slots[k] = Cell::SourceLine(&site.place, k) - Cell::Velocity(k, 0);
    }
    if (!is_single) Admit(site, links, 0, step_);
    ForEachWrap(site, is_single, [](Real& ghost, Real& slot) { ghost = slot; });
    if (is_single) {
      kernels_.swap_pairs(row);
    } else if (!Collide(row, step_)) {
      return false;
    }
    ForEachWrap(site, is_single, [](Real& ghost, Real& slot) { slot = ghost; });
    if (!is_single) Reflect(site, links, 0, step_ + 1);
    return true;
  }

  bool Near(const Site& site, int64_t step, Range links, const Real* ahead) {
    Row<Real> row = RowOf(site, kSolid, ahead);
    UNROLLED
    for (int k = 0; k < kQ; ++k) row.slots[k] = Cell::OwnLine(&site.place, Cell::Opposite(k));
    Admit(site, links, kAllBlocked, step);
    return Collide(row, step);
  }

  bool Collide(Row<Real>& row, int64_t step) {
    row.datum = pass_.DatumBefore(step);
    row.shift = row.datum - pass_.DatumBefore(step + 1);
    Alarm alarm{.step = step + 1};
    if (kernels_.collide(row, pass_.fluid, alarm)) return true;
    const std::lock_guard lock(mutex_);
    if (alarm_.step == 0 || alarm.step < alarm_.step) alarm_ = alarm;
    return false;
  }

  scheduler::Team& team_;
  const Pass& pass_;
  const Parts parts_;
  const int64_t layers_, rows_, width_, pitch_;
  RowKernels<Real> kernels_{};
  int64_t step_ = 0;  // The first of the pass in progress.
  std::mutex mutex_;
  Alarm alarm_;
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
