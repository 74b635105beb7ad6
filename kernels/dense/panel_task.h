// A step of a factorisation's critical path, as one task for a gang of cores.
#pragma once

#include <optional>

#include "kernels/dense/tile_kernels.h"

namespace hetd::dense {

// Between separate tasks, the cores would leave for long updates and their rows would go cold.
struct PanelCalls {
  std::optional<Call> update;  // Of the panel, by the one before it.
  Call factor;                 // getrf_panel, potrf or geqrf.
  std::optional<Call> pack;
};

// Those calls in order, on the host, under the name of `factor`'s kernel. The result does not
// depend on `cores`.
Call PanelTask(const PanelCalls& calls, int cores);

}  // namespace hetd::dense
