// An opening that a case file makes by cutting a vessel with a plane.
#pragma once

#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "client/flow/closed_mesh.h"
#include "client/flow/opening.h"

namespace hetd::flow {

struct Section {
  Opening opening;
  CellSet fluid;  // What is left of it.
};

// Cuts the branch in which `centre` lies. It keeps the side that `normal` points to, unless only
// the other side has any of `others`, which are points in the fluid at the other openings.
absl::StatusOr<Section> CutSection(const Mask& mask, const ClosedMesh& mesh, const Vector3& centre,
                                   Vector3 normal, absl::Span<const Vector3> others);

}  // namespace hetd::flow
