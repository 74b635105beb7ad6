// The outer faces of a mesh's cells, which in a plane mesh are edges. Each has its nodes in the
// order whose normal points outward.
#pragma once

#include "absl/status/statusor.h"
#include "hetd/formats/mesh.h"

namespace hetd::formats {

MeshPart BoundaryOf(const GmshMesh& mesh);

// Those on one side of the bounding box, in the order of kSideNames.
MeshPart SideOfBox(const GmshMesh& mesh, int side);

// `faces` has only elements of one dimension less than the cells. Refuses one that is not outer.
absl::StatusOr<MeshPart> FacingOutward(const GmshMesh& mesh, const MeshPart& faces);

}  // namespace hetd::formats
