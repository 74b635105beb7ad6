#include "client/c/boundary.h"

#include <pthread.h>

#include <algorithm>
#include <cmath>
#include <exception>
#include <new>
#include <stdexcept>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"

namespace hetd::c {
namespace {

static_assert(HETD_CANCELLED == static_cast<int>(absl::StatusCode::kCancelled) &&
              HETD_UNAUTHENTICATED == static_cast<int>(absl::StatusCode::kUnauthenticated));

// A thread's text. It is freed by a pthread key and not by a destructor, because C's atexit
// handlers run after the destructors of thread_local objects, and may well close a job.
class ThreadText {
 public:
  ThreadText() noexcept : has_key_(pthread_key_create(&key_, Free) == 0) {}

  const char* get() const noexcept {
    const void* const text = has_key_ ? pthread_getspecific(key_) : kNoMemory;
    return OrEmpty(static_cast<const char*>(text));
  }

  void Set(std::initializer_list<absl::string_view> parts) const noexcept {
    if (!has_key_) return;
    size_t size = 0;
    for (const absl::string_view part : parts) size += part.size();
    char* const text = size == 0 ? nullptr : new (std::nothrow) char[size + 1];
    if (char* end = text) {
      for (const absl::string_view part : parts) end = std::copy(part.begin(), part.end(), end);
      *end = '\0';
    }
    void* const old = pthread_getspecific(key_);
    const bool is_set =
        pthread_setspecific(key_, text == nullptr && size > 0 ? kNoMemory : text) == 0;
    Free(is_set ? old : text);
  }

 private:
  static constexpr char kNoMemory[] = "this process is out of memory";

  static void Free(void* text) {
    if (text != kNoMemory) delete[] static_cast<char*>(text);
  }

  pthread_key_t key_{};
  bool has_key_;
};

const ThreadText& LastError() {
  static const ThreadText text;
  return text;
}

const ThreadText& LastWarnings() {
  static const ThreadText text;
  return text;
}

hetd_code Record(const char* function, hetd_code code, absl::string_view cause) noexcept {
  LastError().Set({function, ": ", cause});
  return code;
}

}  // namespace

hetd_code Fail(const char* function, const absl::Status& status) noexcept {
  return Record(function, static_cast<hetd_code>(status.code()), status.message());
}

hetd_code FailByException(const char* function) noexcept {
  try {
    throw;
  } catch (const std::bad_alloc&) {
    return Record(function, HETD_RESOURCE_EXHAUSTED, "this process is out of memory");
  } catch (const std::length_error&) {
    return Record(function, HETD_RESOURCE_EXHAUSTED, "an array is too long for this process");
  } catch (const std::exception& exception) {
    return Record(function, HETD_INTERNAL, exception.what());
  } catch (...) {
    return Record(function, HETD_INTERNAL, "an unknown exception was thrown");
  }
}

void SetWarnings(const std::vector<std::string>& warnings) {
  LastWarnings().Set({absl::StrJoin(warnings, "\n")});
}

absl::Status IsNull(const char* name) {
  return absl::InvalidArgumentError(absl::StrCat(name, " is null"));
}

absl::Status IsNoChoice(const char* name, int value, const char* choices) {
  return absl::InvalidArgumentError(absl::StrCat(name, " is ", value, ", and must be ", choices));
}

absl::Status CheckArray(const char* name, const void* array, int64_t count) {
  if (count < 0) {
    return absl::InvalidArgumentError(
        absl::StrCat("the count of ", name, " is ", count, ", and cannot be negative"));
  }
  return count > 0 && array == nullptr ? IsNull(name) : absl::OkStatus();
}

std::vector<std::string> DevicesIn(const char* list) {
  if (list == nullptr || *list == '\0') return {};
  return absl::StrSplit(list, ',');
}

absl::StatusOr<absl::Duration> ToDuration(const char* name, double seconds) {
  if (std::isnan(seconds)) return absl::InvalidArgumentError(absl::StrCat(name, " is NaN"));
  return absl::Seconds(seconds);
}

absl::StatusOr<absl::Duration> ToTimeout(double seconds) {
  return seconds == 0 ? absl::InfiniteDuration() : ToDuration("the timeout", seconds);
}

}  // namespace hetd::c

const char* hetd_last_error() { return hetd::c::LastError().get(); }
const char* hetd_last_warnings() { return hetd::c::LastWarnings().get(); }
