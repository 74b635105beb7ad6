// The start of portable source whose pointwise mathematics serves the CPU too: see cpu/lanes.h.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "scheduler/device/element_type.h"

namespace hetd::backends {

// Defines `real`, `lanes` as one of them, their functions, and each of `constants`.
inline std::string RealPrelude(scheduler::ElementType type,
                               std::initializer_list<std::pair<const char*, int64_t>> constants) {
  std::string source =
      absl::StrCat("typedef ", type == scheduler::ElementType::kF32 ? "float" : "double", R"( real;
typedef real lanes;
FUNCTION real Fma(real a, real b, real c) { return fma(a, b, c); }
FUNCTION real Fms(real a, real b, real c) { return fma(a, b, -c); }
FUNCTION real Abs(real a) { return fabs(a); }
FUNCTION real Sqrt(real a) { return sqrt(a); }
FUNCTION real IfAbove(real a, real b, real then) { return a > b ? then : 0; }
#define UNROLLED _Pragma("unroll")
)");
  for (const auto& [name, value] : constants) {
    absl::StrAppend(&source, "enum { ", name, " = ", value, " };\n");
  }
  return source;
}

}  // namespace hetd::backends
