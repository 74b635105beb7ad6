// The tasks on the CPU, in vectors as wide as the processor has. The leased workers share the
// parts.
#include <array>
#include <utility>

#include "base/rounding.h"
#include "kernels/sparse/tasks.h"

#define HWY_DISABLED_TARGETS (HWY_SSSE3 | HWY_SVE | HWY_SVE2 | HWY_SVE_256 | HWY_SVE2_128 | HWY_RVV)
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/sparse/on_host.cc"
#include "hwy/foreach_target.h"
#include "kernels/backends/cpu/gather.h"
#include "kernels/backends/cpu/lanes.h"

HWY_BEFORE_NAMESPACE();
namespace hetd::sparse::HWY_NAMESPACE {  // NOLINT(readability-identifier-naming)
namespace {

namespace hn = hwy::HWY_NAMESPACE;
using scheduler::Launch;

// Null if the role is left out.
template <typename T>
T* Data(const Launch& launch, int role) {
  const scheduler::PlacedTile* const tile = role >= 0 ? TileInRole(launch, role) : nullptr;
  return tile != nullptr ? reinterpret_cast<T*>(tile->host) : nullptr;
}

// Has the team call `work` on each part of the task's rows. `elements` are all that the task reads.
absl::Status ShareParts(const Launch& launch, int64_t elements,
                        absl::FunctionRef<void(int64_t)> work) {
  const int64_t rows = launch.tiles.front().rows;
  const int64_t parts = PartsOf(rows), chunks = ChunksOf(rows, elements);
  const auto body = [&](int64_t first, int64_t end) {
    for (int64_t part = first * parts / chunks; part < end * parts / chunks; ++part) work(part);
  };
  if (chunks > 1) return launch.team->Share(chunks, body);
  body(0, 1);
  return absl::OkStatus();
}

template <typename Real>
struct Tasks {
  HETD_LANES_PRELUDE(Real)  // NOLINT(readability-identifier-naming)
#include "kernels/sparse/pointwise.cl"

  using Tag = typename lanes::Tag;
  static constexpr int kLanes = lanes::kCount;
  // The hardware's own prefetcher stops at each page, and gathers leave few loads in flight.
  static constexpr int64_t kStepsAhead = 32;
  // A pass makes each of its operations on this many rows before the next. What one writes is then
  // still in the first cache for the others, and choosing the operation costs little.
  static constexpr int64_t kStripRows = 128;

  // A part is whole slices.
  static int64_t FirstRow(int64_t part, int64_t rows) {
    return std::min(CeilDiv(rows, kSlice) * part / PartsOf(rows) * kSlice, rows);
  }

  // Lanes past `count` hold zeros.
  FUNCTION lanes Load(const Real* from, int64_t count) {
    if (HWY_LIKELY(count >= kLanes)) return hn::LoadU(Tag(), from);
    Real padded[kLanes] = {};
    for (int64_t i = 0; i < count; ++i) padded[i] = from[i];
    return hn::LoadU(Tag(), padded);
  }
  FUNCTION void Store(lanes value, Real* to, int64_t count) {
    Real padded[kLanes];
    hn::StoreU(value.v, Tag(), count >= kLanes ? to : padded);
    for (int64_t i = 0; i < count && count < kLanes; ++i) to[i] = padded[i];
  }
  FUNCTION void StoreSums(const lanes* sums, Real* to) {
    for (int k = 0; k < kSums; ++k) to[k] = hn::GetLane(hn::SumOfLanes(Tag(), sums[k].v));
  }

  template <int kThis, typename Offset>
  FUNCTION void Multiply(int steps, const Real* values, const Offset* offsets, const Real* from,
                         lanes* products, lanes* lost) {
    constexpr int64_t kLine = 64 / sizeof(Real);
    for (; steps > 0; --steps, values += kSlice, offsets += kSlice) {
      UNROLLED
      for (int64_t line = 0; line < kSlice; line += kLine) {
        __builtin_prefetch(values + kStepsAhead * kSlice + line);
      }
      __builtin_prefetch(offsets + kStepsAhead * kSlice);
      UNROLLED
      for (int i = 0; i < kSlice / kLanes; ++i) {
        const lanes value = hn::LoadU(Tag(), values + i * kLanes);
        const lanes x = cpu::HWY_NAMESPACE::Gather<kLanes>(from, offsets + i * kLanes);
        if constexpr (kThis != kPlain) {
          AddTerm(kThis, value, x, products + i, lost + i);
        } else {
          products[i] = Fma(value, x, products[i]);
        }
      }
    }
  }

