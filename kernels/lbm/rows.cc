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
  HETD_LBM_CONSTANTS(HETD_LBM_MEMBER, kQ)
#include "kernels/lbm/collide.cl"
  // NOLINTEND(readability-identifier-naming)

  using Tag = hn::ScalableTag<Real>;
  using FlagTag = hn::RebindToSigned<Tag>;
  using Flags = hn::Vec<FlagTag>;
  using Mask = hn::Mask<Tag>;
  static constexpr int64_t kLanes = hn::MaxLanes(Tag());

  FUNCTION Flags LoadFlags(const int32_t* from, int32_t mask) {
    const hn::Rebind<int32_t, Tag> narrow;
    const auto flags = hn::And(hn::LoadU(narrow, from), hn::Set(narrow, mask));
    if constexpr (sizeof(Real) == sizeof(int32_t)) {
      return flags;
    } else {
      return hn::PromoteTo(FlagTag(), flags);
    }
  }
  FUNCTION Mask HasBit(Flags flags, int bit) {
    return hn::RebindMask(Tag(), hn::TestBit(flags, hn::Set(FlagTag(), 1 << bit)));
  }

  static HWY_NOINLINE void RecordFirst(Mask unstable, lanes density, lanes speed2,
                                       Instability& instability) {
    instability.density = hn::GetLane(hn::Compress(density.v, unstable));
    instability.speed2 = hn::GetLane(hn::Compress(speed2.v, unstable));
  }

  static bool CollideRow(const Row<Real>& given, const Fluid& fluid, Instability& instability) {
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
      const Flags flags = LoadFlags(row.flags + x, row.flag_mask);
      const Mask solid = HasBit(flags, 0);
      if (hn::AllTrue(d, solid)) continue;
      const bool is_bulk = hn::AllTrue(FlagTag(), hn::Eq(flags, hn::Zero(FlagTag())));
      const auto own = [&](int k) { return row.own + Opposite(k) * row.pitch + x; };

      lanes f[kQ], density;
      UNROLLED
      for (int k = 0; k < kQ; ++k) f[k] = hn::LoadU(d, row.slots[k] + x);
      if (HWY_UNLIKELY(!is_bulk)) {
        UNROLLED
        for (int k = 1; k < kQ; ++k) {
          f[k] = hn::IfThenElse(HasBit(flags, k), hn::LoadU(d, own(k)), f[k].v);
        }
      }
      UNROLLED
      for (int k = 0; k <= kQ / 2; ++k) __builtin_prefetch(row.ahead + k * row.pitch + x, 0, 2);

      const lanes speed2 = Collide(f, &relaxation, &density);

      const Mask stable =
          hn::Or(solid, hn::And(hn::Lt(speed2.v, hn::Set(d, 1)), hn::Gt(density.v, hn::Zero(d))));
      if (HWY_UNLIKELY(!hn::AllTrue(d, stable))) {
        RecordFirst(hn::Not(stable), density, speed2, instability);
        return false;
      }
      if (HWY_LIKELY(is_bulk)) {
        UNROLLED
        for (int k = 0; k < kQ; ++k) hn::StoreU(f[Opposite(k)].v, d, row.slots[k] + x);
        continue;
      }
      UNROLLED
      for (int k = 0; k < kQ; ++k) {
        const Mask blocked = HasBit(flags, k);
        hn::BlendedStore(f[Opposite(k)].v, hn::Not(hn::Or(blocked, solid)), d, row.slots[k] + x);
        if (k > 0) hn::BlendedStore(f[Opposite(k)].v, blocked, d, own(k));
      }
    }
    return true;
  }

  static void SwapPairs(const Row<Real>& row) {
    const Tag d;
    for (int64_t x = 0; x < row.width; x += kLanes) {
      const Flags flags = LoadFlags(row.flags + x, row.flag_mask);
      const Mask solid = HasBit(flags, 0);
      if (hn::AllTrue(d, solid)) continue;
      UNROLLED
      for (int k = 1; k < kQ; k += 2) {
        Real* const theirs = row.slots[k] + x;
        Real* const own = row.own + (k + 1) * row.pitch + x;
        const Mask open = hn::Not(hn::Or(HasBit(flags, k), solid));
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
