// A real daemon and a job on it, for tests of the SDK.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "gtest/gtest.h"
#include "hetd/hetd.h"
#include "tests/support/daemon.h"
#include "tests/support/reference.h"
#include "tests/support/status_matchers.h"

namespace hetd::test {

inline constexpr uint64_t kForever = ~uint64_t{0};

inline auto IsInvalid(const char* text) {
  return FailsWith(absl::StatusCode::kInvalidArgument, text);
}

class SdkTest : public testing::Test {
 protected:
  virtual std::vector<std::string> Flags() const { return {"--devices", "cpu"}; }
  virtual Environment Variables() const { return {}; }
  // For cases that change the daemon, or that look at all of it.
  virtual bool NeedsOwnDaemon() const { return false; }

  void SetUp() override {
    ASSERT_OK_AND_ASSIGN(daemon_, NeedsOwnDaemon() ? Daemon::Start(Flags(), Variables())
                                                   : Daemon::Shared(Flags(), Variables()));
    ASSERT_OK_AND_ASSIGN(job_, Job::Open({daemon_->address()}));
  }

  // The report of a graph, a task or a loop, which must succeed.
  RunReport Complete(const auto& work, const RunOptions& options = {}) const {
    const hetd::Run run = job_->Submit(work, options);
    EXPECT_OK(run.Wait());
    return run.report();
  }

  template <typename T = double>
  Buffer Store(const Dense& a, const BufferOptions& options = {}) const {
    const Buffer buffer = job_->CreateMatrix<T>(a.rows, a.cols, options).value();
    const View<T> view = buffer.Overwrite<T>().value();
    for (int64_t i = 0; i < a.rows * a.cols; ++i) view(i % a.rows, i / a.rows) = a.values[i];
    return buffer;
  }
  template <typename T = double>
  static Dense Load(const Buffer& buffer) {
    Dense a(buffer.rows(), buffer.cols());
    const View<const T> view = buffer.Read<T>().value();
    for (int64_t i = 0; i < a.rows * a.cols; ++i) a.values[i] = view(i % a.rows, i / a.rows);
    return a;
  }
  Buffer Number(double value) const {
    Dense a(1, 1);
    a(0, 0) = value;
    return Store(a);
  }
  static double ValueOf(const Buffer& number) { return Load(number)(0, 0); }

  // A run that goes on adding 1 to `count` until it is cancelled.
  static Graph Endless(const Buffer& one, const Buffer& count) {
    Graph body, loop;
    body.Add(Axpy(1.0, one, count));
    loop.Repeat(body, kForever);
    return loop;
  }

  std::shared_ptr<Daemon> daemon_;
  std::optional<Job> job_;
};

// The CPU, and two OpenCL devices with memory of their own.
class ThreeDevicesTest : public SdkTest {
 protected:
  std::vector<std::string> Flags() const override {
    return {"--devices", "cpu,opencl", "--memory-mode", "opencl=copy"};
  }
  Environment Variables() const override { return {{"POCL_DEVICES", "pthread pthread"}}; }
};

}  // namespace hetd::test
