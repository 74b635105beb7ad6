// What a pass on the CPU is for either kind of lattice. Its stages follow each other through the
// layers as a wavefront, so that each finds in the cache what the one before it left.
#pragma once

#ifdef __SSE__
#include <xmmintrin.h>
#endif

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <functional>
#include <mutex>
#include <utility>

#include "base/status_macros.h"
#include "kernels/lbm/pass.h"
#include "kernels/lbm/rows.h"

// What the .cl files need, besides these macros, comes with HETD_LBM_ONE_CELL.
#define FUNCTION [[gnu::always_inline]] static
#define UNROLLED _Pragma("GCC unroll 19")
#define GLOBAL
#define INDEX int64_t
#define HETD_LBM_ONE_CELL(Real, directions)                     \
  using real = Real;                                            \
  using lanes = Real;                                           \
  HETD_LBM_CONSTANTS(HETD_LBM_MEMBER, directions)               \
  static Real Fma(Real a, Real b, Real c) { return a * b + c; } \
  static Real Fms(Real a, Real b, Real c) { return a * b - c; } \
  static Real Sqrt(Real a) { return std::sqrt(a); }

namespace hetd::lbm {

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

template <typename T>
T* Column(const scheduler::PlacedTile& tile, int64_t col) {
  return reinterpret_cast<T*>(tile.host) + col * tile.stride;
}

// Calls work.template operator()<Real, kQ>().
absl::Status WithTypeOf(const Shape& shape, const auto& work) {
  const auto in = [&]<typename Real>(Real) {
    return shape.directions == 9 ? work.template operator()<Real, 9>()
                                 : work.template operator()<Real, 19>();
  };
  return shape.type == scheduler::ElementType::kF32 ? in(float{}) : in(double{});
}

template <typename Real>
class Wavefront {
 public:
  Wavefront(const scheduler::Launch& launch, const Pass& pass)
      : team_(*launch.team),
        pass_(pass),
        fluid_(Column<const Real>(launch.tiles[1], 0)),
        parts_(PartsOf(pass, launch)),
        layers_(std::ssize(parts_) * parts_[0].layers()) {
    ChooseKernels(pass.shape.directions, VariantOfFluid(), kernels_);
  }

 protected:
  // An index is never more than a few extents out of range, so this is quicker than a division.
  static int64_t Wrapped(int64_t index, int64_t extent) {
    while (index >= extent) index -= extent;
    while (index < 0) index += extent;
    return index;
  }
  // The part that has one of the task's layers, and its index there. Both parts are of one size.
  std::pair<const Part&, int64_t> Locate(int64_t layer) const {
    layer = Wrapped(layer, layers_);
    const int64_t each = parts_[0].layers();
    return {parts_[layer < each ? 0 : 1], layer < each ? layer : layer - each};
  }

  // Calls sweep(layers) on the body and the seam of each of the task's passes.
  absl::Status TakePasses(const auto& sweep) {
    for (first_step_ = 0; first_step_ < pass_.steps() && instability_.step == 0;
         first_step_ += pass_.depth) {
      if (pass_.kind != Pass::Kind::kSeam) HETD_RETURN_IF_ERROR(sweep(Region::Body({0, layers_})));
      if (pass_.kind == Pass::Kind::kBody) continue;
      HETD_RETURN_IF_ERROR(
          sweep(Region::Seam(pass_.kind == Pass::Kind::kSeam ? layers_ / 2 : 0, layers_)));
    }
    return pass_.StatusOf(instability_);
  }

  int64_t steps_in_pass() const { return std::min(pass_.depth, pass_.steps() - first_step_); }
  int64_t last_stage() const { return Stage::CountFor(steps_in_pass()); }

