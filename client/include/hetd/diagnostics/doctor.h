// What is wrong with a node's back ends, and whether each device computes correctly, as
// `het doctor` finds them. Link hetd::diagnostics.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "hetd/control.h"
#include "hetd/node.h"
#include "hetd/tile.h"

namespace hetd::diagnostics {

// A good limit for each self-test. A cold compilation of a vendor's BLAS takes tens of seconds.
inline constexpr absl::Duration kSelfTestTimeout = absl::Minutes(2);

struct TestResult {
  std::string name;
  ElementType precision;
  double seconds = 0;
  // The worst error, as a multiple of what rounding alone may cause. None if it did not finish.
  std::optional<double> scaled_error;
  std::string failure;  // Empty for a pass.
};

struct DeviceResult {
  DeviceInfo device;
  std::vector<TestResult> tests;
  bool passed = true;
};

struct Diagnosis {
  Inventory inventory;
  std::vector<DeviceResult> devices;
  std::vector<std::string> warnings;
  absl::Status verdict;  // It names the devices that have failed.
};

// Tests the devices in `control.on`, or all, each in a job of its own. `control.timeout` is for
// each self-test, and `is_cancelled` is asked between them.
absl::StatusOr<Diagnosis> Diagnose(const ConnectOptions& connection = {},
                                   const Control& control = {.timeout = kSelfTestTimeout});

}  // namespace hetd::diagnostics
