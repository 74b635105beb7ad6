// The graphs that a client has asked the executor to keep, so that it can repeat them.
#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>

#include "absl/status/statusor.h"
#include "hetd/v1/graph.pb.h"
#include "hetd/v1/hetd.pb.h"
#include "proto/wire.h"
#include "scheduler/runtime/shortcut.h"
#include "server/executor/program.h"

namespace hetd::executor {

// A Submit whose graph has been parsed, and whose options have been checked.
struct Submission {
  std::shared_ptr<const v1::Body> graph;
  v1::Submit options;  // Without the graph.
  scheduler::DeviceSet devices = 0;
  scheduler::Policy* policy = nullptr;
};

struct KeptGraph {
  Submission submission;
  uint64_t id = 0;
  size_t bytes = 0;

  // For the thread whose turn it is to handle requests. The program is as it was last accepted, and
  // the shortcut is that program's, if it has been asked for and there is one.
  std::shared_ptr<Program> program;
  std::shared_ptr<scheduler::Shortcut> shortcut;
  bool lacks_shortcut = false;
  bool has_pattern = false;  // The client has had a whole report of that shortcut.

  // Any thread may use these.
  std::atomic<int> runs_in_graph = 0;
  std::atomic<bool> was_one_host_task = false;  // Its latest run in the graph.
  scheduler::Forecast forecast;
};

// For the thread whose turn it is to handle requests.
class KeptGraphs {
 public:
  // Takes the place of the graph in the same slot. Null if there is no room for it.
  std::shared_ptr<KeptGraph> Add(uint64_t id, const Submission& submission);
  absl::StatusOr<const std::shared_ptr<KeptGraph>*> Find(uint64_t id) const;

  // How many more steps may be kept in their decoded form, which is ten times as large.
  int64_t room_for_steps() const;
  // `program` may be null.
  void SetProgram(KeptGraph& graph, std::shared_ptr<Program> program);
  // A program keeps its buffers alive, so those that name a freed one are dropped.
  void NoteFreed(uint64_t buffer);

 private:
  std::array<std::shared_ptr<KeptGraph>, wire::kKeptGraphs> slots_;
  size_t bytes_ = 0;
  int64_t steps_ = 0;
  // How many of the programs name each buffer.
  absl::flat_hash_map<uint64_t, int> namings_;
};

}  // namespace hetd::executor
