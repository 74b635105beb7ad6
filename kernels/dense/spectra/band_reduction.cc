// A panel's reflectors are H = I - U Vᴴ, where U = V T. Every thin matrix is kept as its adjoint,
// so that the products that read the large one have few rows, and the host need not pack it.
#include "kernels/dense/spectra/band_reduction.h"

#include <algorithm>
#include <optional>
#include <vector>

#include "kernels/dense/cpu/band_loops.h"
#include "kernels/dense/cpu/product.h"
#include "kernels/dense/panel_task.h"
#include "kernels/dense/qr.h"
#include "kernels/dense/steps.h"
#include "kernels/dense/sweep.h"
#include "kernels/dense/tiling.h"

namespace hetd::dense {
namespace {

using scheduler::Group;

struct Range {
  int64_t first, count;
  int64_t end() const { return first + count; }
};

// [first, end), cut at the multiples of `edge`, so that every step finds its blocks in the same
// replicas.
std::vector<Range> CutAt(int64_t first, int64_t end, int64_t edge) {
  std::vector<Range> ranges;
  for (; first < end; first = ranges.back().end()) {
    ranges.push_back({first, std::min(RoundUp(first + 1, edge), end) - first});
  }
  return ranges;
}

// The part of a tile from this row, or column, on.
Tile From(const Tile& a, int64_t row) { return a.Rows(row, a.rows() - row); }
Tile RightOf(const Tile& a, int64_t col) { return a.Cols(col, a.cols() - col); }
Tile Within(const Tile& a, Range cols) { return a.Cols(cols.first, cols.count); }

// The thin matrices of a step, which have a column for each row or column of the large one. The
// updates of one step overlap the next panel, so steps take turns with two sets.
class StepSpace {
 public:
  StepSpace(const Tile& a, int64_t band, Workspace& room)
      : band_(band),
        is_on_cores_(IsOnCores(room.machine())),
        lefts_(room.New("left factors", a.type(), 2 * band, 2 * a.rows())),
        rights_(room.New("right factors", a.type(), 2 * band, 2 * a.cols())),
        uh_(room.New("reflectors times T", a.type(), band, a.rows())),
        squares_(room.New("couplings", a.type(), band, 2 * band)) {
    if (is_on_cores_) {
      packed_ = room.New("packed factors", a.type(),
                         cpu::PackedElements(a.type(), a.rows(), 2 * band), 2);
    }
  }

  void Turn() { turn_ = 1 - turn_; }
  // Each has two halves, and the update subtracts leftᴴ right.
  Tile left() const { return lefts_.Cols(turn_ * lefts_.cols() / 2, lefts_.cols() / 2); }
  Tile right() const { return rights_.Cols(turn_ * rights_.cols() / 2, rights_.cols() / 2); }
  Tile Half(const Tile& both, int which) const { return both.Rows(which * band_, band_); }
  Tile uh() const { return uh_; }
  Tile square() const { return squares_.Cols(0, band_); }

  // Factors a panel, which begins at `row`, and sets vh and uh() from that column on.
  TaskStream Factor(Tile panel, Tile tau, int64_t row, Tile vh, int cores) const {
    const Tile s = squares_.Cols(band_, band_);
    PanelCalls calls{.factor = Geqrf(panel, tau, s)};
    Call factor = is_on_cores_ && cores > 1 ? PanelTask(calls, cores) : std::move(calls.factor);
    co_yield WithPriority(kPanel, std::move(factor));
    co_yield WithPriority(
        kPanel, Unfold(panel, tau, s, vh.Cols(row, panel.rows()), uh_.Cols(row, panel.rows())));
  }

