// The options that describe a flow, which are also the keys of a case file.
#pragma once

#include <string>
#include <vector>

#include "client/formats/option.h"
#include "hetd/flow/settings.h"

namespace hetd::flow {

inline const std::vector<std::string> kOpeningRoles = {"inlet", "outlet", "wall"};

// Each target must outlive its setter.
formats::Setter SetPressure(OutletSettings& outlet);
formats::Setter SetResistance(OutletSettings& outlet);
formats::Setter SetWindkessel(OutletSettings& outlet);

// They point into `settings`. None names a file.
std::vector<formats::Option> OptionsOf(Settings& settings);

// Refuses what a program has put in `settings`, if no option or case file could have.
absl::Status CheckSettings(const Settings& settings);

}  // namespace hetd::flow
