// What het lbm says of a case before it runs, and afterwards.
#pragma once

#include <string>
#include <vector>

#include "client/cli/flow_run.h"
#include "client/cli/report.h"

namespace hetd::cli {

// Lines for a person, with the case's warnings.
std::string DescribeCase(const flow::Case& flow);

Report ReportFlow(const flow::Case& flow, const FlowPlan& plan, const FlowResult& result);

}  // namespace hetd::cli
