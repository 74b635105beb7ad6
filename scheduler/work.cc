#include "scheduler/work.h"

#include "scheduler/kernel.h"

namespace hetd::scheduler {

Work WorkOf(const Call& call) {
  const Kernel& kernel = *call.kernel;
  Work work{.is_f64 = kernel.needs_f64};
  bool is_complex = false;
  for (const Operand& operand : call.operands) {
    const int passes = operand.access == Access::kReadWrite ? 2 : 1;
    work.bytes += static_cast<double>(passes * operand.tile.bytes());
    work.is_f64 |= NeedsF64(operand.tile.type());
    is_complex |= IsComplex(operand.tile.type());
  }
  if (kernel.flops != nullptr) work.flops = kernel.flops(call) * (is_complex ? 4 : 1);
  if (kernel.refine != nullptr) kernel.refine(call, work);
  return work;
}

}  // namespace hetd::scheduler
