// The back ends that end-to-end cases run on, each behind a daemon and its sandboxed executors.
#pragma once

#include <optional>
#include <ostream>
#include <string>
#include <vector>

#include "hetd/job.h"
#include "tests/e2e/fixture.h"
#include "tests/support/status_matchers.h"

namespace hetd::test {

struct Target {
  std::string name;         // As in the conformance suite. A double's holds "double".
  std::string backend;      // For --devices and --on.
  Environment environment;  // Puts a double in place of the driver.
  Arguments flags;          // More for the daemon.
};

inline void PrintTo(const Target& target, std::ostream* out) { *out << target.name; }

std::vector<Target> Targets();

// Its daemon has the target's back end alone.
class TargetTest : public HetTest, public testing::WithParamInterface<Target> {
 protected:
  // Skips the case, with the back end's reason, if the machine has no such device.
  void SetUp() override;

  static const std::string& backend() { return GetParam().backend; }
  bool has_f64() const { return has_f64_; }

 private:
  bool has_f64_ = false;
};

// The same with a job open.
class TargetJobTest : public TargetTest {
 protected:
  void SetUp() override {
    TargetTest::SetUp();
    if (IsSkipped() || HasFatalFailure()) return;
    ASSERT_OK_AND_ASSIGN(job_, Job::Open({daemon().address()}));
  }

  std::optional<Job> job_;
};

// `./dev gpu-bundle` runs every such suite on each target.
#define HETD_RUN_ON_EVERY_BACKEND(suite)                            \
  INSTANTIATE_TEST_SUITE_P(On, suite, testing::ValuesIn(Targets()), \
                           testing::PrintToStringParamName())

}  // namespace hetd::test
