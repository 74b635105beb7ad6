// How generated code reads a call's arguments by their places, so that no other code has to.
#pragma once

#include <complex>
#include <cstddef>
#include <optional>

#include "absl/types/span.h"
#include "scheduler/operation/call.h"

namespace hetd::declared {

inline bool IsGiven(const scheduler::Call& call, size_t tile) {
  return tile < call.operands.size() && call.tile(tile).buffer != nullptr;
}

inline std::optional<scheduler::Tile> OptionalTile(const scheduler::Call& call, size_t tile) {
  return IsGiven(call, tile) ? std::optional(call.tile(tile)) : std::nullopt;
}

template <typename Placed>
std::optional<Placed> OptionalAt(absl::Span<const Placed> tiles, size_t index) {
  return index < tiles.size() ? std::optional(tiles[index]) : std::nullopt;
}

inline scheduler::Scalar ScalarAt(absl::Span<const scheduler::Scalar> scalars, size_t index,
                                  scheduler::Scalar fallback) {
  return index < scalars.size() ? scalars[index] : fallback;
}

inline std::complex<double> ComplexOf(scheduler::Scalar scalar) {
  return {scalar.real(), scalar.imag()};
}

inline scheduler::Scalar Number(std::complex<double> value) {
  return scheduler::Scalar::Complex(value.real(), value.imag());
}

}  // namespace hetd::declared
