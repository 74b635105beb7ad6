// The options that describe a flow, which are also the keys of a case file.
#pragma once

#include <vector>

#include "client/formats/option.h"
#include "hetd/flow/settings.h"

namespace hetd::flow {

// They point into `settings`. None names a file.
std::vector<formats::Option> OptionsOf(Settings& settings);

// Refuses what a program has put in `settings`, if no option or case file could have.
absl::Status CheckSettings(const Settings& settings);

}  // namespace hetd::flow
