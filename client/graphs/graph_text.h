// Reading a graph file, and the names and scalars in it.
#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "hetd/task.h"
#include "hetd/v1/graph_file.pb.h"

namespace hetd::graphs {

// A refusal names the file, and the line or the field.
absl::StatusOr<v1::GraphFile> ReadGraphFile(const std::string& path);

// The other refusals here give the cause alone, and the caller adds the place.

// Refuses what cannot be the name of a parameter, a buffer or a result.
absl::Status CheckName(absl::string_view name);

// NotFound for a `kind` of thing, such as "buffer", that the file does not declare.
absl::Status Unknown(absl::string_view kind, absl::string_view name);

// The values of a file's parameters.
class Parameters {
 public:
  // `settings` replace the defaults, as --set gives them.
  static absl::StatusOr<Parameters> Bind(const v1::GraphFile& file,
                                         const std::map<std::string, std::string>& settings);

  // A number, never a Parameter. Whole numbers are integers, which kernels also take for reals.
  absl::StatusOr<Scalar> Evaluate(const google::protobuf::Value& scalar) const;
  absl::StatusOr<int64_t> EvaluateCount(const google::protobuf::Value& scalar, int64_t least) const;

 private:
  std::map<std::string, Scalar> values_;
};

}  // namespace hetd::graphs