  // a -= leftᴴ right from (first, first) on, and the next panel before all else. A triangle's block
  // columns begin at their squares on the diagonal.
  TaskStream Update(Tile a, int64_t first, int64_t edge, bool is_triangle) const {
    const Tile factor = left().Adjoint();
    std::optional<Tile> packed;
    if (packed_) {
      packed =
          packed_->Block(0, turn_, cpu::PackedElements(a.type(), a.rows() - first, 2 * band_), 1);
      co_yield WithPriority(kFeedsPanel, Pack(From(factor, first), *packed));
    }
    std::vector<Range> columns = CutAt(first + band_, a.cols(), edge);
    columns.insert(columns.begin(), {first, band_});
    for (const Range cols : columns) {
      const int64_t row = is_triangle ? cols.first : first;
      Call update = WithPacked(packed, Gemm(-1, From(factor, row), Within(right(), cols), 1,
                                            From(Within(a, cols), row), row - first));
      if (cols.first == first) update.order.priority = kFeedsPanel;
      co_yield std::move(update);
    }
  }

 private:
  const int64_t band_;
  const bool is_on_cores_;
  const Tile lefts_, rights_, uh_, squares_;
  std::optional<Tile> packed_;
  int64_t turn_ = 0;
};

// A panel's rows are few for many cores, and its columns follow one another.
int GangFor(int64_t rows, int cores) {
  constexpr int64_t kRowsEach = 1024;
  return static_cast<int>(std::clamp<int64_t>(rows / kRowsEach, 1, std::max(cores, 1)));
}

// yh = uh a, for a Hermitian a from (first, first) on.
TaskStream MultiplyHermitian(Tile uh, Tile a, int64_t first, Tile yh, int64_t edge, bool by_rows) {
  const std::vector<Range> blocks = CutAt(first, a.cols(), edge);
  for (const Range j : blocks)
    co_yield Gemm(1, RightOf(uh, j.first), From(Within(a, j), j.first), 0, Within(yh, j));
  // For what lies above the diagonal, block rows are independent of each other, which suits many
  // cores. An accelerator has each block column in one piece.
  for (const Range j : blocks) {
    const Range before{first, j.first - first};
    if (by_rows && before.count > 0) {
      co_yield Gemm(1, Within(uh, before), Within(Within(a, before).Adjoint(), j), 1,
                    Within(yh, j));
    } else if (!by_rows && j.end() < a.rows()) {
      co_yield Gemm(1, Within(uh, j), From(Within(a, j), j.end()).Adjoint(), 1,
                    RightOf(yh, j.end()));
    }
  }
}

// xh += uh aᴴ, for a from (first, first) on. It is cut likewise.
TaskStream MultiplyAdjoint(Tile uh, Tile a, int64_t first, Tile xh, int64_t edge, bool by_rows) {
  const Tile ah = a.Adjoint();
  for (const Range j : CutAt(first, by_rows ? a.rows() : a.cols(), edge)) {
    if (by_rows) {
      co_yield Gemm(1, uh.Cols(first, a.cols() - first), From(Within(ah, j), first), 1,
                    Within(xh, j));
    } else {
      co_yield Gemm(1, Within(uh, j), RightOf(ah.Rows(j.first, j.count), first), 1,
                    RightOf(xh, first));
    }
  }
}

}  // namespace

BandShape BandShape::For(int64_t n, int64_t tile, const Machine& machine) {
  // A wider band makes better products, and the second stage slower in proportion.
  int64_t band = n < 400 ? 16 : n < 1200 ? 32 : 48;
  int64_t edge = 4 * band;
  if (!IsOnCores(machine) && n >= 1200) {
    band = 64;
    edge = std::clamp<int64_t>(n / 8, 512, 2048);
  }
  if (tile > 0) {
    edge = std::min(tile, n);
    band = std::min(band, RoundUp(edge, cpu::kBandMultiple));
  }
  return {band, RoundUp(edge, band)};
}

TaskStream ReduceHermitian(Tile a, Tile tau, BandShape shape, Workspace* room) {
  const auto [band, edge] = shape;
  const Machine& machine = room->machine();
  StepSpace space(a, band, *room);
  if (!room->ok()) co_return;
  for (int64_t first = band; first < a.cols(); first += band, space.Turn()) {
    const Tile vh = space.Half(space.left(), 0), wh = space.Half(space.left(), 1);
    const Tile v = RightOf(vh, first), w = RightOf(wh, first), u = RightOf(space.uh(), first);
    const Tile panel = From(a.Cols(first - band, band), first);
    // The other cores go on with the update by the panel before.
    const int gang = GangFor(panel.rows(), machine.cores / 2);
    co_yield Group(space.Factor(panel, tau.Rows(first - band, band), first, vh, gang));
    co_yield Copy(v, RightOf(space.Half(space.right(), 1), first));
    // W = A U - V (Uᴴ A U) / 2
    co_yield Group(MultiplyHermitian(space.uh(), a, first, wh, edge, IsOnCores(machine)));
    co_yield Gemm(1, w, u.Adjoint(), 0, space.square());
    co_yield Gemm(-0.5, space.square(), v, 1, w);
    co_yield Copy(w, RightOf(space.Half(space.right(), 0), first));
    // A = Hᴴ A H = A - V Wᴴ - W Vᴴ
    co_yield Group(space.Update(a, first, edge, /*is_triangle=*/true));
  }
}

TaskStream ReduceGeneral(Householder left, Householder right, BandShape shape, Workspace* room) {
  const auto [band, edge] = shape;
  const Machine& machine = room->machine();
  const Tile a = left.v;
  StepSpace space(a, band, *room);
  if (!room->ok()) co_return;
  for (int64_t k = 0;; k += band, space.Turn()) {
    const int64_t first = k + band;
    const Tile vh = space.Half(space.left(), 0), xh = space.Half(space.left(), 1);
    const Tile w = space.Half(space.right(), 0), ph = space.Half(space.right(), 1);
    const Tile panel = From(a.Cols(k, band), k), top = a.Rows(k, band);
    co_yield Group(space.Factor(panel, left.tau.Rows(k, band), k, vh,
                                GangFor(panel.rows(), machine.cores / 2)));
    if (first == a.cols()) break;

    // Hᴴ A = A - V W, with W = Uᴴ A. For now only the top rows take it, to become the next panel.
    const Tile across = right.v.Cols(right.v.cols() > band ? k : 0, band);
    for (const Range j : CutAt(first, a.cols(), edge)) {
      co_yield Gemm(1, RightOf(space.uh(), k), From(Within(a, j), k), 0, Within(w, j));
      co_yield Gemm(-1, vh.Cols(k, band).Adjoint(), Within(w, j), 1, Within(top, j));
      co_yield Copy(Within(top, j).Adjoint(), across.Rows(j.first, j.count));
    }
    co_yield Group(space.Factor(From(across, first), right.tau.Rows(k, band), first, ph,
                                GangFor(across.rows() - first, machine.cores)));
    co_yield Copy(across.Rows(first, band).Adjoint(), top.Cols(first, band));

    // With that panel's I - U Pᴴ:  X = (A - V W) U
    const Tile u = space.uh().Cols(first, a.cols() - first);
    co_yield Gemm(1, u, RightOf(w, first).Adjoint(), 0, space.square());
    co_yield Gemm(-1, space.square(), RightOf(vh, first), 0, RightOf(xh, first));
    co_yield Group(MultiplyAdjoint(space.uh(), a, first, xh, edge, IsOnCores(machine)));
    // A = A - V W - X Pᴴ
    co_yield Group(space.Update(a, first, edge, /*is_triangle=*/false));
  }
}

TaskStream ApplyHouseholder(Householder q, bool conjugates, Tile target, Machine machine) {
  constexpr int64_t kMinWidth = 48, kMaxWidth = 192;
  const int64_t width = std::clamp(RoundUp(target.cols() / 2, kMinWidth), kMinWidth, kMaxWidth);
  return QrApply(ConjugatedIf(conjugates, q.v), ConjugatedIf(conjugates, q.tau), /*adjoint=*/false,
                 target, width, SlabColumns(target, machine));
}

}  // namespace hetd::dense
