// One kernel of a source file over a range, with its arrays in .npy files, as `het kernel` has it.
// docs/kernels.md has the dialect. Link hetd::graphs. For arrays in buffers, see parallel.h.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "hetd/control.h"
#include "hetd/graphs/graph_file.h"
#include "hetd/job.h"

namespace hetd::graphs {

inline const std::vector<std::string> kReductions = {"sum", "min", "max"};

// The members are named after the command's options, and messages call them by those.
struct KernelOptions {
  formats::Files files() const;

  std::string path;
  std::string name;
  std::vector<int64_t> range;  // An extent for each INDEX.
  // For each parameter: a number, a .npy file's path, or "zeros:N[,M...]".
  std::map<std::string, std::string> arguments{};
  std::string reduce{};                           // By default a sum.
  std::map<std::string, std::string> save{};      // Files, by the names of arrays.
  std::map<std::string, int64_t> by_tile{};       // Halos, by the names of arrays: see ByTile.
  std::map<std::string, std::string> variants{};  // Files, by "cuda", "hip" or "opencl".
  std::vector<int64_t> group_size{};              // The variants'.
};

class KernelFile {
 public:
  // Checks the options and the outputs' paths, and reads the sources. It needs no daemon.
  static absl::StatusOr<KernelFile> Open(KernelOptions options);

  // Compiles the kernel, reads its arrays, runs it, and writes the outputs. What a reduction
  // returns is the outcome's "result".
  absl::StatusOr<Outcome> Run(const Job& job, const Control& control = {}) const;

 private:
  KernelFile(KernelOptions options, Source source)
      : options_(std::move(options)), source_(std::move(source)) {}

  KernelOptions options_;
  Source source_;
};

}  // namespace hetd::graphs
