// Assertions on absl::Status and absl::StatusOr.
#pragma once

#include <string>

#include "base/status_macros.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace hetd::test {

inline absl::Status StatusOf(const absl::Status& status) { return status; }
template <typename T>
absl::Status StatusOf(const absl::StatusOr<T>& result) {
  return result.status();
}

// An error with this code, whose message holds `text`.
MATCHER_P2(FailsWith, code, text,
           "fails with " + absl::StatusCodeToString(code) + " and mentions '" + text + "'") {
  const absl::Status status = StatusOf(arg);
  *result_listener << "which is " << status;
  return status.code() == code && std::string(status.message()).find(text) != std::string::npos;
}

}  // namespace hetd::test

#define EXPECT_OK(expression) EXPECT_EQ(::hetd::test::StatusOf(expression), absl::OkStatus())
#define ASSERT_OK(expression) ASSERT_EQ(::hetd::test::StatusOf(expression), absl::OkStatus())

#define ASSERT_OK_AND_ASSIGN(target, expression)           \
  auto HETD_CONCAT(hetd_result_, __LINE__) = (expression); \
  ASSERT_OK(HETD_CONCAT(hetd_result_, __LINE__));          \
  target = *std::move(HETD_CONCAT(hetd_result_, __LINE__))
