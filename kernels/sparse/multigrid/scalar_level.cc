#include "kernels/sparse/multigrid/scalar_level.h"

#include <algorithm>
#include <limits>
#include <type_traits>
#include <utility>

#define HWY_DISABLED_TARGETS (HWY_SSSE3 | HWY_SVE | HWY_SVE2 | HWY_SVE_256 | HWY_SVE2_128 | HWY_RVV)
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/sparse/multigrid/scalar_level.cc"
#include "hwy/foreach_target.h"
#include "kernels/sparse/multigrid/row_group.h"

HWY_BEFORE_NAMESPACE();
namespace hetd::sparse::multigrid::HWY_NAMESPACE {  // NOLINT(readability-identifier-naming)
namespace {

Definiteness InvertRows(int64_t first, int64_t end, bool is_finest, double noise,
                        ScalarLevel& level) {
  const Vector zero = Splat(0);
  Vector least = zero, greatest = zero, condition = Splat(1);
  for (int64_t row = first; row < end; row += kLanes) {
    const RowGroup rows(level.a, row);
    const Vector own = hn::Iota(Doubles(), static_cast<double>(row));
    Vector diagonal = zero;
    for (int64_t step = 0; step < rows.steps(); ++step)
      diagonal += hn::IfThenElseZero(rows.Columns(step) == own, rows.Values(step));
    if (is_finest) Store(hn::Abs(diagonal), &level.masses[row]);
    const Vector mass = Load(&level.masses[row]);
    const Vector inverse =
        hn::IfThenElseZero(hn::Abs(diagonal) > Splat(noise) * mass, Splat(1) / diagonal);
    Store(diagonal, &level.diagonal[row]);
    Store(inverse, &level.inverse[row]);
    least = hn::Min(least, inverse);
    greatest = hn::Max(greatest, inverse);
    condition = hn::Max(condition, mass * hn::Abs(inverse));
  }
  return {.has_positive = !hn::AllFalse(Doubles(), greatest > zero),
          .has_negative = !hn::AllFalse(Doubles(), least < zero),
          .condition = hn::GetLane(hn::MaxOfLanes(Doubles(), condition))};
}

}  // namespace
}  // namespace hetd::sparse::multigrid::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace hetd::sparse::multigrid {
namespace {

HWY_EXPORT(InvertRows);

Slice MeasureSlice(const BlockRows& a, int64_t index) {
  const auto [steps, min, max] = a.ExtentOf(index * kSlice, kSlice);
  return {.steps = std::max(steps, 1), .min_column = min, .max_column = max};
}

// The padding has a value of zero, in the slice's first column.
template <typename Offset>
void FillSlice(const BlockRows& a, int64_t index, Slice slice, Offset* offsets, double* values) {
  std::fill_n(offsets, int64_t{slice.steps} * kSlice, 0);
  std::fill_n(values, int64_t{slice.steps} * kSlice, 0);
  for (int64_t lane = 0, node = index * kSlice; lane < kSlice && node < a.nodes(); ++lane, ++node) {
    const BlockRows::Row row = a.rows[node];
    for (int64_t step = 0; step < row.size; ++step) {
      offsets[step * kSlice + lane] =
          static_cast<Offset>(a.columns[row.first + step] - slice.min_column);
      values[step * kSlice + lane] = a.values[row.first + step];
    }
  }
}

LargeVector<double> Padded(absl::Span<const double> elements) {
  LargeVector<double> padded(RoundUp(std::ssize(elements), kSlice));
  std::fill(std::ranges::copy(elements, padded.begin()).out, padded.end(), 0);
  return padded;
}

}  // namespace

template <typename T>
absl::StatusOr<ScalarLevel> ScalarLevel::Finest(scheduler::Team& team, const SlicedRows<T>& a,
                                                absl::Span<const double> mode) {
  ScalarLevel level = {{.nodes = a.rows, .modes = Padded(mode)}, {a.rows, a.slices, a.offsets}};
  if constexpr (std::is_same_v<T, double>) {
    level.a.values = a.values;
  } else {
    level.values.resize(a.stored());
    level.a.values = level.values.data();
    HETD_RETURN_IF_ERROR(
        prepared::Copy(team, absl::MakeConstSpan(a.values, a.stored()), level.values.data()));
  }
  return level;
}

template absl::StatusOr<ScalarLevel> ScalarLevel::Finest(scheduler::Team&, const SlicedRows<float>&,
                                                         absl::Span<const double>);
template absl::StatusOr<ScalarLevel> ScalarLevel::Finest(scheduler::Team&,
                                                         const SlicedRows<double>&,
                                                         absl::Span<const double>);

absl::StatusOr<ScalarLevel> ScalarLevel::Of(scheduler::Team& team, const BlockLevel& level) {
  const BlockRows& a = level.a;
  const int64_t count = CeilDiv(a.nodes(), kSlice), grain = CeilDiv(a.grain(), kSlice);
  ScalarLevel sliced = {{.nodes = a.nodes(), .masses = Padded(level.masses)}};
  sliced.slices.resize(count);
  HETD_RETURN_IF_ERROR(prepared::ForEach(
      team, count, grain, [&](int64_t index) { sliced.slices[index] = MeasureSlice(a, index); }));
  if (!LayOut(absl::MakeSpan(sliced.slices)))
    return absl::ResourceExhaustedError("a level of multigrid has over 2^34 entries");
  sliced.offsets.resize(sliced.slices.back().end_unit() * Slice::kUnitWords);
  sliced.values.resize(sliced.slices.back().end_step() * kSlice);
  sliced.a = {a.nodes(), sliced.slices.data(), sliced.offsets.data(), sliced.values.data()};
  HETD_RETURN_IF_ERROR(prepared::ForEach(team, count, grain, [&](int64_t index) {
    const Slice slice = sliced.slices[index];
    int32_t* const unit = &sliced.offsets[int64_t{slice.first_unit} * Slice::kUnitWords];
    double* const values = &sliced.values[int64_t{slice.first_step} * kSlice];
    slice.is_narrow() ? FillSlice(a, index, slice, reinterpret_cast<uint16_t*>(unit), values)
                      : FillSlice(a, index, slice, unit, values);
  }));
  return sliced;
}

absl::StatusOr<Definiteness> InvertDiagonal(scheduler::Team& team, double noise,
                                            ScalarLevel& level) {
  const bool is_finest = level.masses.empty();
  for (LargeVector<double>* vector : {&level.masses, &level.diagonal, &level.inverse})
    vector->resize(level.padded_nodes());
  const auto invert = [&](int64_t first, int64_t end, Definiteness& found) {
    found = HWY_DYNAMIC_DISPATCH(InvertRows)(first, end, is_finest, noise, level);
  };
  HETD_ASSIGN_OR_RETURN(const auto parts, prepared::MapChunks<Definiteness>(
                                              team, level.padded_nodes(), level.a.grain(), invert));
  return Definiteness::Of(parts);
}

}  // namespace hetd::sparse::multigrid
#endif
