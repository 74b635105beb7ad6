// Whether a mesh's cells fit together.
#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "hetd/fem.h"

namespace hetd::internal {

// Refuses two cells that lie on the same side of a face that they share. Otherwise it describes a
// place where cells touch or overlap without sharing their nodes, or is empty. It looks for none if
// the mesh has separate bodies. The mesh has passed CheckMesh.
absl::StatusOr<std::string> CheckFit(const Mesh& mesh);

}  // namespace hetd::internal
