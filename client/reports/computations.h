// The reports of the libraries' computations.
#pragma once

#include <string>

#include "client/reports/report.h"
#include "hetd/diagnostics/tune.h"
#include "hetd/fem/model.h"
#include "hetd/flow/simulation.h"
#include "hetd/graphs/graph_file.h"
#include "hetd/linear/system.h"
#include "hetd/simulate.h"

namespace hetd::reports {

Report OfSolution(const linear::Solution& solution);
Report OfFem(const fem::Model& model, const fem::Result& result);
// A case before it runs, with its warnings among the lines.
Report OfCase(const flow::Description& flow);
Report OfFlow(const flow::Result& result);
Report OfGraph(const graphs::Outcome& outcome);
Report OfKernel(const graphs::Outcome& outcome);
Report OfTuning(const diagnostics::Tuning& tuning);
Report OfPrediction(const SimulateOptions& options, const Prediction& prediction);

}  // namespace hetd::reports
