#include "kernels/fem/integration/variants.h"

#include "absl/strings/str_cat.h"
#include "base/status_macros.h"

namespace hetd::fem {
namespace {

using scheduler::ElementType;
using scheduler::Knob;
using scheduler::Launch;
using scheduler::Tunable;

// Streaming stores pass the cache, and staged ones go through local memory to be coalesced.
std::vector<Knob> KnobsOf(const scheduler::DeviceInfo& device, int nodes) {
  Knob order{"order", {"points", "rows"}};
  if (nodes == 6) order.values.insert(order.values.begin(), "levels");
  if (device.is_host) return {order, {"stores", {"streaming", "cached"}}};
  Knob group{"group"};
  for (const int size : kGroupSizes) group.values.push_back(absl::StrCat(size));
  return {order,
          {"stores", {"staged", "direct"}},
          {"coefficients", {"registers", "local"}},
          {"geometry", {"registers", "local"}},
          group};
}

}  // namespace

const std::vector<Tunable>& Tunables() {
  static const auto& tunables = *new std::vector([] {
    std::vector<Tunable> all;
    for (const ElementType type : {ElementType::kF32, ElementType::kF64}) {
      for (int nodes = 4; const char* cell : {"tetrahedron", "prism", "hexahedron"}) {
        all.push_back(
            {absl::StrCat("integrate ", cell, " ", NameOf(type)), type == ElementType::kF64,
             [nodes](const scheduler::DeviceInfo& device) { return KnobsOf(device, nodes); },
             [type, nodes](const Launch& launch) {
               return PrepareTuningProblem(launch, type, nodes);
             }});
        nodes += 2;
      }
    }
    return all;
  }());
  return tunables;
}

absl::Status IntegrateTuned(const Launch& launch, bool may_tune) {
  const Tunable& tunable = Tunables()[(launch.tiles[kLoads].type == ElementType::kF64 ? 3 : 0) +
                                      launch.tiles[kLoads].rows / 2 - 2];
  HETD_ASSIGN_OR_RETURN(const scheduler::Tuning tuning,
                        launch.tuner->Choose(tunable, launch, may_tune));
  return Integrate(launch, tuning);
}

}  // namespace hetd::fem
