// The profile of fully developed flow through an opening.
#pragma once

#include <functional>

#include "client/flow/opening.h"
#include "client/flow/voxels.h"

namespace hetd::flow {

// The speed at a point near the opening, up to a factor.
std::function<double(const Vector3&)> DevelopedProfile(const Opening& opening,
                                                       const Voxels& voxels);

}  // namespace hetd::flow
