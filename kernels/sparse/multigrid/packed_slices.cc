// Packs a sliced matrix of single numbers. Its steps stay as they are, unless a slice's rows lie on
// the same diagonals, as a stencil's do. Then each step becomes one of those.
#include <algorithm>
#include <cstring>

#include "kernels/sparse/multigrid/packed_matrix.h"

#define HWY_DISABLED_TARGETS (HWY_SSSE3 | HWY_SVE | HWY_SVE2 | HWY_SVE_256 | HWY_SVE2_128 | HWY_RVV)
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/sparse/multigrid/packed_slices.cc"
#include "hwy/foreach_target.h"
#include "kernels/sparse/multigrid/row_group.h"

HWY_BEFORE_NAMESPACE();
namespace hetd::sparse::multigrid::HWY_NAMESPACE {  // NOLINT(readability-identifier-naming)
namespace {

// The diagonals of one of a slice's longest rows, by their columns in its first lane.
class Diagonals {
 public:
  static constexpr int kMaxSteps = 64;

  // Whether there are any. `index` is that of a slice.
  bool Find(const SlicedRows<double>& a, int64_t index) {
    const Slice& slice = a.slices[index];
    steps_ = slice.steps;
    if (steps_ > kMaxSteps) return false;
    const double* const last = a.values + (slice.end_step() - 1) * kSlice;
    const int64_t lane = std::find_if(last, last + kSlice, [](double x) { return x != 0; }) - last;
    if (lane == kSlice) return false;
    for (int step = 0; step < steps_; ++step) {
      firsts_[step] = a.ColumnAt(index * kSlice + lane, step) - static_cast<int32_t>(lane);
      if (firsts_[step] < 0 || firsts_[step] > a.rows - kSlice) return false;
    }
    return true;
  }

  absl::Span<const int32_t> firsts() const { return absl::MakeSpan(firsts_, steps_); }

  // Calls place(step, values) to put each entry of some rows in its diagonal's step. Returns false
  // at one that has none. A row at the edge of a grid lacks some, and has the others a step early.
  HWY_INLINE bool Align(const SlicedRows<double>& a, int64_t first, const auto& place) const {
    const RowGroup rows(a, first);
    const Vector lanes = hn::Iota(Doubles(), static_cast<double>(first % kSlice));
    for (int step = 0; step < steps_; ++step) {
      const Vector firsts = rows.Columns(step) - lanes;
      Vector rest = rows.Values(step);
      for (int to = step, tries = 0; tries < steps_; ++tries, to = to + 1 < steps_ ? to + 1 : 0) {
        const auto is_on_it = firsts == Splat(firsts_[to]);
        place(to, hn::IfThenElseZero(is_on_it, rest));
        rest = hn::IfThenZeroElse(is_on_it, rest);
        if (hn::AllTrue(Doubles(), rest == Splat(0))) break;
        if (tries + 1 == steps_) return false;
      }
    }
    return true;
  }

 private:
  int steps_ = 0;
  int32_t firsts_[kMaxSteps];
};

PackedSlice::Measure MeasureSlice(const SlicedRows<double>& a, int64_t index) {
  const Slice& slice = a.slices[index];
  Diagonals diagonals;
  bool fits = diagonals.Find(a, index);
  for (int64_t row = index * kSlice; row < (index + 1) * kSlice && fits; row += kLanes)
    fits = diagonals.Align(a, row, [](int, Vector) HWY_ATTR {});
  if (!fits) return {{slice.steps, slice.min_column, slice.max_column}};
  const auto [min, max] = std::ranges::minmax(diagonals.firsts());
  return {{slice.steps, min, max + kSlice - 1}, /*has_diagonals=*/true};
}

// Returns the slice's norm.
template <typename T>
double FillSliceAs(const double* left, const SlicedRows<double>& a, int64_t index,
                   const PackedSlice& slice, int32_t* unit, T* values) {
  Diagonals diagonals;
  const bool has_diagonals = slice.layout == PackedSlice::kDiagonals && diagonals.Find(a, index);
  if (has_diagonals) {
    std::ranges::copy(diagonals.firsts(), unit);
  } else {
    std::copy_n(a.offsets + int64_t{a.slices[index].first_unit} * Slice::kUnitWords,
                slice.units() * Slice::kUnitWords, unit);
  }
  Vector norm = Splat(0), aligned[Diagonals::kMaxSteps];
  for (int64_t lane = 0, row = index * kSlice; lane < kSlice; lane += kLanes, row += kLanes) {
    if (has_diagonals) {
      for (int step = 0; step < slice.steps; ++step) aligned[step] = Splat(0);
      diagonals.Align(a, row, [&](int step, Vector entries) HWY_ATTR { aligned[step] += entries; });
    }
    const RowGroup rows(a, row);
    const Vector factor = Load(left + row);
    Vector sum = Splat(0);
    for (int64_t step = 0; step < slice.steps; ++step) {
      const Vector value = factor * (has_diagonals ? aligned[step] : rows.Values(step));
      Store(value, values + step * kSlice + lane);
      sum += hn::Abs(value);
    }
    norm = hn::Max(norm, sum);
  }
  return hn::GetLane(hn::MaxOfLanes(Doubles(), norm));
}

double FillSlice(const double* left, const SlicedRows<double>& a, int64_t index,
                 const PackedMatrix& packed) {
  const PackedSlice& slice = packed.SliceAt(index);
  return packed.type() == scheduler::ElementType::kF32
             ? FillSliceAs(left, a, index, slice, packed.UnitOf(slice),
                           packed.ValuesOf<float>(slice))
             : FillSliceAs(left, a, index, slice, packed.UnitOf(slice),
                           packed.ValuesOf<double>(slice));
}

}  // namespace
}  // namespace hetd::sparse::multigrid::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace hetd::sparse::multigrid {

HWY_EXPORT(MeasureSlice);
HWY_EXPORT(FillSlice);

absl::StatusOr<PackedMatrix> PackedMatrix::Of(scheduler::Team& team, const double* left,
                                              const SlicedRows<double>& a,
                                              scheduler::ElementType type) {
  const auto measure = [&](int64_t index) { return HWY_DYNAMIC_DISPATCH(MeasureSlice)(a, index); };
  const auto fill = [&](int64_t index, const PackedMatrix& packed) {
    return HWY_DYNAMIC_DISPATCH(FillSlice)(left, a, index, packed);
  };
  return Build(team, {.nodes = a.rows}, type, a.grain() / kSlice, measure, fill);
}

}  // namespace hetd::sparse::multigrid
#endif
