// A solved field on its mesh, for ParaView.
#pragma once

#include "absl/types/span.h"
#include "client/formats/vtk.h"
#include "hetd/formats/mesh.h"

namespace hetd::fem {

// As .vtu, with the cells in the file's order. Does not commit `out`.
absl::Status WriteSolution(const formats::GmshMesh& file, absl::Span<const double> u,
                           formats::VtkWedges wedges, formats::OutputFile& out);

}  // namespace hetd::fem
