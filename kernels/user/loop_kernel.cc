#include "kernels/user/loop_kernel.h"

#include <utility>

#include "base/digest.h"
#include "kernels/backends/cpu/backend.h"

namespace hetd::user {

using scheduler::Kernel;

namespace {

// Only the proportion to the range matters once a task has been timed.
void GuessFlops(const scheduler::Call& piece, scheduler::Work& work) {
  constexpr double kForEachIteration = 16;
  work.flops = kForEachIteration * static_cast<double>(LoopScalars(piece.scalars).box().size());
}

}  // namespace

DeviceProgram DeviceProgram::Of(std::string code, std::string entry,
                                std::array<int64_t, 3> group_size) {
  return {Digest(code), std::move(code), std::move(entry), group_size};
}

LoopKernel::LoopKernel(jit::Signature signature, Code code)
    : signature_(std::move(signature)),
      code_(std::move(code)),
      loop_{{.name = signature_.name, .expand = ExpandLoop}, this},
      piece_{{.name = signature_.name,
              .needs_f64 = code_.needs_f64,
              .is_watched = true,
              .uses_team = true,
              .version = code_.portable.key,
              .refine = GuessFlops,
              .variants = {{Kernel::kPortable, RunPieceOnDevice}}},
             this},
      finish_{
          {.name = signature_.name + ".finish",
           .needs_f64 = code_.needs_f64,
           .variants = {{Kernel::kPortable, FinishOnDevice}, {cpu::kBackendName, FinishOnHost}}},
          this} {
  if (code_.host != nullptr) piece_.variants.push_back({cpu::kBackendName, RunPieceOnHost});
}

}  // namespace hetd::user
