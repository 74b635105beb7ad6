// The types of a buffer's elements.
#pragma once

#include <cstdint>

namespace hetd::scheduler {

enum class ElementType : uint8_t { kF32, kF64, kI32, kI64 };

constexpr int64_t SizeOf(ElementType type) {
  return type == ElementType::kF32 || type == ElementType::kI32 ? 4 : 8;
}

constexpr bool IsReal(ElementType type) {
  return type == ElementType::kF32 || type == ElementType::kF64;
}

constexpr const char* NameOf(ElementType type) {
  switch (type) {
    case ElementType::kF32:
      return "f32";
    case ElementType::kF64:
      return "f64";
    case ElementType::kI32:
      return "i32";
    case ElementType::kI64:
      return "i64";
  }
  return "?";
}

}  // namespace hetd::scheduler
