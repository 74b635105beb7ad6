// The back ends that the conformance suite runs on, and the fixture that gives a case its device.
#pragma once

#include <memory>
#include <ostream>
#include <vector>

#include "absl/status/statusor.h"
#include "gtest/gtest.h"
#include "kernels/backends/backend.h"

namespace hetd::conformance {

struct Target {
  const char* name;
  absl::StatusOr<backends::Devices> (*discover)(const backends::BackendOptions&);
  // Set before the device's first use. A device that lacks it is a skip.
  scheduler::MemoryMode memory_mode = scheduler::MemoryMode::kCopy;
  // Optional. Makes the driver fail as it does once the device is gone, for work that is queued
  // from then on. The next `discover` must give a sound device again.
  void (*lose_device)(scheduler::Device&) = nullptr;
};

inline void PrintTo(const Target& target, std::ostream* out) { *out << target.name; }

std::vector<Target> Targets();

class TargetTest : public testing::TestWithParam<Target> {
 protected:
  // Skips the case, with the back end's reason, if the machine has no such device.
  void SetUp() override;

  scheduler::Device& device() { return *device_; }
  scheduler::Queue& queue() { return *queue_; }

 private:
  std::unique_ptr<scheduler::Device> device_;
  std::unique_ptr<scheduler::Queue> queue_;
};

#define HETD_RUN_ON_EVERY_TARGET(suite) \
  INSTANTIATE_TEST_SUITE_P(, suite, testing::ValuesIn(Targets()), testing::PrintToStringParamName())

}  // namespace hetd::conformance
