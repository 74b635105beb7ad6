// A mesh's cells as a .vtu file has them: in the order of the mesh's file, and none of them
// mirrored.
#pragma once

#include <cstdint>

#include "base/large_vector.h"
#include "client/formats/vtk_cells.h"
#include "hetd/formats/mesh.h"

namespace hetd::fem {

struct VtkGrid {
  static VtkGrid Of(const formats::GmshMesh& file, formats::VtkWedges wedges);

  // See VtkMesh.
  LargeVector<int32_t> nodes;
  LargeVector<int64_t> ends;
  LargeVector<uint8_t> types;
  // A cell's group is the first that it is in, or 0.
  LargeVector<int64_t> tags, groups;
};

}  // namespace hetd::fem
