// The steps of a graph file, as a Graph.
#pragma once

#include "absl/status/statusor.h"
#include "client/graphs/graph_buffers.h"
#include "client/graphs/graph_text.h"
#include "hetd/graph.h"

namespace hetd::graphs {

// The buffers have been created. A refusal names the step, as in "steps[2].repeat.steps[0]".
// Whether a kernel exists and takes its tiles is for the executor to say.
absl::StatusOr<Graph> BuildGraph(const v1::GraphFile& file, const Parameters& parameters,
                                 const GraphBuffers& buffers);

}  // namespace hetd::graphs
