// A run's report and trace as the protocol's messages.
#pragma once

#include "hetd/v1/hetd.pb.h"
#include "scheduler/graph/run.h"
#include "server/messages/model.h"

namespace hetd::messages {

// `devices` are the runtime's, in order.
v1::RunReport ToWire(scheduler::RunReport report, const Devices& devices);

// What a trace's numbers refer to.
struct TraceFrame {
  const Devices& devices;
  double origin;  // The time that counts as 0.
};
v1::Trace ToWire(const scheduler::Trace::Spans& spans, const TraceFrame& frame);

}  // namespace hetd::messages
