// An elastic problem's materials, supports and loads, as the SDK's arrays, and the forces that a
// solution has on them.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "client/fem/cell_sets.h"
#include "client/fem/expression.h"
#include "hetd/fem/model.h"

namespace hetd::fem {

class ElasticInputs {
 public:
  // `file` must outlive it.
  explicit ElasticInputs(const formats::GmshMesh& file) : file_(file) {}
  ElasticInputs(const ElasticInputs&) = delete;
  ElasticInputs& operator=(const ElasticInputs&) = delete;

  absl::Status Load(const Options& options);

  const SetNumbers& sets() const { return sets_; }
  const ElasticProblem& problem() const { return problem_; }

  Forces ForcesOf(const ElasticSolution& solution) const;

 private:
  struct Support {
    std::string group;
    std::vector<int64_t> places;  // In `fixed_`, of those for which it is the last condition.
  };
  // For each axis of the mesh. Nothing stands for a part that is empty.
  using Components = std::vector<std::optional<Expression>>;

  absl::Status LoadMaterials(const Options& options);
  absl::StatusOr<Components> ComponentsOf(const char* flag, const Values& given) const;
  absl::StatusOr<Components> AxesOf(const Values& given) const;
  absl::Status AddSupport(const char* flag, const std::string& group, const Components& values);
  absl::Status AddPressure(const GroupValues& given);
  absl::Status AddTraction(const GroupValues& given);

  const formats::GmshMesh& file_;
  SetNumbers sets_;
  std::vector<Support> supports_;
  std::vector<double> fixed_, loads_;
  ElasticProblem problem_;
};

}  // namespace hetd::fem
