#include "kernels/prepared/in_one_step.h"

#include <utility>

#include "absl/container/inlined_vector.h"
#include "base/status_macros.h"
#include "scheduler/memory/coherence.h"
#include "scheduler/operation/kernel.h"
#include "scheduler/placement/cost_model.h"

namespace hetd::prepared {
namespace {

absl::Status Perform(const scheduler::Call& call, scheduler::Launch launch) {
  if (call.kernel == nullptr) {
    if (call.action == nullptr) return absl::OkStatus();
    if (call.action->run) call.action->run(call.tile(0).buffer->At(call.tile(0).rect));
    return call.action->failure;
  }
  absl::InlinedVector<scheduler::PlacedTile, 8> tiles;
  for (const scheduler::Operand& operand : call.operands)
    tiles.push_back(scheduler::Coherence::PlaceOnHost(operand.tile));
  launch.tiles = tiles;
  launch.scalars = call.scalars;
  launch.kernel = call.kernel;
  return VariantFor(*call.kernel, launch.device.info())(launch);
}

absl::Status PerformAll(scheduler::TaskStream& stream, const scheduler::Launch& launch) {
  for (;;) {
    const auto [call, group] = stream.Next();
    if (call == nullptr && group == nullptr) return absl::OkStatus();
    HETD_RETURN_IF_ERROR(call != nullptr ? Perform(*call, launch)
                                         : PerformAll(group->stream, launch));
  }
}

}  // namespace

scheduler::TaskStream InOneStep(scheduler::TaskStream stream,
                                std::vector<scheduler::Operand> operands, HostSteps* steps) {
  const HostSteps::Work work = [&](scheduler::Team& team) {
    const scheduler::Machine& machine = steps->machine();
    scheduler::Device& host = *machine.devices[machine.model->host()];
    HETD_ASSIGN_OR_RETURN(const auto queue, host.CreateQueue());
    return PerformAll(stream, {.device = host, .queue = *queue, .team = &team});
  };
  co_yield scheduler::Group(steps->Run(std::move(operands), work));
}

}  // namespace hetd::prepared