  template <int kThis>
  static void ProductPart(const Launch& launch, int64_t part) {
    const int64_t rows = launch.tiles[kOut].rows, end = FirstRow(part + 1, rows);
    const auto base = [&](ProductScalar at) { return launch.scalars[at].integer(); };
    const int64_t first_step = base(kStepBase), first_unit = base(kUnitBase),
                  first_column = base(kColumnBase);
    const Slice* const slices = Data<Slice>(launch, kSlices);
    const int32_t* const all_offsets = Data<int32_t>(launch, kOffsets);
    const Real *const all_values = Data<Real>(launch, kValues), *const in = Data<Real>(launch, kIn);
    const Real* const against = Data<Real>(launch, kAgainst);
    const Real* const scales = Data<Real>(launch, kScales);
    Real *const out = Data<Real>(launch, kOut), *const totals = Data<Real>(launch, kProductSums);
    lanes sums[kSums] = {Real{0}, Real{0}, Real{0}};
    for (int64_t row = FirstRow(part, rows); row < end; row += kSlice) {
      const Slice slice = slices[row / kSlice];
      const Real* values = all_values + (slice.first_step - first_step) * kSlice;
      const int32_t* offsets = all_offsets + (slice.first_unit - first_unit) * Slice::kUnitWords;
      const Real* from = in + (slice.min_column - first_column);
      lanes products[kSlice / kLanes], lost[kSlice / kLanes];
      UNROLLED
      for (int i = 0; i < kSlice / kLanes; ++i) {
        const int64_t at = row + i * kLanes;
        products[i] = lost[i] = Real{0};
        if (kThis == kRemainder && at < rows) products[i] = Load(against + at, rows - at);
      }
      if (slice.is_narrow()) {
        Multiply<kThis>(slice.steps, values, reinterpret_cast<const uint16_t*>(offsets), from,
                        products, lost);
      } else {
        Multiply<kThis>(slice.steps, values, offsets, from, products, lost);
      }
      UNROLLED
      for (int i = 0; i < kSlice / kLanes; ++i) {
        const int64_t at = row + i * kLanes;
        if (at >= rows) break;
        if constexpr (kThis == kRemainder) products[i] = products[i] + lost[i];
        if (scales != nullptr) products[i] = products[i] * Load(scales + at, rows - at);
        Store(products[i], out + at, rows - at);
        if (kThis != kPlain) continue;
        if (against != nullptr) sums[0] = Fma(products[i], Load(against + at, rows - at), sums[0]);
        sums[1] = Fma(products[i], products[i], sums[1]);
      }
    }
    if (totals != nullptr) StoreSums(sums, totals + kSums * part);
  }

  static absl::Status RunProduct(const Launch& launch) {
    const Real* const flags = Data<Real>(launch, kFlags);
    if (flags != nullptr && flags[launch.scalars[kSkipAt].integer()] != 0) return absl::OkStatus();
    const auto work = std::array{&ProductPart<kPlain>, &ProductPart<kRemainder>,
                                 &ProductPart<kMagnitudes>}[launch.scalars[kKind].integer()];
    return ShareParts(launch, launch.tiles[kValues].cols * kSlice,
                      [&](int64_t part) { work(launch, part); });
  }

  // A pass, with its tiles and factors looked up.
  struct Input {
    HWY_INLINE lanes At(int64_t row, int64_t count) const {
      if (values == nullptr) return Real{0};
      const lanes value = Load(values + row, count);
      return scales != nullptr ? Load(scales + row, count) * value : value;
    }

    const Real* values;
    const Real* scales;
  };
  struct Update {
    Real* out;
    Real factor;
    Input x, y;
  };
  struct BoundPass {
    std::array<Update, Pass::kMaxUpdates> updates;
    std::array<std::array<Input, 2>, kSums> dots;
    int update_count, dot_count;
    Real* totals;
  };

  // `count` is kLanes, or else the rows end before one vector does.
  FUNCTION void PassStrip(const BoundPass& pass, int64_t first, int64_t end, int64_t count,
                          lanes* sums) {
    for (int k = 0; k < pass.update_count; ++k) {
      const auto [out, factor, x, y] = pass.updates[k];
      for (int64_t row = first; row < end; row += kLanes)
        Store(Fma(factor, x.At(row, count), y.At(row, count)), out + row, count);
    }
    if (pass.dot_count == 0) return;
    // They go together, so that one's additions need not wait for each other.
    const auto dots = pass.dots;
    for (int64_t row = first; row < end; row += kLanes) {
      UNROLLED
      for (int k = 0; k < kSums; ++k) {
        if (k >= pass.dot_count) break;
        sums[k] = Fma(dots[k][0].At(row, count), dots[k][1].At(row, count), sums[k]);
      }
    }
  }

  static void PassPart(const BoundPass& pass, int64_t rows, int64_t part) {
    const int64_t end = FirstRow(part + 1, rows), whole = end - end % kLanes;
    lanes sums[kSums] = {Real{0}, Real{0}, Real{0}};
    for (int64_t row = FirstRow(part, rows); row < whole; row += kStripRows)
      PassStrip(pass, row, std::min(row + kStripRows, whole), kLanes, sums);
    if (whole < end) PassStrip(pass, whole, end, end - whole, sums);
    if (pass.totals != nullptr) StoreSums(sums, pass.totals + kSums * part);
  }

