#include "hetd/fem/model.h"

#include <utility>

#include "base/status_macros.h"
#include "client/fem/inputs.h"
#include "client/fem/options.h"
#include "client/fem/runner.h"

namespace hetd::fem {

Model::Model(Options options, std::shared_ptr<const Inputs> inputs)
    : options_(std::move(options)), inputs_(std::move(inputs)) {}

absl::StatusOr<Model> Model::Load(Options options) {
  HETD_RETURN_IF_ERROR(ApplyCaseFile(options));
  HETD_RETURN_IF_ERROR(CheckOptions(options));
  HETD_ASSIGN_OR_RETURN(std::shared_ptr<const Inputs> inputs, Inputs::Load(options));
  return Model(std::move(options), std::move(inputs));
}

const formats::GmshMesh& Model::mesh() const { return inputs_->file; }

absl::StatusOr<Result> Model::Run(const Job& job, const Control& control) const {
  return RunModel(job, *this, *inputs_, control);
}

}  // namespace hetd::fem
