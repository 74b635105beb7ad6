// The tasks on the CPU, in vectors as wide as the processor has. The leased workers share the
// parts.
#include <array>
#include <utility>

#include "kernels/sparse/tasks.h"

#define HWY_DISABLED_TARGETS (HWY_SSSE3 | HWY_SVE | HWY_SVE2 | HWY_SVE_256 | HWY_SVE2_128 | HWY_RVV)
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/sparse/on_host.cc"
#include "hwy/foreach_target.h"
#include "kernels/backends/cpu/lanes.h"

HWY_BEFORE_NAMESPACE();
namespace hetd::sparse::HWY_NAMESPACE {  // NOLINT(readability-identifier-naming)
namespace {

namespace hn = hwy::HWY_NAMESPACE;
using scheduler::Launch;

template <typename T>
T* Data(const Launch& launch, int tile) {
  return reinterpret_cast<T*>(launch.tiles[tile].host);
}

template <typename Real>
struct Parts {
  HETD_LANES_PRELUDE(Real)  // NOLINT(readability-identifier-naming)
#include "kernels/sparse/updates.cl"

  using Tag = typename lanes::Tag;
  static constexpr int kLanes = lanes::kCount;
  // The hardware's own prefetcher stops at each page, and gathers leave few loads in flight.
  static constexpr int64_t kStepsAhead = 32;

  // A part is whole slices.
  static int64_t FirstRow(int64_t part, int64_t rows) {
    return std::min((rows + kSlice - 1) / kSlice * part / PartsOf(rows) * kSlice, rows);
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

  template <typename Offset>
  FUNCTION lanes Gather(const Real* from, const Offset* offsets) {
    const hn::Rebind<int32_t, Tag> words;
    const auto loaded = hn::LoadU(hn::Rebind<Offset, Tag>(), offsets);
    hn::Vec<decltype(words)> places;
    if constexpr (sizeof(Offset) == sizeof(int32_t)) {
      places = loaded;
    } else {
      places = hn::PromoteTo(words, loaded);
    }
    if constexpr (sizeof(Real) == sizeof(int32_t)) {
      return hn::GatherIndex(Tag(), from, places);
    } else {
      return hn::GatherIndex(Tag(), from, hn::PromoteTo(hn::RebindToSigned<Tag>(), places));
    }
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
        const lanes x = Gather(from, offsets + i * kLanes);
        if constexpr (kThis >= kRemainder) {
          AddTerm(kThis, value, x, products + i, lost + i);
        } else {
          products[i] = Fma(value, x, products[i]);
        }
      }
    }
  }

  template <int kThis>
  static void Product(const Launch& launch, int64_t part) {
    const int64_t rows = launch.tiles[kOut].rows, end = FirstRow(part + 1, rows);
    const Real* const against =
        launch.tiles.size() > kAgainst ? Data<Real>(launch, kAgainst) : nullptr;
    const auto before = [&](ProductScalar at) { return launch.scalars[at].integer(); };
    const scheduler::PlacedTile* const numbers = NumbersOfProduct(launch);
    if (numbers != nullptr && reinterpret_cast<Real*>(numbers->host)[kEnded] != 0) return;
    lanes sums[kSums] = {Real{0}, Real{0}, Real{0}};
    for (int64_t row = FirstRow(part, rows); row < end; row += kSlice) {
      const Slice slice = Data<Slice>(launch, kSlices)[row / kSlice];
      const Real* values =
          Data<Real>(launch, kValues) + (slice.first_step - before(kStepBase)) * kSlice;
      const int32_t* offsets = Data<int32_t>(launch, kOffsets) +
                               (slice.first_unit - before(kUnitBase)) * Slice::kUnitWords;
      const Real* from = Data<Real>(launch, kIn) + (slice.least - before(kColumnBase));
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
        if constexpr (kThis == kScaled) {
          products[i] = products[i] * Load(Data<Real>(launch, kScales) + at, rows - at);
        }
        Store(products[i], Data<Real>(launch, kOut) + at, rows - at);
        if (kThis >= kRemainder) continue;
        if (against != nullptr) sums[0] = Fma(products[i], Load(against + at, rows - at), sums[0]);
        sums[1] = Fma(products[i], products[i], sums[1]);
      }
    }
    StoreSums(sums, Data<Real>(launch, kProductSums) + kSums * part);
  }

