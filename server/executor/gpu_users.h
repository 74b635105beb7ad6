// An executor that serves no job, and tells the daemon who is computing on the NVIDIA GPUs.
#pragma once

#include "absl/status/status.h"
#include "hetd/v1/hetd.pb.h"

namespace hetd::executor {

// Sends Ready, and then GpuUsers every second. Returns the reason that it cannot go on.
absl::Status ReportGpuUsers(const v1::Inventory& inventory, int socket);

}  // namespace hetd::executor
