// Which collision a case gets.
#pragma once

#include <string>

#include "absl/status/status.h"
#include "client/flow/case.h"

namespace hetd::flow {

// BGK for "auto".
Collision CollisionNamed(const std::string& name);

// Chooses the cumulant collision and returns true, if the cells are too coarse for BGK at this
// speed.
bool SwitchToCumulant(double peak_speed, Case& flow);

// For "auto", leaves BGK unless the cells are too coarse for the case's peak speed or its viscosity
// varies. Otherwise it warns of a collision that may go unstable. Refuses a flow that no lattice of
// this size could follow.
absl::Status ChooseCollision(const Settings& settings, Case& flow);

}  // namespace hetd::flow
