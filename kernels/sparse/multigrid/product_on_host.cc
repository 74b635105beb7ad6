// A cycle's product on the CPU. The lanes of a vector are the nodes of a slice.
#include <algorithm>
#include <utility>

#include "kernels/sparse/multigrid/product.h"

#define HWY_DISABLED_TARGETS (HWY_SSSE3 | HWY_SVE | HWY_SVE2 | HWY_SVE_256 | HWY_SVE2_128 | HWY_RVV)
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/sparse/multigrid/product_on_host.cc"
#include "hwy/foreach_target.h"
#include "kernels/backends/cpu/lanes.h"

HWY_BEFORE_NAMESPACE();
namespace hetd::sparse::multigrid::HWY_NAMESPACE {  // NOLINT(readability-identifier-naming)
namespace {

namespace hn = hwy::HWY_NAMESPACE;
using Tiles = absl::Span<const scheduler::PlacedTile>;
using Scalars = absl::Span<const scheduler::Scalar>;

template <typename Real>
class Multiplier {
 public:
  Multiplier(Tiles tiles, Scalars scalars)
      : height_(static_cast<int>(scalars[Product::kHeightAt].integer())),
        width_(static_cast<int>(scalars[Product::kWidthAt].integer())),
        alpha_(static_cast<Real>(scalars[Product::kAlphaAt].real())),
        beta_(static_cast<Real>(scalars[Product::kBetaAt].real())),
        gamma_(static_cast<Real>(scalars[Product::kGammaAt].real())),
        scale_(scalars[Product::kScaleAt].real()),
        tiles_(tiles) {}

  void Run(int64_t first, int64_t end) const {
    if (height_ == 1 && width_ == 1) {
      RunAs(Fixed<1>(), Fixed<1>(), first, end);
    } else if (height_ == 2) {
      RunAs(Fixed<2>(), width_, first, end);
    } else if (height_ == 3) {
      RunAs(Fixed<3>(), width_, first, end);
    } else if (height_ == 6) {
      RunAs(Fixed<6>(), width_, first, end);
    } else {
      RunAs(height_, width_, first, end);
    }
  }

 private:
  using Tag = hn::ScalableTag<Real>;
  using Vector = hn::Vec<Tag>;
  static constexpr int kLanes = hn::MaxLanes(Tag()), kVectors = kSlice / kLanes;
  static constexpr int64_t kAhead = 2048 / sizeof(Real), kLine = 64 / sizeof(Real);
  // The sums of so many slices are finished together, in plain loops.
  static constexpr int64_t kBatch = 4;

  template <typename T>
  T* Data(size_t at) const {
    return at < tiles_.size() ? reinterpret_cast<T*>(tiles_[at].host) : nullptr;
  }

  // A load for each lane is faster than the gather instruction. More than four at a time would
  // spill their offsets.
  template <int kCount, typename Offset>
  FUNCTION auto Gather(const Real* from, const Offset* offsets, size_t stride) {
    const hn::CappedTag<Real, kCount> tag;
    if constexpr (kCount <= 4) {
      return [&]<size_t... kLane>(std::index_sequence<kLane...>) HWY_ATTR {
        using Elements [[gnu::vector_size(kCount * sizeof(Real))]] = Real;
        const Elements elements = {from[offsets[kLane] * stride]...};
        return hn::LoadU(tag, reinterpret_cast<const Real*>(&elements));
      }(std::make_index_sequence<kCount>());
    } else {
#if HWY_TARGET != HWY_SCALAR
      const auto low = Gather<kCount / 2>(from, offsets, stride);
      return hn::Combine(tag, Gather<kCount / 2>(from, offsets + kCount / 2, stride), low);
#endif
    }
  }

  FUNCTION void MultiplyDiagonals(int steps, const Real* values, const int32_t* firsts,
                                  const Real* from, Real* out) {
    Vector sums[kVectors];
    for (Vector& sum : sums) sum = hn::Zero(Tag());
    for (int step = 0; step < steps; ++step, values += kSlice) {
      for (int64_t at = 0; at < kSlice; at += kLine) __builtin_prefetch(values + kAhead + at);
      for (int i = 0; i < kVectors; ++i) {
        const Vector x = hn::LoadU(Tag(), from + firsts[step] + i * kLanes);
        sums[i] = hn::MulAdd(hn::LoadU(Tag(), values + i * kLanes), x, sums[i]);
      }
    }
    for (int i = 0; i < kVectors; ++i) hn::StoreU(sums[i], Tag(), out + i * kLanes);
  }

