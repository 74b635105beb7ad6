// Loads a vector from scattered places. Highway includes this again for each instruction set.
// NOLINTBEGIN(readability-identifier-naming): Highway's guard and namespace.
#if defined(HETD_GATHER_H) == defined(HWY_TARGET_TOGGLE)
#ifdef HETD_GATHER_H
#undef HETD_GATHER_H
#else
#define HETD_GATHER_H
#endif

#include <cstddef>
#include <utility>

#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace hetd::cpu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

// Lane i gets from[offsets[i] * stride]. AMD's gather instruction is slower than a load for each
// lane, by enough that a sparse product would fall behind the memory. More than four loads at a
// time would spill their offsets.
template <int kCount, typename T, typename Offset>
HWY_INLINE auto Gather(const T* from, const Offset* offsets, size_t stride = 1) {
  const hn::CappedTag<T, kCount> tag;
  if constexpr (kCount <= 4) {
    return [&]<size_t... kLane>(std::index_sequence<kLane...>) HWY_ATTR {
      using Elements [[gnu::vector_size(kCount * sizeof(T))]] = T;
      const Elements elements = {from[offsets[kLane] * stride]...};
      return hn::LoadU(tag, reinterpret_cast<const T*>(&elements));
    }(std::make_index_sequence<kCount>());
  } else {
#if HWY_TARGET != HWY_SCALAR
    const auto low = Gather<kCount / 2>(from, offsets, stride);
    return hn::Combine(tag, Gather<kCount / 2>(from, offsets + kCount / 2, stride), low);
#endif
  }
}

}  // namespace hetd::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
// NOLINTEND(readability-identifier-naming)
