// How generated code reaches the prepared objects among a call's operands. A library that
// implements such operations links hetd_prepared.
#pragma once

#include <cstddef>
#include <memory>

#include "kernels/declared/arguments.h"
#include "kernels/declared/checks.h"
#include "kernels/prepared/handle.h"

namespace hetd::declared {

// Null if the handle is left out, or carries no T.
template <typename T>
std::shared_ptr<T> Object(const scheduler::Call& call, size_t handle) {
  return IsGiven(call, handle) ? prepared::ObjectOf<T>(call.tile(handle)) : nullptr;
}

// `kind` is what the refusal calls a T, such as "a sparse matrix".
template <typename T>
absl::Status CheckObject(const scheduler::Call& call, size_t handle, const char* kind) {
  return Object<T>(call, handle) != nullptr ? absl::OkStatus() : IsNot(call, handle, kind);
}

}  // namespace hetd::declared
