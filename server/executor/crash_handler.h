// Names the kernel that a crash happened in. UserCodeTracker follows only the job's own code, since
// it takes a lock for every task.
#pragma once

#include "server/link/pages.h"

namespace hetd::executor {

// From now on a fault writes its thread's kernel on `page`, and then takes its usual course.
void InstallCrashHandler(link::DemandPage& page);

}  // namespace hetd::executor
