// How a call from C ends: statuses and exceptions become a code and this thread's message. The
// checks here are of what only C can get wrong. All others belong to the SDK.
#pragma once

#include <cxxabi.h>

#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "base/status_macros.h"
#include "hetd/c.h"

// Refuses a null pointer, by the name that the header gives it.
#define HETD_REQUIRE(pointer)            \
  if ((pointer) == nullptr) [[unlikely]] \
  return ::hetd::c::IsNull(#pointer)

namespace hetd::c {

hetd_code Fail(const char* function, const absl::Status& status) noexcept;
// For the exception that is being handled.
hetd_code FailByException(const char* function) noexcept;
void SetWarnings(const std::vector<std::string>& warnings);

absl::Status IsNull(const char* name);
absl::Status IsNoChoice(const char* name, int value, const char* choices);
// An array that is empty may be null.
absl::Status CheckArray(const char* name, const void* array, int64_t count);

inline const char* OrEmpty(const char* text) { return text != nullptr ? text : ""; }
// "cpu,cuda0" as two names.
std::vector<std::string> DevicesIn(const char* list);
absl::StatusOr<absl::Duration> ToDuration(const char* name, double seconds);
// 0 is no limit.
absl::StatusOr<absl::Duration> ToTimeout(double seconds);

// Begins a call that takes a report, so that a failure leaves nothing from an earlier one.
void Clear(auto* report) {
  if (report != nullptr) *report = {};
  SetWarnings({});
}

// Runs the body of a C function, which returns an absl::Status.
hetd_code Guard(const char* function, const auto& body) {
  try {
    const absl::Status status = body();
    return status.ok() ? HETD_OK : Fail(function, status);
  } catch (const abi::__forced_unwind&) {
    throw;  // The thread has been cancelled. Stopping that would abort the process.
  } catch (...) {
    return FailByException(function);
  }
}

// The same for a function that makes a handle, whose body returns an absl::StatusOr<Handle>.
template <typename Handle>
hetd_code Make(const char* function, Handle** handle, const auto& body) {
  return Guard(function, [&]() -> absl::Status {
    if (handle == nullptr) return IsNull("the place for the new handle");
    *handle = nullptr;
    HETD_ASSIGN_OR_RETURN(Handle made, body());
    *handle = new Handle(std::move(made));
    return absl::OkStatus();
  });
}

}  // namespace hetd::c
