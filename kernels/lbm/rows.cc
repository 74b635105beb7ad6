#include "kernels/lbm/rows.h"

#include <algorithm>
#include <cmath>

#include "kernels/lbm/fluid.h"
#include "kernels/lbm/layout.h"
#include "kernels/lbm/sparse_index.h"

#define HWY_DISABLED_TARGETS \
  (HWY_SSSE3 | HWY_SSE4 | HWY_SVE | HWY_SVE2 | HWY_SVE_256 | HWY_SVE2_128 | HWY_RVV)

// Highway includes this file again for each instruction set.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/lbm/rows.cc"
#include "hwy/foreach_target.h"
#include "kernels/backends/cpu/lanes.h"

#define GLOBAL

HWY_BEFORE_NAMESPACE();
namespace hetd::lbm::HWY_NAMESPACE {  // NOLINT(readability-identifier-naming)
namespace {

namespace hn = hwy::HWY_NAMESPACE;

template <typename Real, int kQ, Variant kVariant>
class Vectors {
 public:
  static RowKernels<Real> Kernels() {
    return {LocalStep, StreamingStep, StreamingChunks, SwapPairs};
  }

 private:
  // NOLINTBEGIN(readability-identifier-naming): C, for every back end.
  HETD_LANES_PRELUDE(Real)
  HETD_LBM_CONSTANTS(HETD_LBM_MEMBER, kQ)
#include "kernels/lbm/moments.cl"
  // This needs the one before it.
#include "kernels/lbm/collide.cl"
  // NOLINTEND(readability-identifier-naming)

  using Tag = hn::ScalableTag<Real>;
  using FlagTag = hn::RebindToSigned<Tag>;
  using Flags = hn::Vec<FlagTag>;
  using Mask = hn::Mask<Tag>;
  static constexpr int64_t kLanes = hn::MaxLanes(Tag());

  FUNCTION Flags LoadFlags(const int32_t* from) {
    const auto flags = hn::LoadU(hn::Rebind<int32_t, Tag>(), from);
    if constexpr (sizeof(Real) == sizeof(int32_t)) {
      return flags;
    } else {
      return hn::PromoteTo(FlagTag(), flags);
    }
  }
  FUNCTION Mask HasAny(Flags flags, int bits) {
    const FlagTag d;
    return hn::RebindMask(Tag(), hn::Ne(hn::And(flags, hn::Set(d, bits)), hn::Zero(d)));
  }
  FUNCTION Mask HasBit(Flags flags, int bit) {
    return hn::RebindMask(Tag(), hn::TestBit(flags, hn::Set(FlagTag(), 1 << bit)));
  }

  // Before AVX-512, a masked store takes AMD's processors about 20 cycles.
  FUNCTION void StoreWhere(Mask mask, lanes value, Real* to) {
    if constexpr (HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX3) {
      hn::BlendedStore(value.v, mask, Tag(), to);
    } else {
      hn::StoreU(hn::IfThenElse(mask, value.v, hn::LoadU(Tag(), to)), Tag(), to);
    }
  }

  // The compiler then knows which way the branches go, and keeps a collision in one block of code.
  FUNCTION Relaxation RelaxationFor(const Collider<Real>& collider) {
    Relaxation relaxation = RelaxationOf(collider.fluid, collider.datum, collider.shift);
    if (kVariant == Variant::kOtherLocalRates) return relaxation;
    relaxation.is_forced = kVariant == Variant::kForced;
    relaxation.is_cumulant = kVariant == Variant::kCumulant;
    relaxation.is_thinning = false;
    return relaxation;
  }

  // A Collider's state, in locals that the stores cannot alias.
  class Stepper {
   public:
    HWY_INLINE explicit Stepper(Collider<Real>& collider)
        : collider_(collider),
          relaxation_(RelaxationFor(collider)),
          ahead_(collider.ahead),
          ahead_end_(collider.ahead_end),
          stride_(static_cast<int64_t>(collider.bytes_for_each_cell * kLanes / kLine + 0.99) *
                  kLine) {}
    Stepper(const Stepper&) = delete;
    Stepper& operator=(const Stepper&) = delete;
    HWY_INLINE ~Stepper() { collider_.ahead = ahead_; }

    // Collides the cells from number `cell` on, and returns false if one is unstable. slot(k) holds
    // their population k and is to hold its opposite, unless `flags` block the link: then own(k).
    template <bool kStreams>
    HWY_INLINE bool Step(int64_t cell, Flags flags, const auto& slot, const auto& own) {
      const Tag d;
      const Mask solid = HasBit(flags, 0);
      const bool is_bulk = kStreams ? hn::AllTrue(FlagTag(), hn::Eq(flags, hn::Zero(FlagTag())))
                                    : hn::AllFalse(d, solid);
      if (!is_bulk && hn::AllTrue(d, solid)) return true;
      lanes f[kQ], density;
      UNROLLED
      for (int k = 0; k < kQ; ++k) f[k] = hn::LoadU(d, slot(k));
      if (kStreams && !is_bulk) {
        UNROLLED
        for (int k = 1; k < kQ; ++k)
          f[k] = hn::IfThenElse(HasBit(flags, k), hn::LoadU(d, own(k)), f[k].v);
      }
      for (const std::byte* const end = std::min(ahead_ + stride_, ahead_end_); ahead_ < end;
           ahead_ += kLine) {
        __builtin_prefetch(ahead_, 0, 2);
      }

      const lanes momentum2 = Collide(f, &relaxation_, kVariant >= Variant::kCumulant, &density);

      const Mask stable = hn::Or(solid, hn::Lt(momentum2.v, (density * Abs(density)).v));
      if (HWY_UNLIKELY(!hn::AllTrue(d, stable))) {
        RecordFirst(hn::Not(stable), cell, density, momentum2, collider_);
        return false;
      }
      if (HWY_LIKELY(is_bulk)) {
        UNROLLED
        for (int k = 0; k < kQ; ++k) hn::StoreU(f[Opposite(k)].v, d, slot(k));
        return true;
      }
      UNROLLED
      for (int k = 0; k < kQ; ++k) {
        StoreWhere(hn::Not(kStreams ? HasAny(flags, kSolid | 1 << k) : solid), f[Opposite(k)],
                   slot(k));
      }
      UNROLLED
      for (int k = 1; k < (kStreams ? kQ : 0); ++k)
        StoreWhere(HasBit(flags, k), f[Opposite(k)], own(k));
      return true;
    }

