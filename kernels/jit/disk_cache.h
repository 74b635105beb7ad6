// Compiled programs and tunings, kept between jobs in one user's cache folder.
#pragma once

#include <cstdint>
#include <filesystem>
#include <initializer_list>
#include <optional>
#include <string>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"

namespace hetd::jit {

// A value. Any number of threads and processes may share a folder. A cache that cannot be read or
// written costs a compilation, and is never an error.
class DiskCache {
 public:
  static constexpr int64_t kDefaultLimit = 256 << 20;

  // Entries go in a folder of their own under `cache_directory`. If that is empty, nothing is kept.
  explicit DiskCache(const std::filesystem::path& cache_directory, int64_t limit = kDefaultLimit);

  // What `compile` returns, now or on an earlier call with the same key. The key must hold all that
  // decides the result: the source, the device, the compiler's version and its options. Failures
  // are not kept, and beyond the limit the entries that were used longest ago are dropped.
  absl::StatusOr<std::string> Get(std::initializer_list<absl::string_view> key,
                                  absl::FunctionRef<absl::StatusOr<std::string>()> compile) const;

  // The two halves of that.
  std::optional<std::string> Find(std::initializer_list<absl::string_view> key) const;
  void Put(std::initializer_list<absl::string_view> key, absl::string_view binary) const;

 private:
  std::filesystem::path EntryOf(std::initializer_list<absl::string_view> key) const;
  void Trim() const;

  std::filesystem::path folder_;
  int64_t limit_;
};

}  // namespace hetd::jit
