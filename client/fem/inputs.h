// A model's mesh, materials, conditions and probes, from its options to the arrays that the SDK
// takes.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "absl/status/statusor.h"
#include "client/fem/elastic_inputs.h"
#include "client/fem/probes.h"
#include "client/fem/scalar_inputs.h"
#include "hetd/fem/model.h"

namespace hetd::fem {

// Its members point into one another, so it stays where it is.
class Inputs {
 public:
  static absl::StatusOr<std::shared_ptr<const Inputs>> Load(const Options& options);

  // It points into this object.
  Mesh AsMesh() const;

  formats::GmshMesh file;
  // One of these two is set.
  std::optional<ScalarInputs> scalar;
  std::optional<ElasticInputs> elastic;
  std::vector<ProbeSite> probes;

 private:
  bool has_separate_bodies_ = false;
};

}  // namespace hetd::fem
