// The back end in a build with HETD_LEVEL_ZERO off, which needs none of Intel's headers.
#include "kernels/backends/level_zero/backend.h"

namespace hetd::level_zero {

backends::Backend LevelZeroBackend() {
  return {.name = "level-zero",
          .paths = [](const backends::BackendOptions&) { return backends::BackendPaths(); },
          .discover = [](const backends::BackendOptions&) -> absl::StatusOr<backends::Devices> {
            return absl::NotFoundError("hetd was built with HETD_LEVEL_ZERO off");
          }};
}

}  // namespace hetd::level_zero
