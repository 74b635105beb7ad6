// A vessel's inflow from a table of time and flow.
#pragma once

#include "absl/status/status.h"
#include "hetd/flow/settings.h"

namespace hetd::flow {

// Reads VesselSettings::waveform into the inflow's samples and period, and the flow rate. A flow
// rate or a Reynolds number that is given already becomes the table's mean.
absl::Status ApplyWaveformFile(Settings& settings);

}  // namespace hetd::flow
