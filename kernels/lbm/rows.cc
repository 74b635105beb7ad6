#include "kernels/lbm/rows.h"

#define HWY_DISABLED_TARGETS (HWY_SSSE3 | HWY_SVE | HWY_SVE2 | HWY_SVE_256 | HWY_SVE2_128 | HWY_RVV)

// Highway includes this file again for each instruction set.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/lbm/rows.cc"
#include "hwy/foreach_target.h"
#include "kernels/backends/cpu/lanes.h"

HWY_BEFORE_NAMESPACE();
namespace hetd::lbm::HWY_NAMESPACE {  // NOLINT(readability-identifier-naming)
namespace {

namespace hn = hwy::HWY_NAMESPACE;

template <typename Real, int kQ>
struct Vectors {
  // NOLINTBEGIN(readability-identifier-naming): C, for every back end.
  HETD_LANES_PRELUDE(Real)
  static constexpr int kDirections = kQ, kDimensions = kQ == 9 ? 2 : 3;
  static constexpr int kUpX = Upward(kQ, 0), kUpY = Upward(kQ, 1), kUpZ = Upward(kQ, 2);
#include "kernels/lbm/collide.cl"
  // NOLINTEND(readability-identifier-naming)

  using Tag = hn::ScalableTag<Real>;
  using WordTag = hn::RebindToSigned<Tag>;
  using Words = hn::Vec<WordTag>;
  using Mask = hn::Mask<Tag>;
  static constexpr int64_t kLanes = hn::MaxLanes(Tag());

  FUNCTION Words LoadWords(const int32_t* from, int32_t mask) {
    const hn::Rebind<int32_t, Tag> narrow;
    const auto words = hn::And(hn::LoadU(narrow, from), hn::Set(narrow, mask));
    if constexpr (sizeof(Real) == sizeof(int32_t)) {
      return words;
    } else {
      return hn::PromoteTo(WordTag(), words);
    }
  }
  FUNCTION Mask HasBit(Words words, int bit) {
    return hn::RebindMask(Tag(), hn::TestBit(words, hn::Set(WordTag(), 1 << bit)));
  }

  static HWY_NOINLINE void Raise(Mask wrong, lanes density, lanes speed2, Alarm& alarm) {
    alarm.density = hn::GetLane(hn::Compress(density.v, wrong));
    alarm.speed2 = hn::GetLane(hn::Compress(speed2.v, wrong));
  }

  static bool CollideRow(const Row<Real>& given, const Fluid& fluid, Alarm& alarm) {
    const Tag d;
    const Row<Real> row = given;  // A copy, which the stores cannot alias.
    const auto [fx, fy, fz] = fluid.force;
    const Relaxation relaxation = {
        static_cast<Real>(fluid.even_rate),
        static_cast<Real>(fluid.odd_rate),
        {static_cast<Real>(fx), static_cast<Real>(fy), static_cast<Real>(fz)},
        fx != 0 || fy != 0 || fz != 0,
        row.datum,
        row.shift};
    for (int64_t x = 0; x < row.width; x += kLanes) {
      const Words words = LoadWords(row.words + x, row.word_mask);
      const Mask solid = HasBit(words, 0);
      if (hn::AllTrue(d, solid)) continue;
      const bool is_plain = hn::AllTrue(WordTag(), hn::Eq(words, hn::Zero(WordTag())));
      const auto own = [&](int k) { return row.own + Opposite(k) * row.pitch + x; };

      lanes f[kQ], density;
      UNROLLED
      for (int k = 0; k < kQ; ++k) f[k] = hn::LoadU(d, row.slots[k] + x);
      if (HWY_UNLIKELY(!is_plain)) {
        UNROLLED
        for (int k = 1; k < kQ; ++k) {
          f[k] = hn::IfThenElse(HasBit(words, k), hn::LoadU(d, own(k)), f[k].v);
        }
      }
      UNROLLED
      for (int k = 0; k <= kQ / 2; ++k) __builtin_prefetch(row.ahead + k * row.pitch + x, 0, 2);

      const lanes speed2 = Collide(f, &relaxation, &density);

      const Mask sound =
          hn::Or(solid, hn::And(hn::Lt(speed2.v, hn::Set(d, 1)), hn::Gt(density.v, hn::Zero(d))));
      if (HWY_UNLIKELY(!hn::AllTrue(d, sound))) {
        Raise(hn::Not(sound), density, speed2, alarm);
        return false;
      }
      if (HWY_LIKELY(is_plain)) {
        UNROLLED
        for (int k = 0; k < kQ; ++k) hn::StoreU(f[Opposite(k)].v, d, row.slots[k] + x);
        continue;
      }
      UNROLLED
      for (int k = 0; k < kQ; ++k) {
        const Mask blocked = HasBit(words, k);
        hn::BlendedStore(f[Opposite(k)].v, hn::Not(hn::Or(blocked, solid)), d, row.slots[k] + x);
        if (k > 0) hn::BlendedStore(f[Opposite(k)].v, blocked, d, own(k));
      }
    }
    return true;
  }

  static void SwapPairs(const Row<Real>& row) {
    const Tag d;
    for (int64_t x = 0; x < row.width; x += kLanes) {
      const Words words = LoadWords(row.words + x, row.word_mask);
      const Mask solid = HasBit(words, 0);
      if (hn::AllTrue(d, solid)) continue;
      UNROLLED
      for (int k = 1; k < kQ; k += 2) {
        Real* const theirs = row.slots[k] + x;
        Real* const own = row.own + (k + 1) * row.pitch + x;
        const Mask open = hn::Not(hn::Or(HasBit(words, k), solid));
        const auto arriving = hn::LoadU(d, theirs), leaving = hn::LoadU(d, own);
        hn::BlendedStore(leaving, open, d, theirs);
        hn::BlendedStore(arriving, open, d, own);
        __builtin_prefetch(row.ahead + k / 2 * row.pitch + x, 0, 2);
      }
    }
  }
};

template <typename Real>
RowKernels<Real> KernelsFor(int directions) {
  if (directions == 9) return {Vectors<Real, 9>::CollideRow, Vectors<Real, 9>::SwapPairs};
  return {Vectors<Real, 19>::CollideRow, Vectors<Real, 19>::SwapPairs};
}

RowKernels<float> KernelsF32(int directions) { return KernelsFor<float>(directions); }
RowKernels<double> KernelsF64(int directions) { return KernelsFor<double>(directions); }

}  // namespace
}  // namespace hetd::lbm::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace hetd::lbm {

HWY_EXPORT(KernelsF32);
HWY_EXPORT(KernelsF64);

void ChooseKernels(int directions, RowKernels<float>& kernels) {
  kernels = HWY_DYNAMIC_DISPATCH(KernelsF32)(directions);
}
void ChooseKernels(int directions, RowKernels<double>& kernels) {
  kernels = HWY_DYNAMIC_DISPATCH(KernelsF64)(directions);
}

}  // namespace hetd::lbm
#endif
