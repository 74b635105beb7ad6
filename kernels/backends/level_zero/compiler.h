// Intel's libocloc, which turns portable source into SPIR-V. It needs no device and no driver.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"

namespace hetd::level_zero {

// Thread-safe.
class Compiler {
 public:
  static constexpr char kLibrary[] = "libocloc.so";

  // As in ocloc_api.h, which distributions package with the library, so that a build may lack it.
  using InvokeFunction = int(unsigned, const char**, uint32_t, const uint8_t**, const uint64_t*,
                             const char**, uint32_t, const uint8_t**, const uint64_t*, const char**,
                             uint32_t*, uint8_t***, uint64_t**, char***);
  using FreeFunction = int(uint32_t*, uint8_t***, uint64_t**, char***);

  // NotFound says how to get the library.
  static absl::StatusOr<std::unique_ptr<Compiler>> Open(const std::string& library = kLibrary);

  // Compiles `source` behind the OpenCL prelude. `device` is a name such as "pvc", or a PCI device
  // id such as "0x56a0", and decides whether there is f64. An error in `source` is InvalidArgument,
  // with the compiler's log and the source's own lines.
  absl::StatusOr<std::string> Compile(absl::string_view source, const std::string& device) const;

  // All that decides what Compile returns, besides its arguments.
  std::string Identity() const;

 private:
  struct Result {
    int code = 0;
    std::map<std::string, std::string> files;
  };

  Compiler() = default;
  Result Run(std::vector<const char*> arguments, const std::string& source) const;

  InvokeFunction* invoke_ = nullptr;
  FreeFunction* free_output_ = nullptr;
  mutable std::mutex mutex_;  // The library replaces signal handlers while it runs.
};

}  // namespace hetd::level_zero
