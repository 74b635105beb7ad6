// Fuzzes the STL reader, and the voxeliser on what it accepts.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "client/flow/voxels.h"
#include "hetd/formats/stl.h"
#include "hetd/lattice.h"
#include "tests/fuzz/check_reader.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using hetd::test::Require;
  const hetd::test::MemoryFile file({reinterpret_cast<const char*>(data), size});
  const auto triangles = hetd::formats::ReadStl(file.path());
  if (!triangles.ok()) {
    hetd::test::CheckRefusal(triangles.status(), file.path());
    return 0;
  }
  const hetd::flow::Block block{{5, 4, 3}};
  const auto mesh =
      hetd::flow::ClosedMesh::Create(*triangles, {.extent = block.extent}, /*keeps_sheets=*/true);
  if (!mesh.ok()) return 0;
  const hetd::flow::Voxels voxels(*mesh, block.extent, 3);
  std::vector<bool> inside(block.cells());
  for (const auto& [z, y, x, length] : voxels.Inside())
    std::fill_n(inside.begin() + block.IndexOf({x, y, z}), length, true);
  block.ForEach([&](const hetd::Cell& cell) {
    for (const hetd::Cell& step : hetd::LatticeDirections(3).subspan(1)) {
      const auto hit = voxels.Cast(cell, step);
      Require(!hit || (hit->distance >= 0 && hit->distance <= 1), "a hit lies on its link");
      const hetd::Cell next = hetd::flow::Moved(cell, step, 1);
      if (step[1] != 0 || step[2] != 0 || !block.Has(next)) continue;
      Require(hit || inside[block.IndexOf(cell)] == inside[block.IndexOf(next)],
              "the surface lies between a cell inside and one outside");
    }
  });
  return 0;
}
