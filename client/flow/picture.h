// A flow as a figure.
#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "client/flow/snapshot.h"
#include "client/formats/png.h"

namespace hetd::flow {

// Whether that picture shows a vessel's wall, rather than the fluid.
bool IsOfWall(const std::string& name);

// Refuses a name among kPictures that the case has no picture of.
absl::Status CheckPicture(const std::string& name, const Case& flow);

// It looks along the box's shortest axis, which is z if there is a tie. A box shows its middle
// layer. A vessel shows its wall, or the fastest cell on each line of sight, so that no branch is
// missed.
absl::StatusOr<formats::Picture> DrawFlow(const std::string& name, const Snapshot& now);

}  // namespace hetd::flow
