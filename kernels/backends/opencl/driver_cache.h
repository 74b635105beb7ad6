// Where OpenCL drivers keep what they compile, within one user's cache folder and within a size.
#pragma once

#include <cstdint>
#include <filesystem>

#include "base/descriptor.h"

namespace hetd::opencl {

// PoCL never drops an entry, and aborts if one vanishes while it runs. So the drivers' folders go
// by generations: a process keeps the one that was newest at its start, a full one gets a
// successor, and an old one is removed once no process holds it. Any number of threads and
// processes may share a cache. Failures are ignored: a driver does without, or says that it cannot.
class DriverCache {
 public:
  static constexpr int64_t kDefaultLimit = 256 << 20;

  // Generations go in a folder of their own under `cache_directory`. If that is empty, the drivers
  // keep their own habits.
  explicit DriverCache(const std::filesystem::path& cache_directory, int64_t limit = kDefaultLimit);

  const std::filesystem::path& folder() const { return folder_; }

  // Points the drivers at it, through the environment: their own choice is under the home folder,
  // which the sandbox closes. Call it before they load.
  void Export() const;

  // Call it after compiling. It reads the whole folder, which takes too long for each job's start.
  void RetireIfFull() const;

 private:
  std::filesystem::path folder_;
  int64_t generation_ = 0;
  int64_t limit_;
  Descriptor hold_;
};

}  // namespace hetd::opencl
