// Packs a graph's steps into task batches. proto/hetd/v1/graph.proto has the grammar.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "client/sdk/module.h"
#include "hetd/graph.h"
#include "hetd/v1/graph.pb.h"
#include "proto/wire.h"

namespace hetd::internal {

class GraphEncoder {
 public:
  StepId AddCall(const Task& task, const StepOptions& options);
  StepId AddLoop(const Loop& loop, const StepOptions& options);
  StepId AddRepeat(GraphEncoder body, uint64_t times, const std::optional<Until>& until,
                   const StepOptions& options);
  StepId AddResult(const std::string& name, const Tile& tile, const StepOptions& options);

  const v1::Body& body() const { return body_; }
  const Modules& modules() const { return modules_; }
  uint64_t steps() const { return steps_; }
  // Steps are only ever added, so this and their number stand for the graph's contents.
  uint64_t identity() const { return identity_.number; }

  static const Module& ModuleOf(const Loop& loop) { return *loop.kernel.source.module_; }

 private:
  // No two objects have the same, so a copy has another.
  struct Identity {
    Identity();
    Identity(const Identity&) : Identity() {}
    Identity& operator=(const Identity&) = delete;

    const uint64_t number;
  };

  // Writes a step's tag and order, in a new batch if the last is full.
  StepId Begin(wire::StepTag tag, const StepOptions& options);
  void MarkAwaited(uint64_t step);

  template <typename... Numbers>
  void Put(Numbers... numbers);
  void PutName(const std::string& name);
  void PutModule(const std::shared_ptr<const Module>& module);
  void PutArgument(const Argument& argument);
  void PutTile(const Tile& tile);
  void PutScalar(const Scalar& scalar);
  v1::TaskBatch& batch() { return *body_.mutable_batches(body_.batches_size() - 1); }

  Identity identity_;
  v1::Body body_;
  Modules modules_;                    // That it names, in loops too.
  std::vector<uint64_t> first_steps_;  // Of each batch.
  uint64_t steps_ = 0;
  absl::flat_hash_set<uint64_t> awaited_;
  // Of the last batch: its size apart from its code, and its names.
  size_t bytes_ = 0;
  absl::flat_hash_map<std::string, uint64_t> names_;
};

}  // namespace hetd::internal
