// A solution on its mesh, as the files that -o names.
#pragma once

#include <future>
#include <optional>
#include <string>

#include "client/fem/vtk_grid.h"
#include "hetd/fem/model.h"
#include "hetd/formats/outputs.h"

namespace hetd::fem {

// Whether it ends in .vtu or .pvd.
bool IsForVtk(const std::string& path);

class SolutionFiles {
 public:
  // `model` must outlive it. A thread lists the cells for VTK while the executor solves.
  explicit SolutionFiles(const Model& model);

  // As .vtu, .png or .npy, whichever `path` ends in. `time` is for a picture's title. This object
  // and the result must outlive what it returns.
  formats::Output OutputOf(const std::string& path, const Result& result,
                           std::optional<double> time) const;

 private:
  const Model& model_;
  std::shared_future<VtkGrid> grid_;
};

}  // namespace hetd::fem
