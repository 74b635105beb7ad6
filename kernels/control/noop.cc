// The task that computes nothing. Its tiles are ordered and moved as for any other.
#include "kernels/control/declared.h"

namespace hetd::control {

absl::Status KeepWritten(scheduler::Call& call) {
  for (scheduler::Operand& operand : call.operands) {
    if (Writes(operand.access)) operand.access = scheduler::Access::kReadWrite;
  }
  return absl::OkStatus();
}

absl::Status Run(const NoopArgs&, const scheduler::Launch&) { return absl::OkStatus(); }

}  // namespace hetd::control
