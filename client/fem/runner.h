// One run of a model: its calls of the SDK, and its output files.
#pragma once

#include "absl/status/statusor.h"
#include "client/fem/inputs.h"
#include "hetd/fem/model.h"

namespace hetd::fem {

absl::StatusOr<Result> RunModel(const Job& job, const Model& model, const Inputs& inputs,
                                const Control& control);

}  // namespace hetd::fem
