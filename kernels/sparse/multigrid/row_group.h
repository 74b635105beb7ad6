// Rows of a sliced matrix, one in each lane of a vector. Highway includes this again for each
// instruction set. Indices are held as doubles, so that one kind of mask serves for all.
// NOLINTBEGIN(readability-identifier-naming): Highway's guard and namespace.
#if defined(HETD_ROW_GROUP_H) == defined(HWY_TARGET_TOGGLE)
#ifdef HETD_ROW_GROUP_H
#undef HETD_ROW_GROUP_H
#else
#define HETD_ROW_GROUP_H
#endif

#include "kernels/backends/cpu/gather.h"
#include "kernels/sparse/storage/slices.h"

HWY_BEFORE_NAMESPACE();
namespace hetd::sparse::multigrid::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

using Doubles = hn::ScalableTag<double>;
using Vector = hn::Vec<Doubles>;
inline constexpr int kLanes = hn::MaxLanes(Doubles());

HWY_INLINE Vector Splat(double value) { return hn::Set(Doubles(), value); }
HWY_INLINE Vector Load(const double* from) { return hn::LoadU(Doubles(), from); }
HWY_INLINE Vector Load(const int32_t* from) {
  return hn::PromoteTo(Doubles(), hn::LoadU(hn::Rebind<int32_t, Doubles>(), from));
}
HWY_INLINE Vector Load(const uint16_t* from) {
  const auto narrow = hn::LoadU(hn::Rebind<uint16_t, Doubles>(), from);
  return hn::PromoteTo(Doubles(), hn::PromoteTo(hn::Rebind<int32_t, Doubles>(), narrow));
}
HWY_INLINE void Store(Vector value, double* to) { hn::StoreU(value, Doubles(), to); }
HWY_INLINE void Store(Vector value, float* to) {
  const hn::Rebind<float, Doubles> floats;
  hn::StoreU(hn::DemoteTo(floats, value), floats, to);
}

// The rows from `first`, which is a multiple of kLanes. Those past the matrix's last are empty.
class RowGroup {
 public:
  HWY_INLINE RowGroup(const SlicedRows<double>& a, int64_t first)
      : slice_(a.slices[first / kSlice]),
        values_(a.values + int64_t{slice_.first_step} * kSlice + first % kSlice) {
    const int32_t* const unit = a.offsets + int64_t{slice_.first_unit} * Slice::kUnitWords;
    narrow_ = reinterpret_cast<const uint16_t*>(unit) + first % kSlice;
    wide_ = slice_.is_narrow() ? nullptr : unit + first % kSlice;
  }

  int64_t steps() const { return slice_.steps; }

  HWY_INLINE Vector Values(int64_t step) const {
    __builtin_prefetch(values_ + (step + kStepsAhead) * kSlice);
    return Load(values_ + step * kSlice);
  }
  HWY_INLINE Vector Columns(int64_t step) const {
    return hn::Add(Splat(slice_.min_column),
                   wide_ != nullptr ? Load(wide_ + step * kSlice) : Load(narrow_ + step * kSlice));
  }
  // A vector's elements at those columns.
  HWY_INLINE Vector Gather(const double* vector, int64_t step) const { return Pick(vector, step); }
  HWY_INLINE Vector Gather(const int32_t* vector, int64_t step) const {
    return hn::PromoteTo(Doubles(), Pick(vector, step));
  }

 private:
  static constexpr int64_t kStepsAhead = 32;

  template <typename T>
  HWY_INLINE hn::Vec<hn::Rebind<T, Doubles>> Pick(const T* vector, int64_t step) const {
    using cpu::HWY_NAMESPACE::Gather;
    const T* const from = vector + slice_.min_column;
    return wide_ != nullptr ? Gather<kLanes>(from, wide_ + step * kSlice)
                            : Gather<kLanes>(from, narrow_ + step * kSlice);
  }

  Slice slice_;
  const double* values_;
  const uint16_t* narrow_;
  const int32_t* wide_;  // Null if the slice is narrow.
};

}  // namespace hetd::sparse::multigrid::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
// NOLINTEND(readability-identifier-naming)
