#include "kernels/fem/prepared_mesh.h"

#include "base/status_macros.h"
#include "kernels/fem/contact.h"
#include "kernels/fem/faces.h"

namespace hetd::fem {

absl::StatusOr<std::shared_ptr<PreparedMesh>> PreparedMesh::Create(Team& team, Mesh mesh,
                                                                   bool has_separate_bodies) {
  auto result = std::make_shared<PreparedMesh>(std::move(mesh));
  const absl::StatusOr<LargeVector<Side>> boundary = FindBoundary(team, result->mesh_);
  if (absl::IsInvalidArgument(boundary.status())) {
    result->folds_ = boundary.status();
    return result;
  }
  HETD_RETURN_IF_ERROR(boundary.status());
  if (has_separate_bodies) return result;
  HETD_ASSIGN_OR_RETURN(result->unglued_, FindUngluedContact(team, result->mesh_, *boundary));
  return result;
}

std::vector<std::shared_ptr<scheduler::Buffer>> PreparedMesh::buffers() const {
  std::vector<std::shared_ptr<scheduler::Buffer>> all = {mesh_.point_buffer()};
  for (const Block& block : mesh_.blocks()) all.push_back(block.buffer);
  return all;
}

}  // namespace hetd::fem
