// The types of a buffer's elements.
#pragma once

#include <cstdint>

namespace hetd::scheduler {

// A complex element is its real part and then its imaginary part.
enum class ElementType : uint8_t { kF32, kF64, kI32, kI64, kComplexF32, kComplexF64 };

constexpr bool IsReal(ElementType type) {
  return type == ElementType::kF32 || type == ElementType::kF64;
}

constexpr bool IsComplex(ElementType type) {
  return type == ElementType::kComplexF32 || type == ElementType::kComplexF64;
}

// An element is PartsIn(type) numbers of PartOf(type).
constexpr int64_t PartsIn(ElementType type) { return IsComplex(type) ? 2 : 1; }
constexpr ElementType PartOf(ElementType type) {
  if (!IsComplex(type)) return type;
  return type == ElementType::kComplexF32 ? ElementType::kF32 : ElementType::kF64;
}

constexpr bool NeedsF64(ElementType type) { return PartOf(type) == ElementType::kF64; }

constexpr int64_t SizeOf(ElementType type) {
  constexpr int64_t kSizes[] = {4, 8, 4, 8, 8, 16};
  return kSizes[static_cast<int>(type)];
}

constexpr const char* NameOf(ElementType type) {
  constexpr const char* kNames[] = {"f32", "f64", "i32", "i64", "cf32", "cf64"};
  return kNames[static_cast<int>(type)];
}

}  // namespace hetd::scheduler
