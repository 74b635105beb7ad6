#include "scheduler/work.h"

#include "scheduler/kernel.h"

namespace hetd::scheduler {

Work WorkOf(const Call& call) {
  const Kernel& kernel = *call.kernel;
  Work work{.is_f64 = kernel.needs_f64};
  for (const Operand& operand : call.operands) {
    const int passes = operand.access == Access::kReadWrite ? 2 : 1;
    work.bytes += static_cast<double>(passes * operand.tile.bytes());
    work.is_f64 |= operand.tile.type() == ElementType::kF64;
  }
  if (kernel.flops != nullptr) work.flops = kernel.flops(call);
  if (kernel.refine != nullptr) kernel.refine(call, work);
  return work;
}

}  // namespace hetd::scheduler
