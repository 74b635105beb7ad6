// Tiles as a graph file writes them, such as "inout a(1, 2).T". graph_file.proto has the grammar.
#pragma once

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "client/graphs/graph_buffers.h"
#include "hetd/task.h"

namespace hetd::graphs {

// The buffers have been created. The tile lies within its buffer, and a refusal quotes `text`.
absl::StatusOr<Operand> ParseOperand(absl::string_view text, const GraphBuffers& buffers);

}  // namespace hetd::graphs
