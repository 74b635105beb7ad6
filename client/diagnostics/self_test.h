// Small computations that prove one device right, each checked in the client by plain loops.
#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "hetd/job.h"

namespace hetd::diagnostics {

// A sound device stays below this.
inline constexpr double kSelfTestLimit = 16;

// Where a self-test runs. When `timeout` passes it returns DeadlineExceeded, with work still going.
struct TestTarget {
  const Job& job;
  std::string device;
  absl::Duration timeout;
};

struct SelfTest {
  const char* name;
  ElementType precision;
  // The worst error, as a multiple of what rounding alone may cause. NaN is a failure too.
  absl::StatusOr<double> (*run)(const TestTarget&);
};

// In each precision that the device has.
std::vector<SelfTest> SelfTestsFor(const DeviceInfo& device);

}  // namespace hetd::diagnostics
