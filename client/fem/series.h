// What a run over time records as it goes: frames of its outputs, their .pvd collections, and the
// probes' values.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "client/fem/solution_file.h"
#include "client/formats/vtk.h"
#include "hetd/fem/model.h"

namespace hetd::fem {

// The .pvd outputs, and with `every` one beside each .vtu.
std::vector<std::string> CollectionPaths(const Options& options);

// Refuses an input that one of the frames would replace.
absl::Status CheckFrames(const Options& options);

class Series {
 public:
  // Both must outlive it.
  Series(const Model& model, const SolutionFiles& files);

  bool has_frames() const { return has_frames_; }
  bool HasFrameAt(int64_t step) const;
  // Writes them at once, so that a long run can be watched.
  absl::Status WriteFrames(int64_t step, double time, const Result& result, const Control& control);
  void AddRow(double time, const std::vector<Probe>& probes);

  // The collections and the table. They point into this object.
  std::vector<formats::Output> Outputs() const;

 private:
  const Model& model_;
  const SolutionFiles& files_;
  std::map<std::string, std::vector<formats::VtkFrame>> collections_;
  std::string table_;
  bool has_frames_ = false;
};

}  // namespace hetd::fem