  // Calls visit(the stage's number, the stage, a layer) until it returns false. Between the layers
  // it calls approach(layer) on the next one that no stage has touched.
  void Sweep(const Region& layers, const auto& approach, const auto& visit) const {
    [[maybe_unused]] const FlushSubnormals flush;
    const int64_t last = last_stage();
    const auto take = [&](int64_t number, int64_t layer) {
      return visit(number, Stage::Of(number, first_step_, steps_in_pass()), layer);
    };
    if (layers.shrinking < 0) {  // A seam has so few layers that its stages go one by one.
      for (int64_t number = 1; number <= last; ++number) {
        for (auto [layer, end] = layers.At(number); layer < end; ++layer) {
          if (!take(number, layer)) return;
        }
      }
      return;
    }
    for (int64_t front = layers.start.first; front < layers.start.end; ++front) {
      if (front + 1 < layers.start.end) approach(front + 1);
      for (int64_t number = 0; number <= last; ++number) {
        if (layers.At(number).Has(front - number) && !take(number, front - number)) return;
      }
    }
  }

  void Prepare(const Stage& stage, Collider<Real>& collider) const {
    collider.fluid = fluid_;
    collider.datum = pass_.DatumBefore(stage.step);
    collider.shift = collider.datum - pass_.DatumBefore(stage.step + 1);
  }

  // Keeps the earliest, and returns false.
  bool Fail(const Stage& stage, const Collider<Real>& collider, const Cell& cell) {
    const std::lock_guard lock(mutex_);
    if (instability_.step == 0 || stage.step + 1 < instability_.step)
      instability_ = {stage.step + 1, collider.density, collider.speed2, cell};
    return false;
  }

  // The rules of a part's `links`, whose cells place_of(link) finds.
  template <typename Pointwise>
  void StartReflections(const Part& part, Range links, int64_t step, const auto& place_of) const {
    const Real inflow_factor = pass_.inflow_factors[step];
    const Real datum = pass_.DatumBefore(step), offset = pass_.OffsetBefore(step);
    for (int64_t i = links.first; i < links.end;) {
      const auto* link = Column<const int32_t>(*part.links, i);
      const auto place = place_of(link);
      i += Pointwise::StartReflection(&place, link, Column<Real>(*part.values, i), links.end - i,
                                      inflow_factor, datum, offset, fluid_);
    }
  }
  template <typename Pointwise>
  void FinishReflections(const Part& part, Range links, int64_t step, const auto& place_of) const {
    const Real datum = pass_.DatumBefore(step), offset = pass_.OffsetBefore(step);
    for (int64_t i = links.first; i < links.end;) {
      const auto* link = Column<const int32_t>(*part.links, i);
      const auto place = place_of(link);
      i += Pointwise::FinishReflection(&place, link, Column<Real>(*part.values, i), links.end - i,
                                       datum, offset, fluid_);
    }
  }

  // The first of a part's links that is not before this row of one of its layers.
  static int64_t FirstLinkFrom(const Part& part, int64_t layer, int64_t row) {
    if (part.links == nullptr) return 0;
    const Link* const links = Column<const Link>(*part.links, 0);
    const auto key = [](const Link& link) {
      return std::pair<int64_t, int64_t>(link.layer, link.row);
    };
    return std::ranges::lower_bound(links, links + part.links->cols,
                                    std::pair(part.first_layer() + layer, row), {}, key) -
           links;
  }

  // NOLINTBEGIN(misc-non-private-member-variables-in-classes): they never change.
  scheduler::Team& team_;
  const Pass& pass_;
  const Real* const fluid_;
  const Parts parts_;
  const int64_t layers_;
  RowKernels<Real> kernels_{};
  // NOLINTEND(misc-non-private-member-variables-in-classes)

 private:
  Variant VariantOfFluid() const {
    const bool is_forced =
        std::ranges::any_of(fluid_ + kForce, fluid_ + kForce + 3, std::identity());
    if (!pass_.has_local_rates)
      return is_forced || fluid_[kMagic] > 0 ? Variant::kOtherFixedRates : Variant::kBgk;
    return is_forced || fluid_[kCurveScale] > 0 ? Variant::kOtherLocalRates : Variant::kCumulant;
  }

  int64_t first_step_ = 0;  // Of the pass in progress.
  std::mutex mutex_;
  Instability instability_;
};

}  // namespace hetd::lbm
