// The three kinds of task that work on vectors, as their callers and their variants both see them:
// a matrix's product, a fused pass of an iteration, and a pointwise step of the stopping test.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <cstring>
#include <string>

#include "absl/status/status.h"
#include "kernels/sparse/storage/slices.h"
#include "scheduler/operation/launch.h"

namespace hetd::sparse {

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

// Each tile of a task has a role, and some roles may be left out. The first scalar has a bit for
// each role that is there, and the tiles come in the order of their roles.
inline void AddInRole(scheduler::Call& call, int role, const scheduler::Operand& operand) {
  call.scalars[0] = scheduler::Scalar::Integer(call.scalars[0].integer() | int64_t{1} << role);
  call.operands.push_back(operand);
}
// Null if the role is left out.
inline const scheduler::PlacedTile* TileInRole(const scheduler::Launch& launch, int role) {
  const auto present = static_cast<uint64_t>(launch.scalars[0].integer());
  const uint64_t bit = uint64_t{1} << role;
  return (present & bit) != 0 ? &launch.tiles[std::popcount(present & (bit - 1))] : nullptr;
}

#define HETD_NAME(name, ...) name,

// What a product puts in `out`:
//   kPlain       A in, times `scales` row by row. Its sums are out·against and out·out
//   kRemainder   against − A in, summed in twice the precision
//   kMagnitudes  |A| |in|
#define HETD_PRODUCTS(X) X(kPlain) X(kRemainder) X(kMagnitudes)
enum ProductKind : uint8_t { HETD_PRODUCTS(HETD_NAME) };

// Those after kIn may be left out. It does nothing if the element kSkipAt of kFlags is not zero.
enum ProductRole : uint8_t {
  kOut,
  kSlices,
  kOffsets,
  kValues,
  kIn,
  kAgainst,
  kScales,
  kProductSums,
  kFlags,
  kProductRoles
};
// The bases are the first step, unit and column that its tiles hold.
enum ProductScalar : uint8_t { kKind = 1, kStepBase, kUnitBase, kColumnBase, kSkipAt };

// A few updates of vectors and then a few inner products, in one pass over the rows. Its scalars
// after the first are the bytes of this.
struct Pass {
  static constexpr int kMaxUpdates = 3;
  // The roles of its tiles. The vectors come first.
  static constexpr int kMaxVectors = 3 * kMaxUpdates + 2 * kSums;
  enum Role : uint8_t { kDiagonal = kMaxVectors, kPartialSums, kNumbers };

  struct Input {
    int8_t role = -1;        // Or none, which counts as zeros.
    bool is_scaled = false;  // Each element is taken times the diagonal's.
  };
  // out = factor x + y
  struct Update {
    double factor = 1;
    int32_t factor_at = -1;  // Where in the numbers to find the factor instead.
    Input x, y;
    int8_t out = -1;
  };
  struct Dot {
    Input x, y;
  };

  static Pass Of(const scheduler::Launch& launch) {
    std::array<int64_t, sizeof(Pass) / sizeof(int64_t)> words;
    for (size_t i = 0; i < words.size(); ++i) words[i] = launch.scalars[1 + i].integer();
    return std::bit_cast<Pass>(words);
  }
  void AppendTo(scheduler::Call& call) const {
    std::array<int64_t, sizeof(Pass) / sizeof(int64_t)> words;
    std::memcpy(words.data(), this, sizeof words);
    call.scalars.reserve(1 + words.size());
    for (const int64_t word : words) call.scalars.push_back(scheduler::Scalar::Integer(word));
  }

  std::array<Update, kMaxUpdates> updates;
  std::array<Dot, kSums> dots;
  int8_t update_count = 0;
  int8_t dot_count = 0;
  int16_t skip_at = -1;  // It does nothing if this element of the numbers is not zero.
};

// pointwise.cl says what each computes. The masks give the vectors that it reads and that it
// writes, with the first as the lowest bit. One that it reads may be left out, and then counts as
// ones.
#define HETD_POINTWISE(X)      \
  X(kFill, 0b0, 0b1)           \
  X(kAccumulate, 0b11, 0b01)   \
  X(kInvert, 0b10, 0b01)       \
  X(kMeasure, 0b11, 0)         \
  X(kNorms, 0b111, 0)          \
  X(kOffset, 0b111, 0)         \
  X(kUncertainty, 0b1110, 0b1) \
  X(kPerturbation, 0b1100, 0b11)
enum Pointwise : uint8_t { HETD_POINTWISE(HETD_NAME) kPointwiseKinds };
#undef HETD_NAME

struct VectorUse {
  int reads;
  int writes;
};
#define HETD_USE(name, reads, writes) {reads, writes},
inline constexpr VectorUse kPointwiseUses[] = {HETD_POINTWISE(HETD_USE)};
#undef HETD_USE

// Its vectors' roles are their places, and the partial sums come after them.
inline constexpr int kPointwiseVectors = 4, kPointwiseSums = kPointwiseVectors;
enum PointwiseScalar : uint8_t { kWhich = 1, kFirstNumber, kSecondNumber };

// The variants: on_host.cc and on_device.cc.
absl::Status ProductOnHost(const scheduler::Launch& launch);
absl::Status PassOnHost(const scheduler::Launch& launch);
absl::Status PointwiseOnHost(const scheduler::Launch& launch);
absl::Status ProductOnDevice(const scheduler::Launch& launch);
absl::Status PassOnDevice(const scheduler::Launch& launch);
absl::Status PointwiseOnDevice(const scheduler::Launch& launch);

std::string DeviceSource(scheduler::ElementType type);

}  // namespace hetd::sparse
