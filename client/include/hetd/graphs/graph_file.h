// A task graph from a JSON file, with its buffers in matrix files, as `het run` has it.
// docs/graph-files.md has the format. Link hetd::graphs.
//
//   auto file = graphs::GraphFile::Open({.path = "product.json", .inputs = {{"a", "a.npy"}}});
//   auto outcome = std::move(*file).Run(job);
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "hetd/control.h"
#include "hetd/job.h"

namespace hetd::graphs {

// Messages call the members by the command's options: --in, --out, --set and --dot.
struct GraphOptions {
  formats::Files files() const;

  std::string path;
  std::map<std::string, std::string> inputs{};  // Matrix files, by the names of buffers.
  std::map<std::string, std::string> outputs{};
  std::map<std::string, std::string> parameters{};  // Each is a number, "true" or "false".
  std::string dot{};                                // A file for the tasks that ran.
};

struct Outcome {
  // Reals and integers apart, so that neither is rounded.
  std::map<std::string, double> results;
  std::map<std::string, int64_t> integer_results;
  std::map<std::string, Buffer> buffers;  // By name, as the run has left them.
  std::vector<std::string> warnings;
  Work work;
};

class GraphFile {
 public:
  // Checks the file and the outputs' paths, and reads the inputs' headers. It needs no daemon.
  static absl::StatusOr<GraphFile> Open(GraphOptions options);

  GraphFile(GraphFile&& other) noexcept;
  ~GraphFile();

  // Reads the inputs, runs the graph, and writes the outputs.
  absl::StatusOr<Outcome> Run(const Job& job, const Control& control = {}) &&;

 private:
  struct State;
  explicit GraphFile(std::unique_ptr<State> state);

  std::unique_ptr<State> state_;
};

}  // namespace hetd::graphs
