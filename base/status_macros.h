// Early returns for absl::Status and absl::StatusOr.
#pragma once

#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"

#define HETD_CONCAT_INNER(a, b) a##b
#define HETD_CONCAT(a, b) HETD_CONCAT_INNER(a, b)

#define HETD_RETURN_IF_ERROR(expression)                                           \
  do {                                                                             \
    if (absl::Status hetd_status = (expression); !hetd_status.ok()) [[unlikely]] { \
      return hetd_status;                                                          \
    }                                                                              \
  } while (false)

// `target` is a declaration or an lvalue. Expands to several statements.
#define HETD_ASSIGN_OR_RETURN(target, expression) \
  HETD_ASSIGN_OR_RETURN_INNER(HETD_CONCAT(hetd_result_, __LINE__), target, expression)

#define HETD_ASSIGN_OR_RETURN_INNER(result, target, expression) \
  auto result = (expression);                                   \
  if (!result.ok()) [[unlikely]] {                              \
    return std::move(result).status();                          \
  }                                                             \
  target = *std::move(result)