  static absl::Status RunPass(const Launch& launch) {
    const Pass pass = Pass::Of(launch);
    const Real* const numbers = Data<Real>(launch, Pass::kNumbers);
    if (numbers != nullptr && numbers[pass.skip_at] != 0) return absl::OkStatus();
    const auto bind = [&](Pass::Input input) {
      return Input{Data<Real>(launch, input.role),
                   input.is_scaled ? Data<Real>(launch, Pass::kDiagonal) : nullptr};
    };
    BoundPass bound{.update_count = pass.update_count,
                    .dot_count = pass.dot_count,
                    .totals = Data<Real>(launch, Pass::kPartialSums)};
    for (int k = 0; k < pass.update_count; ++k) {
      const Pass::Update& update = pass.updates[k];
      const bool is_steered = numbers != nullptr && update.factor_at >= 0;
      bound.updates[k] = {Data<Real>(launch, update.out),
                          is_steered ? numbers[update.factor_at] : static_cast<Real>(update.factor),
                          bind(update.x), bind(update.y)};
    }
    for (int k = 0; k < pass.dot_count; ++k)
      bound.dots[k] = {bind(pass.dots[k].x), bind(pass.dots[k].y)};
    const int64_t rows = launch.tiles.front().rows;
    const int64_t vectors =
        std::ssize(launch.tiles) - (bound.totals != nullptr ? 1 : 0) - (numbers != nullptr ? 1 : 0);
    return ShareParts(launch, rows * vectors, [&](int64_t part) { PassPart(bound, rows, part); });
  }

  template <int kThis>
  static void PointwisePart(const Launch& launch, int64_t part) {
    constexpr VectorUse kUse = kPointwiseUses[kThis];
    const lanes a = static_cast<Real>(launch.scalars[kFirstNumber].real());
    const lanes b = static_cast<Real>(launch.scalars[kSecondNumber].real());
    Real* vectors[kPointwiseVectors];
    for (int k = 0; k < kPointwiseVectors; ++k) vectors[k] = Data<Real>(launch, k);
    const int64_t rows = launch.tiles.front().rows, end = FirstRow(part + 1, rows);
    lanes sums[kSums] = {Real{0}, Real{0}, Real{0}};
    for (int64_t row = FirstRow(part, rows); row < end; row += kLanes) {
      lanes v[kPointwiseVectors];
      UNROLLED
      for (int k = 0; k < kPointwiseVectors; ++k) {
        const bool is_read = (kUse.reads >> k & 1) != 0 && vectors[k] != nullptr;
        v[k] = is_read ? Load(vectors[k] + row, end - row) : Real{1};
      }
      ApplyPointwise(kThis, a, b, v, sums);
      UNROLLED
      for (int k = 0; k < kPointwiseVectors; ++k) {
        if ((kUse.writes >> k & 1) != 0) Store(v[k], vectors[k] + row, end - row);
      }
    }
    StoreSums(sums, Data<Real>(launch, kPointwiseSums) + kSums * part);
  }

  static absl::Status RunPointwise(const Launch& launch) {
#define HETD_PART(name, ...) &PointwisePart<name>,
    const auto work = std::array{HETD_POINTWISE(HETD_PART)}[launch.scalars[kWhich].integer()];
#undef HETD_PART
    return ShareParts(launch, launch.tiles.front().rows * (std::ssize(launch.tiles) - 1),
                      [&](int64_t part) { work(launch, part); });
  }
};

bool IsF32(const Launch& launch) {
  return launch.tiles.front().type == scheduler::ElementType::kF32;
}

absl::Status RunProduct(const Launch& launch) {
  return IsF32(launch) ? Tasks<float>::RunProduct(launch) : Tasks<double>::RunProduct(launch);
}

absl::Status RunPass(const Launch& launch) {
  return IsF32(launch) ? Tasks<float>::RunPass(launch) : Tasks<double>::RunPass(launch);
}

absl::Status RunPointwise(const Launch& launch) {
  return IsF32(launch) ? Tasks<float>::RunPointwise(launch) : Tasks<double>::RunPointwise(launch);
}

}  // namespace
}  // namespace hetd::sparse::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace hetd::sparse {

HWY_EXPORT(RunProduct);
HWY_EXPORT(RunPass);
HWY_EXPORT(RunPointwise);

absl::Status ProductOnHost(const scheduler::Launch& launch) {
  return HWY_DYNAMIC_DISPATCH(RunProduct)(launch);
}

absl::Status PassOnHost(const scheduler::Launch& launch) {
  return HWY_DYNAMIC_DISPATCH(RunPass)(launch);
}

absl::Status PointwiseOnHost(const scheduler::Launch& launch) {
  return HWY_DYNAMIC_DISPATCH(RunPointwise)(launch);
}

}  // namespace hetd::sparse
#endif