  template <int kThis>
  static void Apply(const Launch& launch, int64_t part) {
    constexpr Use kUse = kUses[kThis];
    const int64_t present = launch.scalars[kPresent].integer();
    const scheduler::PlacedTile* const tile_of_numbers = NumbersOf(launch);
    const Real* const numbers =
        tile_of_numbers != nullptr ? reinterpret_cast<Real*>(tile_of_numbers->host) : nullptr;
    if (numbers != nullptr && numbers[kSkips] != 0) return;
    const auto number = [&](Number in_tile, UpdateScalar given) {
      return numbers != nullptr ? numbers[in_tile]
                                : static_cast<Real>(launch.scalars[given].real());
    };
    const lanes a = number(kNumberA, kFirst), b = number(kNumberB, kSecond);
    Real* vectors[kVectors] = {};
    for (int k = 0, tile = 0; k < kVectors; ++k) {
      if ((present >> k & 1) != 0) vectors[k] = Data<Real>(launch, ++tile);
    }
    const int64_t rows = launch.tiles[1].rows, end = FirstRow(part + 1, rows);
    lanes sums[kSums] = {Real{0}, Real{0}, Real{0}};
    for (int64_t row = FirstRow(part, rows); row < end; row += kLanes) {
      lanes v[kVectors];
      UNROLLED
      for (int k = 0; k < kVectors; ++k) {
        const bool is_read =
            (kUse.reads >> k & 1) != 0 && ((k != kD && k != kW) || vectors[k] != nullptr);
        v[k] = is_read ? Load(vectors[k] + row, end - row) : Real{1};
      }
      UpdateElement(kThis, a, b, v, sums);
      UNROLLED
      for (int k = 0; k < kVectors; ++k) {
        if ((kUse.writes >> k & 1) != 0) Store(v[k], vectors[k] + row, end - row);
      }
    }
    StoreSums(sums, Data<Real>(launch, 0) + kSums * part);
  }

  template <size_t... kAll>
  static auto Select(int which, std::index_sequence<kAll...>) {
    return std::array{&Apply<kAll>..., &Product<kPlain>, &Product<kScaled>, &Product<kRemainder>,
                      &Product<kMagnitudes>}[which];
  }
};

// `which` is an update, or kUpdates plus a kind of product.
absl::Status Share(const Launch& launch, int which, int64_t rows) {
  constexpr std::make_index_sequence<kUpdates> kAll;
  const auto work = launch.tiles[0].type == scheduler::ElementType::kF32
                        ? Parts<float>::Select(which, kAll)
                        : Parts<double>::Select(which, kAll);
  const int64_t parts = PartsOf(rows);
  const int64_t chunks = ChunksOf(rows, which >= kUpdates ? launch.tiles[kValues].cols * kSlice
                                                          : rows * (std::ssize(launch.tiles) - 1));
  const auto body = [&](int64_t first, int64_t end) {
    for (int64_t part = first * parts / chunks; part < end * parts / chunks; ++part) {
      work(launch, part);
    }
  };
  if (chunks > 1) return launch.team->Share(chunks, body);
  body(0, 1);
  return absl::OkStatus();
}

}  // namespace
}  // namespace hetd::sparse::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace hetd::sparse {

HWY_EXPORT(Share);

absl::Status ProductOnHost(const scheduler::Launch& launch) {
  return HWY_DYNAMIC_DISPATCH(Share)(launch,
                                     kUpdates + static_cast<int>(launch.scalars[kKind].integer()),
                                     launch.tiles[kOut].rows);
}

absl::Status UpdateOnHost(const scheduler::Launch& launch) {
  return HWY_DYNAMIC_DISPATCH(Share)(launch, static_cast<int>(launch.scalars[kWhich].integer()),
                                     launch.tiles[1].rows);
}

}  // namespace hetd::sparse
#endif
