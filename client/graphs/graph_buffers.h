// The buffers of a graph file, from their declarations to their output files.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "client/graphs/graph_text.h"
#include "hetd/formats/matrix.h"
#include "hetd/formats/outputs.h"
#include "hetd/job.h"

namespace hetd::graphs {

struct GraphBuffer {
  // Gives the buffer its values, if it has any.
  absl::Status Load();
  // Opens a read view, and adds what that fetched to `bytes_copied`.
  absl::StatusOr<formats::Output> ReadBack(int64_t& bytes_copied) const;

  const v1::GraphFile::Buffer* declaration = nullptr;
  BufferSpec spec;
  int rank = 2;  // Of the output.
  std::string input_path;
  std::string output_path;
  std::unique_ptr<formats::MatrixReader> input;
  std::optional<Buffer> buffer;  // Once created.
};

using GraphBuffers = std::map<std::string, GraphBuffer>;

// Checks the declarations against --in and --out, and settles the shapes. Reads headers only, and
// needs no daemon. `file` must outlive the result. A refusal names the buffer or the option.
absl::StatusOr<GraphBuffers> PlanBuffers(const v1::GraphFile& file, const Parameters& parameters,
                                         const std::map<std::string, std::string>& inputs,
                                         const std::map<std::string, std::string>& outputs);

absl::Status CreateBuffers(const Job& job, GraphBuffers& buffers);

}  // namespace hetd::graphs
