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
  static constexpr bool kHasMasks = HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX3;

  FUNCTION Flags LoadFlags(const int32_t* from) {
    const auto flags = hn::LoadU(hn::Rebind<int32_t, Tag>(), from);
    if constexpr (sizeof(Real) == sizeof(int32_t)) {
      return flags;
    } else {
      return hn::PromoteTo(FlagTag(), flags);
    }
  }
  FUNCTION Mask HasBit(Flags flags, int bit) {
    return hn::RebindMask(Tag(), hn::TestBit(flags, hn::Set(FlagTag(), 1 << bit)));
  }
  // Bit 0 for a fluid cell, and bit k for each of its links that no wall blocks.
  FUNCTION Flags OpenLinks(Flags flags) {
    return hn::IfThenZeroElse(hn::RebindMask(FlagTag(), HasBit(flags, 0)), hn::Not(flags));
  }

  // Without mask registers a blend looks at the sign, which a shift sets with no constant.
  FUNCTION lanes Select(Flags flags, int bit, lanes if_set, lanes if_clear) {
    if (kHasMasks) return hn::IfThenElse(HasBit(flags, bit), if_set.v, if_clear.v);
    const auto sign = hn::BitCast(Tag(), hn::ShiftLeftSame(flags, 8 * sizeof(Real) - 1 - bit));
    return hn::IfNegativeThenElse(sign, if_set.v, if_clear.v);
  }
  // Before AVX-512, a masked store takes AMD's processors about 20 cycles.
  FUNCTION void StoreWhere(Flags flags, int bit, lanes value, Real* to) {
    if (kHasMasks) return hn::BlendedStore(value.v, HasBit(flags, bit), Tag(), to);
    hn::StoreU(Select(flags, bit, value, hn::LoadU(Tag(), to)).v, Tag(), to);
  }

  // The compiler then knows which way the branches go, and keeps a collision in one block of code.
  FUNCTION Relaxation RelaxationFor(const Collider<Real>& collider) {
    Relaxation relaxation = RelaxationOf(collider.fluid, collider.datum, collider.shift);
    // A force of zero, or a second rate that equals the first, changes no bit.
    relaxation.is_forced = relaxation.has_two_rates =
        kVariant == Variant::kOtherFixedRates || kVariant == Variant::kOtherLocalRates;
    if (kVariant == Variant::kOtherLocalRates) return relaxation;
    relaxation.is_cumulant = kVariant == Variant::kCumulant;
    relaxation.is_thinning = false;
    return relaxation;
  }

  // A vector of cells, from number `x` on.
  struct Cells {
    Flags flags;
    int64_t x;
    const int32_t* chunk;  // In a sparse lattice.
  };

  // Collides vectors of cells. slot(cells, k) holds their population k and is to hold its opposite,
  // unless their flags block the link: then Own(cells, k) does. The Collider is copied to locals
  // that the stores cannot alias.
  template <bool kStreams, typename Slot>
  class Stepper {
   public:
    HWY_INLINE Stepper(const Row<Real>& row, Slot slot, Collider<Real>& collider)
        : own_(row.own),
          pitch_(row.pitch),
          slot_(slot),
          collider_(collider),
          relaxation_(RelaxationFor(collider)),
          ahead_(collider.ahead),
          ahead_end_(collider.ahead_end),
          stride_(static_cast<int64_t>(collider.bytes_for_each_cell * kLanes / kLine + 0.99) *
                  kLine) {}
    Stepper(const Stepper&) = delete;
    Stepper& operator=(const Stepper&) = delete;
    HWY_INLINE ~Stepper() { collider_.ahead = ahead_; }

    // Takes what next(cells) gives until that returns false. Returns false if a cell is unstable.
    HWY_INLINE bool Run(auto next) {
      if constexpr (kHasLocalRates) {
        return RunInBatches(next);
      } else {
        for (Cells cells; next(cells);) {
          if (IsBulk(cells) ? !Step<true>(cells) : HasFluid(cells) && !Step<false>(cells))
            return false;
        }
        return true;
      }
    }

   private:
    static constexpr int64_t kLine = 64;
    static constexpr bool kHasLocalRates = kVariant >= Variant::kCumulant;

    // Whether no cell is solid and, in a streaming step, no link is blocked.
    FUNCTION bool IsBulk(const Cells& cells) {
      return kStreams ? hn::AllTrue(FlagTag(), hn::Eq(cells.flags, hn::Zero(FlagTag())))
                      : hn::AllFalse(Tag(), HasBit(cells.flags, 0));
    }
    FUNCTION bool HasFluid(const Cells& cells) {
      return !hn::AllTrue(Tag(), HasBit(cells.flags, 0));
    }

    template <bool kIsBulk>
    HWY_INLINE bool Step(const Cells& cells) {
      lanes f[kQ];
      Bulk bulk;
      if (!Start<kIsBulk>(cells, f, bulk)) return false;
      Finish<kIsBulk>(cells, f, bulk);
      return true;
    }

    // A local rate is a chain of roots and divisions, too long to overlap with the next collision.
    // So the chains of several vectors go first, side by side.
    HWY_INLINE bool RunInBatches(auto next) {
      constexpr int kBatch = 16;
      for (bool has_more = true; has_more;) {
        Cells batch[kBatch];
        Bulk bulks[kBatch];
        int count = 0;
        for (Cells cells; count < kBatch;) {
          has_more = next(cells);
          if (!has_more) break;
          if (!HasFluid(cells)) continue;
          lanes f[kQ];
          batch[count] = cells;
          Bulk& bulk = bulks[count++];
          if (!(IsBulk(cells) ? Start<true>(cells, f, bulk) : Start<false>(cells, f, bulk)))
            return false;
        }
        for (int i = 0; i < count; ++i) {
          lanes f[kQ];
          const Cells cells = batch[i];
          const Bulk bulk = bulks[i];
          IsBulk(cells) ? Finish<true>(cells, f, bulk) : Finish<false>(cells, f, bulk);
        }
      }
      return true;
    }

    // Loads `f` and sets `bulk`. Returns false if a cell is unstable.
    template <bool kIsBulk>
    HWY_INLINE bool Start(const Cells& cells, lanes* f, Bulk& bulk) {
      for (const std::byte* const end = std::min(ahead_ + stride_, ahead_end_); ahead_ < end;
           ahead_ += kLine) {
        __builtin_prefetch(ahead_, 0, 2);
      }
      Load<kIsBulk>(cells, f);
      Survey(f, &relaxation_, kHasLocalRates, &bulk);
      const lanes density = DensityOf(&bulk, &relaxation_);
      const lanes momentum2 = Dot(bulk.momentum, bulk.momentum);
      Mask stable = hn::Lt(momentum2.v, (density * Abs(density)).v);
      if (!kIsBulk) stable = hn::Or(stable, HasBit(cells.flags, 0));
      if (HWY_LIKELY(hn::AllTrue(Tag(), stable))) return true;
      RecordFirst(hn::Not(stable), cells.x, density, momentum2, collider_);
      return false;
    }

    // Each pair is stored as soon as it is ready, or 16 registers would spill it. After a batch,
    // `f` is only room to work in.
    template <bool kIsBulk>
    HWY_INLINE void Finish(const Cells& cells, lanes* f, const Bulk& bulk) const {
      if (kHasLocalRates && relaxation_.is_cumulant) {
        RelaxCumulants(f, &bulk, lanes(Real{1}) - bulk.even_rate, &relaxation_);
        UNROLLED
        for (int k = 0; k < kQ; ++k) Store<kIsBulk>(cells, k, f[Opposite(k)]);
        return;
      }
      if (kHasLocalRates) Load<kIsBulk>(cells, f);
      lanes evens = Real{0};
      UNROLLED
      for (int k = 1; k < kQ; k += 2) {
        const lanes even = RelaxPair(f, k, &bulk, &relaxation_);
        evens = k == 1 ? even : evens + even;
        Store<kIsBulk>(cells, k, f[k + 1]);
        Store<kIsBulk>(cells, k + 1, f[k]);
      }
      Store<kIsBulk>(cells, 0, RelaxRest(f[0], evens, &bulk, &relaxation_));
    }

    HWY_INLINE Real* Own(const Cells& cells, int k) const {
      return own_ + Opposite(k) * pitch_ + cells.x;
    }
    template <bool kIsBulk>
    HWY_INLINE void Load(const Cells& cells, lanes* f) const {
      UNROLLED
      for (int k = 0; k < kQ; ++k) {
        f[k] = hn::LoadU(Tag(), slot_(cells, k));
        if (!kIsBulk && kStreams && k != 0)
          f[k] = Select(cells.flags, k, hn::LoadU(Tag(), Own(cells, k)), f[k]);
      }
    }
    template <bool kIsBulk>
    HWY_INLINE void Store(const Cells& cells, int k, lanes value) const {
      if (kIsBulk) return hn::StoreU(value.v, Tag(), slot_(cells, k));
      StoreWhere(OpenLinks(cells.flags), kStreams ? k : 0, value, slot_(cells, k));
      if (kStreams && k != 0) StoreWhere(cells.flags, k, value, Own(cells, k));
    }

    Real* const own_;
    const int64_t pitch_;
    const Slot slot_;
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

  template <bool kStreams, typename Slot>
  FUNCTION bool StepRow(const Row<Real>& row, Slot slot, Collider<Real>& collider) {
    const auto next = [flags = row.flags, width = row.width, x = int64_t{0}](Cells& cells) mutable {
      if (x >= width) return false;
      cells = {LoadFlags(flags + x), x, nullptr};
      x += kLanes;
      return true;
    };
    return Stepper<kStreams, Slot>(row, slot, collider).Run(next);
  }

  static bool LocalStep(const Row<Real>& row, Collider<Real>& collider) {
    const auto slot = [own = row.own, pitch = row.pitch](const Cells& cells, int k) {
      return own + Opposite(k) * pitch + cells.x;
    };
    return StepRow<false>(row, slot, collider);
  }

  static bool StreamingStep(const Row<Real>& row, Collider<Real>& collider) {
    const auto slot = [slots = row.slots](const Cells& cells, int k) { return slots[k] + cells.x; };
    return StepRow<true>(row, slot, collider);
  }

  static bool StreamingChunks(const Row<Real>& layer, const int32_t* chunk, int64_t count,
                              Collider<Real>& collider) {
    const auto slot = [slots = layer.slots, own = layer.own](const Cells& cells, int k) {
      return (k == 0 ? own : slots[k] + cells.chunk[kChunkSources + k - 1]) + cells.x;
    };
    const auto next = [flags = layer.flags, chunk, end = chunk + count * ChunkInts(kQ),
                       done = int64_t{0}](Cells& cells) mutable {
      if (chunk == end) return false;
      const FlagTag d;
      const int64_t x = chunk[kChunkFirst] + done, left = chunk[kChunkCells] - done;
      cells = {hn::IfThenElse(hn::FirstN(d, left), LoadFlags(flags + x), hn::Set(d, kSolid)), x,
               chunk};
      done = left > kLanes ? done + kLanes : 0;
      if (done == 0) chunk += ChunkInts(kQ);
      return true;
    };
    return Stepper<true, decltype(slot)>(layer, slot, collider).Run(next);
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
        const auto arriving = hn::LoadU(d, theirs), leaving = hn::LoadU(d, own);
        StoreWhere(OpenLinks(flags), k, leaving, theirs);
        StoreWhere(OpenLinks(flags), k, arriving, own);
      }
    }
  }
};

template <typename Real, int kQ>
RowKernels<Real> KernelsOf(Variant variant) {
  return variant == Variant::kBgk ? Vectors<Real, kQ, Variant::kBgk>::Kernels()
         : variant == Variant::kOtherFixedRates
             ? Vectors<Real, kQ, Variant::kOtherFixedRates>::Kernels()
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
