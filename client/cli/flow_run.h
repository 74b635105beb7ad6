// Steps a case to its end, and writes its files on the way.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/clock.h"
#include "client/cli/option.h"
#include "client/cli/outputs.h"
#include "client/cli/report.h"
#include "client/flow/case.h"
#include "client/flow/picture.h"
#include "client/flow/state_file.h"

namespace hetd::cli {

struct FlowPlan {
  int64_t last_step = 0;
  std::optional<double> steady;  // A tolerance, to stop sooner.
  ComputeOptions compute;

  std::vector<std::string> fields;
  flow::Quantity pictured = flow::Quantity::kSpeed;
  int64_t every = 0;  // The steps between the frames of a series, or 0 for none.
  std::string state;
  std::string forces;
  std::string checkpoint;
  absl::Duration checkpoint_every = absl::Minutes(10);
};

// The collection that lists a series of .vti files, or nothing for another format.
std::optional<std::string> CollectionPath(const std::string& fields);

// The steps over which the velocity's change is measured: about the time to pass the flow's length.
int64_t SteadyInterval(const flow::Case& flow);

struct FlowResult {
  flow::History history;
  Work work;
  double mlups = 0;
  std::optional<double> change;  // Of the velocity over the last interval, as a fraction.
  FlowField field;
  std::vector<Load> loads;  // Not numbers if no step was taken.
  // A vessel's. With a waveform it is a mean, over this fraction of the last period.
  flow::Reading reading;
  double period_covered = 1;
  PendingOutputs outputs;  // Those of the end of the run.
};

// `lattice` stands at the step of `history`.
absl::StatusOr<FlowResult> RunFlow(const Job& job, const flow::Case& flow, const Lattice& lattice,
                                   const FlowPlan& plan, flow::History history);

}  // namespace hetd::cli
