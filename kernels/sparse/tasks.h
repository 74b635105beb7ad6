// The sliced form of a sparse matrix, and the two kinds of task that iterations are made of.
// docs/sparse.md gives the same format to clients.
//
// A slice is kSlice rows, padded with zeros to the length of its longest. A step holds the next
// entry of each row, so vectors and work-items read a slice's values in order.
#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <string>

#include "absl/status/status.h"
#include "scheduler/operation/launch.h"

namespace hetd::sparse {

inline constexpr int kSlice = 16;

// A column of the table of slices. A step's columns are offsets from `least`: one unit of 16-bit
// ones if that is enough, and otherwise two units of 32-bit ones.
struct Slice {
  static constexpr int kWords = 5, kUnitWords = 8;

  bool is_narrow() const { return most - least < 1 << 16; }
  int64_t end_step() const { return int64_t{first_step} + steps; }
  int64_t end_unit() const { return first_unit + int64_t{steps} * (is_narrow() ? 1 : 2); }

  int32_t first_step;
  int32_t first_unit;
  int32_t steps;
  int32_t least;
  int32_t most;
};

// A task's rows are cut into parts, each of which leaves kSums partial sums. The cuts depend on the
// size alone, so the sums do not depend on how many workers took part.
inline constexpr int kSums = 3, kMaxParts = 1024, kPartRows = 256;
constexpr int64_t PartsOf(int64_t rows) {
  return std::min<int64_t>((rows - 1) / kPartRows + 1, kMaxParts);
}

// The CPU's workers take a task's parts in chunks of at least this many elements of vectors or
// entries of the matrix. That is several microseconds, of which handing it out is a small part.
inline constexpr int64_t kMinChunk = 1 << 14;
constexpr int64_t ChunksOf(int64_t rows, int64_t elements) {
  return std::clamp<int64_t>(elements / kMinChunk, 1, PartsOf(rows));
}

// A task that was queued before its scalars were known takes them from a last tile, of reals: an
// update's two numbers, whether to skip an update, and whether to skip a product.
#define HETD_NUMBERS(X) X(kNumberA) X(kNumberB) X(kSkips) X(kEnded)

// What a product puts in `out`. The first two are an iteration's, and their sums are out·against
// and out·out. The others come once in a while, and have no sums.
//   kPlain       A in
//   kScaled      A in, with each row times its element of `scales`
//   kRemainder   against − A in, summed in twice the precision
//   kMagnitudes  |A| |in|
#define HETD_PRODUCTS(X) X(kPlain) X(kScaled) X(kRemainder) X(kMagnitudes)

// The tiles from `against` on may be left out. Only kScaled has `scales`. The numbers come last.
enum ProductTile : uint8_t {
  kOut,
  kSlices,
  kOffsets,
  kValues,
  kIn,
  kProductSums,
  kAgainst,
  kScales
};
// Its scalars are where its tiles begin (the first step and unit, and the first column in `in`),
// and its kind.
enum ProductScalar : uint8_t { kStepBase, kUnitBase, kColumnBase, kKind };

// The vectors of an iteration: b, the solution, the residual, A times a direction, the inverse of
// the diagonal, the direction; for BiCGStab the shadow residual and a second product; and the
// weights of the rows in the stopping test.
#define HETD_VECTORS(X) X(kB) X(kX) X(kR) X(kQ) X(kD) X(kP) X(kShadow) X(kT) X(kW)
// updates.cl says what each computes. The masks give the vectors that it reads, and that it writes.
#define HETD_UPDATES(X)                                  \
  X(kStartCg, Bits(kR, kD), Bits(kR, kP))                \
  X(kResidual, Bits(kR, kQ, kD), Bits(kR))               \
  X(kDirection, Bits(kX, kR, kD, kP), Bits(kX, kP))      \
  X(kStartBicgstab, Bits(kR, kD), Bits(kR, kP, kShadow)) \
  X(kHalfStep, Bits(kX, kR, kQ, kP), Bits(kX, kR))       \
  X(kFullStep, Bits(kX, kR, kShadow, kT), Bits(kX, kR))  \
  X(kSearch, Bits(kR, kQ, kP), Bits(kP))                 \
  X(kFill, 0, Bits(kX))                                  \
  X(kCorrect, Bits(kX, kP), Bits(kX))                    \
  X(kInvert, Bits(kQ), Bits(kW))                         \
  X(kMeasure, Bits(kB, kW), 0)                           \
  X(kNorms, Bits(kR, kD, kW), 0)                         \
  X(kOffset, Bits(kB, kQ, kW), 0)                        \
  X(kUncertainty, Bits(kX, kR, kW), Bits(kP))            \
  X(kPerturbation, Bits(kR, kQ), Bits(kB, kW))

#define HETD_NAME(name, ...) name,
enum Product : uint8_t { HETD_PRODUCTS(HETD_NAME) kProducts };
enum Vector : uint8_t { HETD_VECTORS(HETD_NAME) kVectors };
enum Update : uint8_t { HETD_UPDATES(HETD_NAME) kUpdates };
enum Number : uint8_t { HETD_NUMBERS(HETD_NAME) kNumbers };
#undef HETD_NAME

constexpr int Bits(auto... vectors) { return ((1 << vectors) | ...); }

struct Use {
  int reads;
  int writes;
};
#define HETD_USE(name, reads, writes) {reads, writes},
inline constexpr Use kUses[] = {HETD_UPDATES(HETD_USE)};
#undef HETD_USE

// An update's tiles are its sums and then, in order, the vectors of the mask kPresent, and perhaps
// the numbers. A vector that it reads and that is absent counts as ones.
enum UpdateScalar : uint8_t { kWhich, kPresent, kFirst, kSecond };

// An update's tile of numbers, or null.
inline const scheduler::PlacedTile* NumbersOf(const scheduler::Launch& update) {
  const auto present = static_cast<uint64_t>(update.scalars[kPresent].integer());
  return std::ssize(update.tiles) > 1 + std::popcount(present) ? &update.tiles.back() : nullptr;
}

// A product's tile of numbers, or null.
inline const scheduler::PlacedTile* NumbersOfProduct(const scheduler::Launch& product) {
  const int before = kScales + (product.scalars[kKind].integer() == kScaled ? 1 : 0);
  return std::ssize(product.tiles) > before ? &product.tiles.back() : nullptr;
}

// The variants: on_host.cc and on_device.cc.
absl::Status ProductOnHost(const scheduler::Launch& launch);
absl::Status UpdateOnHost(const scheduler::Launch& launch);
absl::Status ProductOnDevice(const scheduler::Launch& launch);
absl::Status UpdateOnDevice(const scheduler::Launch& launch);

std::string DeviceSource(scheduler::ElementType type);

}  // namespace hetd::sparse
