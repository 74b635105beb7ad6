// Steps a case to its end, and writes its files on the way.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "client/flow/case.h"
#include "client/flow/state_file.h"
#include "hetd/flow/simulation.h"

namespace hetd::flow {

struct StopRule {
  int64_t last_step = 0;
  std::optional<double> steady;  // A tolerance, to stop sooner.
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

// The collection that lists a series of .vti files, or nothing for another format.
std::optional<std::string> CollectionPath(const std::string& fields);

// The steps over which the velocity's change is measured: about the time to pass the flow's length.
int64_t SteadyInterval(const Case& flow);

// What a run has measured, before it is summed up.
struct Measurements {
  History history;
  Work work;
  double mlups = 0;
  std::optional<double> change;  // Of the velocity over the last interval, as a fraction.
  FlowField field;
  std::vector<Load> loads;  // Not numbers if no step was taken.
  // A vessel's. With a waveform it is a mean, over this fraction of the last period.
  Reading reading;
  double period_covered = 1;
};

absl::StatusOr<Measurements> RunToEnd(const Simulation::Start& start, const Control& control);

}  // namespace hetd::flow