  // `out` receives the rows in their order.
  template <typename Height, typename Width, typename Offset>
  FUNCTION void MultiplySlice(Height height, Width width, int steps, const Real* values,
                              const Offset* offsets, const Real* from, Real* out) {
    Vector sums[kMaxBlockSize * kVectors];
    for (int k = 0; k < height * kVectors; ++k) sums[k] = hn::Zero(Tag());
    for (; steps > 0; --steps, offsets += kSlice) {
      __builtin_prefetch(offsets + kAhead);
      for (int c = 0; c < width; ++c, values += height * kSlice) {
        for (int64_t at = 0; at < height * kSlice; at += kLine)
          __builtin_prefetch(values + kAhead + at);
        for (int i = 0; i < kVectors; ++i) {
          const Vector x = Gather<kLanes>(from + c, offsets + i * kLanes, width);
          for (int r = 0; r < height; ++r) {
            Vector& sum = sums[r * kVectors + i];
            sum = hn::MulAdd(hn::LoadU(Tag(), values + r * kSlice + i * kLanes), x, sum);
          }
        }
      }
    }
    Real planes[kMaxBlockSize * kSlice];
    Real* const to = kAreAllOne<Height> ? out : planes;
    for (int k = 0; k < height * kVectors; ++k) hn::StoreU(sums[k], Tag(), to + k * kLanes);
    for (int lane = 0; lane < kSlice && !kAreAllOne<Height>; ++lane) {
      for (int r = 0; r < height; ++r) out[lane * height + r] = planes[r * kSlice + lane];
    }
  }

  template <typename Out>
  HWY_NOINLINE void Finish(const Real* sums, int64_t first, int64_t count) const {
    Out* __restrict const out = Data<Out>(Product::kOutAt) + first;
    // A missing vector gets a factor of 0. A masked load from null would trap to microcode.
    const Real *const given_u = Data<Real>(Product::kUAt), *const given_v =
                                                               Data<Real>(Product::kVAt);
    const Real *const u = given_u != nullptr ? given_u + first : sums, *const v =
                                                                           given_v != nullptr
                                                                               ? given_v + first
                                                                               : sums;
    const Real alpha = alpha_, beta = given_u != nullptr ? beta_ : 0,
               gamma = given_v != nullptr ? gamma_ : 0;
    const auto scale = static_cast<Out>(scale_);
    for (int64_t i = 0; i < count; ++i)
      out[i] = scale * static_cast<Out>(alpha * sums[i] + beta * u[i] + gamma * v[i]);
  }

  template <typename Height, typename Width>
  void RunAs(Height height, Width width, int64_t first, int64_t end) const {
    const PackedSlice* const slices = Data<PackedSlice>(Product::kSlicesAt);
    const int32_t* const offsets = Data<int32_t>(Product::kOffsetsAt);
    const Real *const values = Data<Real>(Product::kValuesAt), *const in =
                                                                   Data<Real>(Product::kInAt);
    const scheduler::PlacedTile& out = tiles_[Product::kOutAt];
    const int64_t rows = int64_t{kSlice} * height;
    Real sums[kBatch * kSlice * kMaxBlockSize];
    for (; first < end; first += kBatch) {
      const int64_t count = std::min(kBatch, end - first);
      for (int64_t k = 0; k < count; ++k) {
        const PackedSlice slice = slices[first + k];
        const Real* const own = values + slice.first_step * rows * width;
        const int32_t* const unit = offsets + int64_t{slice.first_unit} * Slice::kUnitWords;
        const Real* const from = in + int64_t{slice.min_column} * width;
        if (slice.layout == PackedSlice::kDiagonals) {
          MultiplyDiagonals(slice.steps, own, unit, from, sums + k * rows);
        } else if (slice.layout == PackedSlice::kNarrow) {
          MultiplySlice(height, width, slice.steps, own, reinterpret_cast<const uint16_t*>(unit),
                        from, sums + k * rows);
        } else {
          MultiplySlice(height, width, slice.steps, own, reinterpret_cast<const uint32_t*>(unit),
                        from, sums + k * rows);
        }
      }
      const int64_t done = std::min(count * rows, out.rows - first * rows);
      if (out.type == scheduler::ElementType::kF32) {
        Finish<float>(sums, first * rows, done);
      } else {
        Finish<double>(sums, first * rows, done);
      }
    }
  }

  const int height_, width_;
  const Real alpha_, beta_, gamma_;
  const double scale_;
  const Tiles tiles_;
};

void MultiplySlices(Tiles tiles, Scalars scalars, int64_t first, int64_t end) {
  if (tiles[Product::kValuesAt].type == scheduler::ElementType::kF32) {
    Multiplier<float>(tiles, scalars).Run(first, end);
  } else {
    Multiplier<double>(tiles, scalars).Run(first, end);
  }
}

}  // namespace
}  // namespace hetd::sparse::multigrid::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace hetd::sparse::multigrid {

HWY_EXPORT(MultiplySlices);

absl::Status MultiplyOnHost(absl::Span<const scheduler::PlacedTile> tiles,
                            absl::Span<const scheduler::Scalar> scalars, scheduler::Team& team) {
  constexpr int64_t kChunkEntries = 1 << 14, kMaxChunks = 1024;
  const scheduler::PlacedTile& values = tiles[Product::kValuesAt];
  const int64_t slices = tiles[Product::kSlicesAt].cols;
  const int64_t chunks = std::min({values.rows * values.cols / kChunkEntries, slices, kMaxChunks});
  const auto multiply = HWY_DYNAMIC_DISPATCH(MultiplySlices);
  if (chunks <= 1) {
    multiply(tiles, scalars, 0, slices);
    return absl::OkStatus();
  }
  return team.Share(chunks, [&](int64_t first, int64_t end) {
    multiply(tiles, scalars, first * slices / chunks, end * slices / chunks);
  });
}

}  // namespace hetd::sparse::multigrid
#endif
