// The element types of a destination, and which values they hold.
#pragma once

#include <cmath>
#include <complex>
#include <cstdint>
#include <limits>
#include <string>
#include <type_traits>
#include <utility>

#include "absl/strings/str_cat.h"
#include "client/formats/decimal.h"

namespace hetd::formats {

template <typename T>
inline constexpr bool kIsComplex = false;
template <typename Part>
inline constexpr bool kIsComplex<std::complex<Part>> = true;

// Such as "f32", "i64" or "cf64".
template <typename T>
std::string ElementName() {
  if constexpr (kIsComplex<T>) {
    return "c" + ElementName<typename T::value_type>();
  } else {
    return absl::StrCat(std::is_integral_v<T> ? "i" : "f", 8 * sizeof(T));
  }
}

// Whether `value` may be cast to T: without loss for an integer, and otherwise to a finite number
// if that is required.
template <typename T, typename From>
bool Fits(From value, bool require_finite) {
  if constexpr (kIsComplex<T>) {
    using Part = typename T::value_type;
    return Fits<Part>(std::real(value), require_finite) &&
           Fits<Part>(std::imag(value), require_finite);
  } else if constexpr (std::is_floating_point_v<T>) {
    return !require_finite || std::isfinite(static_cast<T>(value));
  } else if constexpr (std::is_integral_v<From>) {
    return std::in_range<T>(value);
  } else {
    // The least integer is a power of two, so unlike the greatest it converts exactly.
    constexpr auto kLeast = static_cast<From>(std::numeric_limits<T>::min());
    return value >= kLeast && value < -kLeast && std::trunc(value) == value;
  }
}

// The cause to give for a value that does not fit.
template <typename T, typename From>
std::string WhyUnfit(From value) {
  if constexpr (kIsComplex<T>) {
    using Part = typename T::value_type;
    return WhyUnfit<Part>(Fits<Part>(std::real(value), true) ? std::imag(value) : std::real(value));
  } else if constexpr (std::is_integral_v<From>) {
    return absl::StrCat("the value ", +value, " overflows ", ElementName<T>());
  } else {
    const std::string subject = "the value " + FormatReal(value);
    if (!std::isfinite(value)) return subject + " is not finite";
    return absl::StrCat(subject, std::is_integral_v<T> ? " is not exact in " : " overflows ",
                        ElementName<T>());
  }
}

}  // namespace hetd::formats
