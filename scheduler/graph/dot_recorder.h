// Writes a run's tasks and dependencies in Graphviz's language, as the graph infers them.
#pragma once

#include <cstdint>
#include <string>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "scheduler/operation/call.h"

namespace hetd::scheduler {

class DotRecorder {
 public:
  // The text must fit in one message. Past this size it ends, with a label that says so.
  static constexpr size_t kMaxBytes = 48 << 20;

  void AddTask(uint64_t serial, const Call& call);
  // An edge to the task added last. Tasks of other runs are left out.
  void AddEdge(uint64_t from_serial);

  bool full() const { return text_.size() >= kMaxBytes; }
  std::string Text() const;

 private:
  std::string text_;
  absl::flat_hash_map<uint64_t, int64_t> nodes_;  // By serial.
  absl::flat_hash_set<int64_t> predecessors_;     // Of the last node.
};

}  // namespace hetd::scheduler
