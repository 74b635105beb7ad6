#include "server/executor/crash_handler.h"

#include <sys/mman.h>

#include <csignal>
#include <cstdlib>

#include "gtest/gtest.h"
#include "scheduler/runtime/running_kernel.h"

namespace hetd::executor {
namespace {

TEST(CrashHandlerDeathTest, ACrashLeavesItsKernelsNameAndItsSignal) {
  auto* const page =
      static_cast<link::DemandPage*>(mmap(nullptr, sizeof(link::DemandPage), PROT_READ | PROT_WRITE,
                                          MAP_SHARED | MAP_ANONYMOUS, -1, 0));
  const auto crash = [page] {
    InstallCrashHandler(*page);
    scheduler::running_kernel = "spmv";
    std::abort();
  };
  EXPECT_EXIT(crash(), testing::KilledBySignal(SIGABRT), "");
  EXPECT_STREQ(page->running.data(), "spmv");
  EXPECT_EQ(page->is_running, 1);
  munmap(page, sizeof *page);
}

}  // namespace
}  // namespace hetd::executor
