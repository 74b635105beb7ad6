// A solution on its mesh, as the files that -o names.
#pragma once

#include <optional>
#include <string>

#include "hetd/fem/model.h"
#include "hetd/formats/outputs.h"

namespace hetd::fem {

// As .vtu with the cells in the file's order, as .png or as .npy, whichever `path` ends in. `time`
// is for a picture's title. The model and the result must outlive what it returns.
formats::Output SolutionOutput(const std::string& path, const Model& model, const Result& result,
                               std::optional<double> time);

}  // namespace hetd::fem
