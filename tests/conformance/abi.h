// Compares hetd's own declarations of a vendor's functions with those in the vendor's headers.
#pragma once

#include <cstdint>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "gtest/gtest.h"

namespace hetd::conformance {

template <typename T>
concept ComplexNumber = requires(T* z) { z->real(); } || requires(T* z) { z->x + z->y; };

// All that the calling convention knows of a type. A handle or a device's address may be a pointer
// on one side and an integer on the other; what a pointer to a number points to must agree.
template <typename T>
std::string PassedAs() {
  using Target = std::remove_cv_t<std::remove_pointer_t<T>>;
  if constexpr (std::is_pointer_v<T> &&
                (std::is_arithmetic_v<Target> || std::is_pointer_v<Target>)) {
    return PassedAs<Target>() + "*";
  } else if constexpr (std::is_pointer_v<T> && ComplexNumber<Target>) {
    return "c" + std::to_string(8 * sizeof(Target)) + "*";
  } else {
    // NOLINTNEXTLINE(bugprone-sizeof-expression): a handle's own size is meant.
    return (std::is_floating_point_v<T> ? "f" : "i") + std::to_string(8 * sizeof(T));
  }
}

template <typename Result, typename... Parameters>
std::string Convention(Result (*)(Parameters...)) {
  return ((PassedAs<Result>() + " (") + ... + (PassedAs<Parameters>() + " ")) + ")";
}

// Ours and the vendor's, pair by pair.
inline void ExpectEqual(const std::vector<std::pair<int64_t, int64_t>>& constants) {
  for (size_t i = 0; i < constants.size(); ++i) {
    EXPECT_EQ(constants[i].first, constants[i].second) << "in pair " << i;
  }
}

}  // namespace hetd::conformance

// Neither is evaluated, so the vendor's library need not be linked.
#define HETD_EXPECT_SAME_CALL(ours, theirs) \
  EXPECT_EQ(Convention(decltype(ours){}), Convention(decltype(&::theirs){})) << #theirs;
