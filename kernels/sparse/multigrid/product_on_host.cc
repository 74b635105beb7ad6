// A cycle's product on the CPU. The lanes of a vector are the nodes of a slice.
#include <algorithm>
#include <utility>

#include "kernels/sparse/multigrid/product.h"
#include "kernels/sparse/multigrid/wavefront.h"

#define HWY_DISABLED_TARGETS (HWY_SSSE3 | HWY_SVE | HWY_SVE2 | HWY_SVE_256 | HWY_SVE2_128 | HWY_RVV)
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/sparse/multigrid/product_on_host.cc"
#include "hwy/foreach_target.h"
#include "kernels/backends/cpu/gather.h"
#include "kernels/backends/cpu/lanes.h"

HWY_BEFORE_NAMESPACE();
namespace hetd::sparse::multigrid::HWY_NAMESPACE {  // NOLINT(readability-identifier-naming)
namespace {

namespace hn = hwy::HWY_NAMESPACE;

template <typename Real>
class Multiplier {
 public:
  explicit Multiplier(const PlacedProduct& product) : product_(product) {}

  void Run(int64_t first, int64_t end) const {
    const int height = product_.height, width = product_.width;
    if (height == 1 && width == 1) {
      RunAs(Fixed<1>(), Fixed<1>(), first, end);
    } else if (height == 2) {
      RunAs(Fixed<2>(), width, first, end);
    } else if (height == 3) {
      RunAs(Fixed<3>(), width, first, end);
    } else if (height == 6) {
      RunAs(Fixed<6>(), width, first, end);
    } else {
      RunAs(height, width, first, end);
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
  static T* Data(const scheduler::PlacedTile* tile) {
    return reinterpret_cast<T*>(tile->host);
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
          const Vector x =
              cpu::HWY_NAMESPACE::Gather<kLanes>(from + c, offsets + i * kLanes, width);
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
    Out* __restrict const out = Data<Out>(product_.out) + first;
    // A missing vector gets a factor of 0. A masked load from null would trap to microcode.
    const Real* const u = product_.u != nullptr ? Data<Real>(product_.u) + first : sums;
    const Real* const v = product_.v != nullptr ? Data<Real>(product_.v) + first : sums;
    const auto alpha = static_cast<Real>(product_.alpha);
    const auto beta = static_cast<Real>(product_.u != nullptr ? product_.beta : 0);
    const auto gamma = static_cast<Real>(product_.v != nullptr ? product_.gamma : 0);
    const auto scale = static_cast<Out>(product_.scale);
    for (int64_t i = 0; i < count; ++i)
      out[i] = scale * static_cast<Out>(alpha * sums[i] + beta * u[i] + gamma * v[i]);
  }

  template <typename Height, typename Width>
  void RunAs(Height height, Width width, int64_t first, int64_t end) const {
    const PackedSlice* const slices = Data<PackedSlice>(product_.slices);
    const int32_t* const offsets = Data<int32_t>(product_.offsets);
    const Real *const values = Data<Real>(product_.values), *const in = Data<Real>(product_.in);
    const scheduler::PlacedTile& out = *product_.out;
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

  const PlacedProduct& product_;
};

void MultiplySlices(const PlacedProduct& product, int64_t first, int64_t end) {
  if (product.values->type == scheduler::ElementType::kF32) {
    Multiplier<float>(product).Run(first, end);
  } else {
    Multiplier<double>(product).Run(first, end);
  }
}

}  // namespace
}  // namespace hetd::sparse::multigrid::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace hetd::sparse::multigrid {

HWY_EXPORT(MultiplySlices);

absl::Status MultiplyOnHost(const PlacedChain& chain, scheduler::Team& team) {
  constexpr int64_t kChunkEntries = 1 << 14, kMaxChunks = 1024;
  const auto multiply = HWY_DYNAMIC_DISPATCH(MultiplySlices);
  const int64_t slices = chain.front().slices->cols;
  const auto chunks_of = [&](const PlacedProduct& product) {
    return std::clamp<int64_t>(product.values->rows * product.values->cols / kChunkEntries, 1,
                               slices);
  };
  Wavefront front = {.stages = static_cast<int>(chain.size()),
                     .items = slices,
                     .reach = 0,
                     .grain = slices / chunks_of(chain.back())};
  for (size_t k = 1; k < chain.size(); ++k) front.reach = std::max(front.reach, chain[k].reach);
  if (front.Suits(team)) {
    return front.Run(
        team, [&](int stage, int64_t first, int64_t end) { multiply(chain[stage], first, end); });
  }
  for (const PlacedProduct& product : chain) {
    const int64_t chunks = std::min(chunks_of(product), kMaxChunks);
    if (chunks == 1) {
      multiply(product, 0, slices);
      continue;
    }
    HETD_RETURN_IF_ERROR(team.Share(chunks, [&](int64_t first, int64_t end) {
      multiply(product, first * slices / chunks, end * slices / chunks);
    }));
  }
  return absl::OkStatus();
}

}  // namespace hetd::sparse::multigrid
#endif
