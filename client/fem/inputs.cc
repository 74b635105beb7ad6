#include "client/fem/inputs.h"

#include "absl/strings/str_format.h"
#include "base/status_context.h"
#include "base/status_macros.h"

namespace hetd::fem {
namespace {

absl::Status CheckWhole(const formats::GmshMesh& file) {
  if (file.absent_volume) {
    return absl::InvalidArgumentError(absl::StrFormat(
        "%1$s %2$d borders the mesh but has no cells in the file, so it would count as a "
        "void. Gmsh saves only the %1$ss that are in a physical group, so put it in one, or if "
        "the void is meant, give --separate-bodies",
        file.dimension == 3 ? "volume" : "surface", *file.absent_volume));
  }
  if (file.lone_partition == 0) return absl::OkStatus();
  return absl::InvalidArgumentError(absl::StrFormat(
      "this is one file of a split mesh, with only partition %d, so its cuts would count as "
      "walls. Save the mesh whole, with Mesh.PartitionSplitMeshFiles = 0, or if that is meant, "
      "give --separate-bodies",
      file.lone_partition));
}

}  // namespace

absl::StatusOr<std::shared_ptr<const Inputs>> Inputs::Load(const Options& options) {
  auto inputs = std::make_shared<Inputs>();
  inputs->has_separate_bodies_ = options.separate_bodies;
  formats::GmshMesh& file = inputs->file;
  HETD_ASSIGN_OR_RETURN(file, formats::ReadGmsh(options.mesh));
  if (options.order) HETD_RETURN_IF_ERROR(WithContext("--order", SetOrder(file, *options.order)));
  HETD_RETURN_IF_ERROR(options.is_elastic() ? inputs->elastic.emplace(file).Load(options)
                                            : inputs->scalar.emplace(file).Load(options));
  if (options.solves() && !options.separate_bodies)
    HETD_RETURN_IF_ERROR(WithContext(options.mesh, CheckWhole(file)));
  for (const std::vector<double>& place : options.probes) {
    const absl::StatusOr<ProbeSite> site = ProbeSite::Find(file, place);
    if (!site.ok()) return WithContext("--probe", site.status());
    inputs->probes.push_back(*site);
  }
  return inputs;
}

Mesh Inputs::AsMesh() const {
  Mesh mesh = file.AsMesh();
  mesh.has_separate_bodies = has_separate_bodies_;
  const SetNumbers& sets = scalar ? scalar->sets() : elastic->sets();
  for (size_t block = 0; const auto kind : file.cell_kinds())
    mesh.blocks[block++].sets = sets[kind];
  return mesh;
}

}  // namespace hetd::fem
