// A user's cost model between jobs: one versioned file in their cache folder.
#pragma once

#include <filesystem>
#include <mutex>
#include <string>
#include <vector>

#include "hetd/v1/hetd.pb.h"
#include "scheduler/placement/cost_model.h"

namespace hetd::executor {

// Thread-safe, and any number of jobs may share the file. Nothing about it is ever an error: one
// that is damaged is renamed, and one of a later version is left alone, each with a warning.
class ModelStore {
 public:
  // Reads the file. `inventory` has the probe's rates.
  ModelStore(const std::filesystem::path& cache_directory, const v1::Inventory& inventory);

  // What the job starts from.
  scheduler::ModelData knowledge() const;
  // That, with all that `model` has learned since.
  v1::Model Current(scheduler::CostModel& model) const;

  // Adds the job's lessons to the file, if it has computed for long enough since it last did that
  // the write costs it next to nothing.
  void SaveIfDue(scheduler::CostModel& model);

  // Each is given once.
  std::vector<std::string> TakeWarnings();

 private:
  // What the file has that holds for these devices.
  v1::Model Read(const v1::Model& devices);
  void Warn(std::string warning);

  const std::filesystem::path path_;
  std::mutex mutex_;
  bool is_writable_ = true;
  double saved_at_ = 0;  // In CostModel::spent().
  std::vector<std::string> warnings_;
  v1::Model first_;
};

}  // namespace hetd::executor
