#include "scheduler/operation/work.h"

#include <algorithm>
#include <cmath>

#include "scheduler/operation/kernel.h"

namespace hetd::scheduler {

CoreWork& CoreWork::operator+=(const CoreWork& other) {
  extra_flops += other.extra_flops;
  passed += other.passed;
  packed += other.packed;
  packed_by_each += other.packed_by_each;
  in_panels += other.in_panels;
  streamed_bytes += other.streamed_bytes;
  moved_bytes += other.moved_bytes;
  columns += other.columns;
  forks += other.forks;
  return *this;
}

// A fork among many cores is taken to cost as much as one between two for each doubling.
double GangSeconds(const Work& work, const Rates& host, double share, int cores) {
  constexpr double kUnevenness = 1.2;  // Each join waits for the slowest. Measured on two cores.
  const CoreWork& counts = *work.on_cores;
  const CoreCosts costs = host.core.value_or(CoreCosts());
  const double packed = counts.packed + (cores - 1) * counts.packed_by_each;
  const double flops = (work.flops + counts.extra_flops) / costs.product_rate +
                       counts.passed * costs.pass_flops + packed * costs.pack_flops +
                       counts.in_panels * costs.panel_flops;
  const double computing = flops / (work.is_f64 ? host.f64_flops : host.f32_flops);
  const double streaming = counts.streamed_bytes / host.memory_bytes;
  const double shared = std::max(computing + costs.exposed_traffic * streaming, streaming) +
                        counts.moved_bytes / host.memory_bytes;
  const double forking = cores > 1 ? counts.forks * costs.fork_seconds * std::log2(cores) : 0;
  return host.task_seconds + counts.columns * costs.column_seconds + forking +
         shared / (share * cores) * (cores > 1 ? kUnevenness : 1);
}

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
