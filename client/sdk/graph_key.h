// What makes two submissions the same to the executor, apart from the values of their parameters.
#pragma once

#include <cstddef>
#include <cstring>
#include <string>
#include <vector>

#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "client/sdk/graph_encoder.h"
#include "hetd/run.h"
#include "proto/lane/lane.h"

namespace hetd::internal {

// It is filled again for each submission, which then allocates nothing.
class GraphKey {
 public:
  // Each returns false for a submission that is not to be kept.
  bool Set(const GraphEncoder& graph, const RunOptions& options);
  // A loop's arguments that are reals or integers count as parameters, and so do a task's reals.
  bool Set(const Loop& loop, const RunOptions& options);
  bool Set(const Task& task, const RunOptions& options);

  absl::string_view bytes() const { return {bytes_.data(), size_}; }
  absl::Span<const lane::Number> values() const { return values_; }

  // The step with those numbers moved into the options, in the order of `values`.
  static Loop WithParameters(Loop loop, RunOptions& options);
  static Task WithParameters(Task task, RunOptions& options);

 private:
  void Begin(char kind, const RunOptions& options);
  void PutBytes(const void* bytes, size_t size);
  template <typename... Plain>
  void Put(const Plain&... plain) {
    (PutBytes(&plain, sizeof(plain)), ...);
  }
  void PutText(const std::string& text);
  void PutTile(const Tile& tile);
  bool PutScalar(const Scalar& scalar);
  bool PutValue(const Scalar& scalar);

  std::vector<char> bytes_;
  size_t size_ = 0;
  std::vector<lane::Number> values_;
};

}  // namespace hetd::internal
