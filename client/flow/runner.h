// Steps a case to its end, and writes its files on the way.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "client/flow/case.h"
#include "client/flow/recorder.h"
#include "client/flow/state_file.h"
#include "hetd/flow/simulation.h"

namespace hetd::flow {

struct StopRule {
  int64_t last_step = 0;
  std::optional<double> steady;  // A tolerance, to stop sooner.
  bool stops_unsettled = false;  // Also once the flow shows that it will never be steady.
};

// A run before its first step. The lattice stands at the step of `history`.
struct Simulation::Start {
  const Job& job;
  Case flow;
  Lattice lattice;
  History history;
  StopRule stop;
  Options options;
  Description description{};
  bool is_resumed = false;
};

// The collection that lists a series of .vti or .vtp files, or nothing for another format.
std::optional<std::string> CollectionPath(const std::string& fields);

// What a run has measured, before it is summed up.
struct Measurements {
  History history;
  Work work;
  double mlups = 0;
  std::optional<double> change;  // Of the velocity over the last interval, as a fraction.
  bool is_unsettled = false;     // It has stopped for that.
  Snapshot last;                 // Its loads are not numbers if no step was taken.
  Recorder::Summary summary{};
};

absl::StatusOr<Measurements> RunToEnd(const Simulation::Start& start, const Control& control);

}  // namespace hetd::flow
