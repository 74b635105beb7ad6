// The node's devices and missing back ends, as het's JSON gives them.
#pragma once

#include "client/cli/json.h"
#include "hetd/node.h"

namespace hetd::cli {

JsonObject ToJson(const DeviceInfo& device);
JsonObject ToJson(const UnavailableBackend& missing);

// "absent", "left-out", "driver" or "sandbox".
const char* NameOf(UnavailableBackend::Cause cause);

}  // namespace hetd::cli
