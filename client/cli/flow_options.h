// The flags that describe a flow, which a case file can set too.
#pragma once

#include <vector>

#include "client/cli/option.h"
#include "client/flow/settings.h"

namespace hetd::cli {

// They point into `settings`. None names a file.
std::vector<Option> FlowOptions(flow::Settings& settings);

}  // namespace hetd::cli
