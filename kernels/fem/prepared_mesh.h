// What a mesh's handle stands for: the mesh, and what the checks of its geometry have found.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "kernels/fem/mesh.h"
#include "scheduler/memory/prepared.h"

namespace hetd::fem {

class PreparedMesh final : public scheduler::Prepared {
 public:
  // With `has_separate_bodies`, it does not look for cells that touch without sharing their nodes.
  static absl::StatusOr<std::shared_ptr<PreparedMesh>> Create(Team& team, Mesh mesh,
                                                              bool has_separate_bodies);
  explicit PreparedMesh(Mesh mesh) : mesh_(std::move(mesh)) {}

  const Mesh& mesh() const { return mesh_; }
  int64_t dimension() const { return mesh_.dimension(); }
  int64_t node_count() const { return mesh_.node_count(); }
  int64_t entries() const { return std::ssize(mesh_.pattern().columns); }

  // Refuses cells that are folded over their neighbours. Ask after integrating: a flat cell has no
  // orientation, so it may seem folded too, and its flatness is the better explanation.
  const absl::Status& folds() const { return folds_; }
  // Where cells touch without sharing their nodes, for a person; or empty.
  const std::string& unglued() const { return unglued_; }

  std::vector<std::shared_ptr<scheduler::Buffer>> buffers() const override;

 private:
  const Mesh mesh_;
  absl::Status folds_;
  std::string unglued_;
};

}  // namespace hetd::fem
