// NVRTC or hiprtc. Neither needs a device or its driver.
#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "kernels/jit/disk_cache.h"
#include "scheduler/placement/machine.h"

// As X(ours, the name after "nvrtc", after "hiprtc", parameters). Each returns 0 for success.
#define HETD_COMPILER_FUNCTIONS(X)                                       \
  X(version, Version, Version, (int*, int*))                             \
  X(create, CreateProgram, CreateProgram,                                \
    (void**, const char*, const char*, int, const char**, const char**)) \
  X(destroy, DestroyProgram, DestroyProgram, (void**))                   \
  X(compile, CompileProgram, CompileProgram, (void*, int, const char**)) \
  X(log_size, GetProgramLogSize, GetProgramLogSize, (void*, size_t*))    \
  X(log, GetProgramLog, GetProgramLog, (void*, char*))                   \
  X(binary_size, GetCUBINSize, GetCodeSize, (void*, size_t*))            \
  X(binary, GetCUBIN, GetCode, (void*, char*))

namespace hetd::gpu {

// A value, and thread-safe. cuda.h and hip.h open one.
class Compiler {
 public:
  // What `compile` returns for an error in the source.
  static constexpr int kCompilationError = 6;

  struct Api {
#define HETD_DECLARE(name, nvrtc, hiprtc, parameters) int(*name) parameters = nullptr;
    HETD_COMPILER_FUNCTIONS(HETD_DECLARE)
#undef HETD_DECLARE
  };

  // `target_option` goes before a target's name. With no `targets`, any is tried.
  Compiler(const Api& api, std::string target_option, std::vector<std::string> targets);

  // FailedPrecondition unless it can compile for `target`, such as "sm_90" or "gfx90a:xnack-".
  absl::Status CheckTarget(absl::string_view target) const;

  // Machine code for portable or native source, which is put behind prelude.cl. An error in the
  // source is InvalidArgument, with the compiler's log, whose lines start "source:LINE:".
  absl::StatusOr<std::string> Compile(absl::string_view source, absl::string_view target,
                                      const jit::DiskCache& cache = jit::DiskCache({})) const;

 private:
  absl::StatusOr<std::string> Run(const std::string& text, const std::string& option) const;

  Api api_;
  std::string target_option_;
  std::vector<std::string> targets_;
  std::string file_;
  std::string version_;
};

}  // namespace hetd::gpu
