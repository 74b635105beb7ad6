// The kernels of one source in the dialect.
#pragma once

#include <array>
#include <cstdint>
#include <deque>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "kernels/jit/host_compiler.h"
#include "kernels/user/loop_kernel.h"

namespace hetd::user {

// An expert's own entry for a kernel, with the arguments of the generated one.
struct NativeVariant {
  std::string kernel;
  std::string language;  // "cuda", "hip" or "opencl".
  std::string name;      // For messages.
  std::string source;
  std::array<int64_t, 3> group_size;
};

// Moving it keeps its kernels where they are.
class SourceModule {
 public:
  // Compiles for the host at once, if there is a `compiler`, so that most mistakes are found before
  // anything runs. Other devices compile a kernel when they first run it.
  static absl::StatusOr<SourceModule> Create(std::string name, std::string text,
                                             const std::vector<NativeVariant>& variants,
                                             const jit::HostCompiler* compiler);

  const std::deque<LoopKernel>& kernels() const { return kernels_; }

  // An empty name stands for the only kernel.
  absl::StatusOr<const LoopKernel*> Find(absl::string_view name) const;

 private:
  SourceModule() = default;

  std::string name_;
  std::deque<LoopKernel> kernels_;
};

}  // namespace hetd::user
