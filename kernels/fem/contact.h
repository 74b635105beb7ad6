// Finds solids that touch or overlap without sharing their nodes, and hanging nodes. Nothing flows
// through such a contact, which is seldom what was meant.
#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "kernels/fem/faces.h"
#include "kernels/fem/mesh.h"

namespace hetd::fem {

// Describes one such place for a person, or returns an empty string.
absl::StatusOr<std::string> FindUngluedContact(Team& team, const Mesh& mesh,
                                               absl::Span<const Side> boundary);

}  // namespace hetd::fem
