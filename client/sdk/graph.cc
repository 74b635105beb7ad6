#include "hetd/graph.h"

#include <utility>

#include "client/sdk/graph_encoder.h"

namespace hetd {

using internal::GraphEncoder;

Graph::Graph() : encoder_(std::make_unique<GraphEncoder>()) {}
Graph::Graph(const Graph& other) : encoder_(std::make_unique<GraphEncoder>(*other.encoder_)) {}
Graph::Graph(Graph&& other) noexcept : Graph() { std::swap(encoder_, other.encoder_); }
Graph::~Graph() = default;

Graph& Graph::operator=(Graph other) noexcept {
  std::swap(encoder_, other.encoder_);
  return *this;
}

StepId Graph::Add(const Task& task, const StepOptions& options) {
  return encoder_->AddCall(task, options);
}

StepId Graph::Add(const Loop& loop, const StepOptions& options) {
  return encoder_->AddLoop(loop, options);
}

StepId Graph::Repeat(const Graph& body, uint64_t times, const std::optional<Until>& until,
                     const StepOptions& options) {
  return encoder_->AddRepeat(*body.encoder_, times, until, options);
}

StepId Graph::AddResult(const std::string& name, const Tile& tile, const StepOptions& options) {
  return encoder_->AddResult(name, tile, options);
}

uint64_t Graph::steps() const { return encoder_->steps(); }

}  // namespace hetd
