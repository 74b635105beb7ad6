// Runs assertions in a child that has entered the sandbox, as on kernels of several ages.
#pragma once

#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <cstdint>
#include <cstdio>
#include <functional>
#include <string>

#include "server/sandbox/landlock.h"
#include "server/sandbox/sandbox.h"
#include "tests/support/status_matchers.h"

namespace hetd::sandbox {

// Returns the child's wait status, which is 0 if it met no failure.
inline int InChild(const std::function<void()>& body) {
  std::fflush(nullptr);
  const pid_t child = fork();
  if (child == 0) {
    body();
    std::fflush(nullptr);
    _exit(testing::Test::HasFailure() ? 1 : 0);
  }
  int status = -1;
  waitpid(child, &status, 0);
  return status;
}

// The errno of a call that returned `result`, or 0 if it succeeded.
inline int ErrorOf(int64_t result) { return result < 0 ? errno : 0; }

// The parameter is a version of Landlock. With 0, seccomp works alone.
class SandboxFixture : public testing::TestWithParam<int> {
 public:
  static constexpr int kNewest = 1000;

  static std::string Name(const testing::TestParamInfo<int>& info) {
    return info.param == kNewest ? "Newest" : "Abi" + std::to_string(info.param);
  }

 protected:
  void SetUp() override {
    if (GetParam() > 0 && LandlockAbi() == 0) GTEST_SKIP() << "this kernel has no Landlock";
  }

  int StatusInside(const Policy& policy, const std::function<void()>& body) {
    return InChild([&] {
      ASSERT_OK(EnterForTesting(policy, GetParam()));
      body();
    });
  }

  void Inside(const Policy& policy, const std::function<void()>& body) {
    EXPECT_EQ(StatusInside(policy, body), 0);
  }
};

}  // namespace hetd::sandbox