   private:
    static constexpr int64_t kLine = 64;

    Collider<Real>& collider_;
    const Relaxation relaxation_;
    const std::byte* ahead_;
    const std::byte* const ahead_end_;
    const int64_t stride_;
  };

  static HWY_NOINLINE void RecordFirst(Mask unstable, int64_t cell, lanes density, lanes momentum2,
                                       Collider<Real>& collider) {
    collider.cell = cell + hn::FindFirstTrue(Tag(), unstable);
    collider.density = hn::GetLane(hn::Compress(density.v, unstable));
    collider.speed2 =
        hn::GetLane(hn::Compress(momentum2.v, unstable)) / std::pow(collider.density, 2);
  }

  static bool LocalStep(const Row<Real>& row, Collider<Real>& collider) {
    Real* const lines = row.own;
    const int32_t* const flags = row.flags;
    const int64_t width = row.width, pitch = row.pitch;
    Stepper stepper(collider);
    for (int64_t x = 0; x < width; x += kLanes) {
      const auto own = [&](int k) { return lines + Opposite(k) * pitch + x; };
      if (!stepper.template Step<false>(x, LoadFlags(flags + x), own, own)) return false;
    }
    return true;
  }

  static bool StreamingStep(const Row<Real>& given, Collider<Real>& collider) {
    const Row<Real> row = given;
    Stepper stepper(collider);
    for (int64_t x = 0; x < row.width; x += kLanes) {
      const auto slot = [&](int k) { return row.slots[k] + x; };
      const auto own = [&](int k) { return row.own + Opposite(k) * row.pitch + x; };
      if (!stepper.template Step<true>(x, LoadFlags(row.flags + x), slot, own)) return false;
    }
    return true;
  }

  static bool StreamingChunks(const Row<Real>& given, const int32_t* chunk, int64_t count,
                              Collider<Real>& collider) {
    const Row<Real> layer = given;
    const FlagTag d;
    Stepper stepper(collider);
    for (; count > 0; --count, chunk += ChunkInts(kQ)) {
      const int64_t end = chunk[kChunkFirst] + chunk[kChunkCells];
      for (int64_t x = chunk[kChunkFirst]; x < end; x += kLanes) {
        const Flags flags =
            hn::IfThenElse(hn::FirstN(d, end - x), LoadFlags(layer.flags + x), hn::Set(d, kSolid));
        const auto own = [&](int k) { return layer.own + Opposite(k) * layer.pitch + x; };
        const auto slot = [&](int k) {
          return k == 0 ? own(0) : layer.slots[k] + (chunk[kChunkSources + k - 1] + x);
        };
        if (!stepper.template Step<true>(x, flags, slot, own)) return false;
      }
    }
    return true;
  }

  static void SwapPairs(const Row<Real>& row) {
    const Tag d;
    for (int64_t x = 0; x < row.width; x += kLanes) {
      const Flags flags = LoadFlags(row.flags + x);
      if (hn::AllTrue(d, HasBit(flags, 0))) continue;
      UNROLLED
      for (int k = 1; k < kQ; k += 2) {
        Real* const theirs = row.slots[k] + x;
        Real* const own = row.own + (k + 1) * row.pitch + x;
        const Mask open = hn::Not(HasAny(flags, kSolid | 1 << k));
        const auto arriving = hn::LoadU(d, theirs), leaving = hn::LoadU(d, own);
        StoreWhere(open, leaving, theirs);
        StoreWhere(open, arriving, own);
      }
    }
  }
};

template <typename Real, int kQ>
RowKernels<Real> KernelsOf(Variant variant) {
  return variant == Variant::kPlain      ? Vectors<Real, kQ, Variant::kPlain>::Kernels()
         : variant == Variant::kForced   ? Vectors<Real, kQ, Variant::kForced>::Kernels()
         : variant == Variant::kCumulant ? Vectors<Real, kQ, Variant::kCumulant>::Kernels()
                                         : Vectors<Real, kQ, Variant::kOtherLocalRates>::Kernels();
}

template <typename Real>
RowKernels<Real> KernelsFor(int directions, Variant variant) {
  return directions == 9 ? KernelsOf<Real, 9>(variant) : KernelsOf<Real, 19>(variant);
}

RowKernels<float> KernelsF32(int directions, Variant variant) {
  return KernelsFor<float>(directions, variant);
}
RowKernels<double> KernelsF64(int directions, Variant variant) {
  return KernelsFor<double>(directions, variant);
}

}  // namespace
}  // namespace hetd::lbm::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace hetd::lbm {

HWY_EXPORT(KernelsF32);
HWY_EXPORT(KernelsF64);

void ChooseKernels(int directions, Variant variant, RowKernels<float>& kernels) {
  kernels = HWY_DYNAMIC_DISPATCH(KernelsF32)(directions, variant);
}
void ChooseKernels(int directions, Variant variant, RowKernels<double>& kernels) {
  kernels = HWY_DYNAMIC_DISPATCH(KernelsF64)(directions, variant);
}

}  // namespace hetd::lbm
#endif
