// The paths that every executor needs, whatever its back ends.
#pragma once

#include "server/sandbox/sandbox.h"

namespace hetd::sandbox {

Policy WithBaseline(Policy policy);

}  // namespace hetd::sandbox
