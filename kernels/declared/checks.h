// The checks that follow from a declaration's types and shapes. Each refusal names the argument.
#pragma once

#include <cstddef>
#include <cstdint>
#include <initializer_list>

#include "absl/status/status.h"
#include "scheduler/operation/call.h"

namespace hetd::declared {

using scheduler::ElementType;

// The types, as declarations spell them.
inline constexpr ElementType kF32 = ElementType::kF32, kF64 = ElementType::kF64;
inline constexpr ElementType kCf32 = ElementType::kComplexF32, kCf64 = ElementType::kComplexF64;
inline constexpr ElementType kI32 = ElementType::kI32, kI64 = ElementType::kI64;

class TypeSet {
 public:
  constexpr TypeSet(std::initializer_list<ElementType> types) {
    for (const ElementType type : types) bits_ |= 1U << static_cast<int>(type);
  }
  constexpr bool contains(ElementType type) const {
    return (bits_ >> static_cast<int>(type) & 1) != 0;
  }

 private:
  unsigned bits_ = 0;
};

// real(T), single(T) and any_precision(T).
constexpr TypeSet RealOf(ElementType type) { return {PartOf(type)}; }
constexpr TypeSet SingleOf(ElementType type) { return {IsComplex(type) ? kCf32 : kF32}; }
constexpr TypeSet AnyPrecisionOf(ElementType type) {
  return IsComplex(type) ? TypeSet{kCf32, kCf64} : TypeSet{kF32, kF64};
}

// The size that `first|second` asks of a side that has `given`.
constexpr int64_t Either(int64_t given, int64_t first, int64_t second) {
  return given == first ? first : second;
}

absl::Status WrongType(const scheduler::Call& call, size_t tile, TypeSet wanted);
absl::Status WrongShape(const scheduler::Call& call, size_t tile, int64_t rows, int64_t cols);

// Every task passes these two for each of its tiles, so they are inline.
inline absl::Status CheckType(const scheduler::Call& call, size_t tile, TypeSet wanted) {
  return wanted.contains(call.tile(tile).type()) ? absl::OkStatus() : WrongType(call, tile, wanted);
}
inline absl::Status CheckShape(const scheduler::Call& call, size_t tile, int64_t rows,
                               int64_t cols) {
  const scheduler::Tile& given = call.tile(tile);
  return given.rows() == rows && given.cols() == cols ? absl::OkStatus()
                                                      : WrongShape(call, tile, rows, cols);
}

// It has at least as many rows as columns.
absl::Status CheckTall(const scheduler::Call& call, size_t tile);
// It is stored by columns, with no gaps between them.
absl::Status CheckCompact(const scheduler::Call& call, size_t tile);
// It is all of its buffer.
absl::Status CheckWhole(const scheduler::Call& call, size_t tile);
absl::Status CheckReal(const scheduler::Call& call, size_t scalar);

// The refusal "NAME is not `kind`".
absl::Status IsNot(const scheduler::Call& call, size_t tile, const char* kind);

}  // namespace hetd::declared
