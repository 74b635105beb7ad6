// What an executor must still be able to do, with the real libraries, and what Enter reports.

#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <fcntl.h>
#include <hwloc.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/socket.h>

#include <csignal>
#include <cstdlib>
#include <filesystem>
#include <future>
#include <string>
#include <thread>
#include <vector>

#include "base/mapping.h"
#include "base/shared_library.h"
#include "base/unix_socket.h"
#include "tests/server/sandbox/sandbox_fixture.h"
#include "tests/support/files.h"

namespace hetd::sandbox {
namespace {

using ::testing::Contains;
using ::testing::HasSubstr;

TEST(SandboxEnter, ReportsWhatTheKernelEnforces) {
  EXPECT_EQ(InChild([] {
              ASSERT_OK_AND_ASSIGN(const Report report, Enter({}));
              EXPECT_EQ(report.landlock_abi, LandlockAbi());
              EXPECT_TRUE(report.seccomp);
              EXPECT_EQ(report.gaps.empty(), report.landlock_abi >= kAbiWithScopes);
            }),
            0);
}

TEST(SandboxEnter, ReportsAKernelWithoutLandlockAsAGap) {
  EXPECT_EQ(InChild([] {
              ASSERT_OK_AND_ASSIGN(const Report report, EnterForTesting({}, 0));
              EXPECT_EQ(report.landlock_abi, 0);
              EXPECT_THAT(report.gaps, Contains(HasSubstr("read and write every file")));
            }),
            0);
}

TEST(SandboxEnter, RefusesAProcessWithTwoThreads) {
#ifdef __SANITIZE_THREAD__
  GTEST_SKIP() << "the check is off under ThreadSanitizer";
#endif
  EXPECT_EQ(InChild([] {
              std::promise<void> done;
              const std::jthread other([&] { done.get_future().wait(); });
              EXPECT_THAT(Enter({}),
                          test::FailsWith(absl::StatusCode::kFailedPrecondition, "thread"));
              done.set_value();
            }),
            0);
}

class Allows : public SandboxFixture {
 protected:
  test::TemporaryDirectory folder_;
  Policy policy_{.writable = {folder_.path()}};
};
INSTANTIATE_TEST_SUITE_P(Sandbox, Allows, testing::Values(2, Allows::kNewest), Allows::Name);

TEST_P(Allows, ThePathsOfThePolicy) {
  test::WriteFile(folder_ / "in", "input");
  test::WriteFile(folder_ / "out", "stale output");
  const Policy single_files{.readable = {folder_ / "in", folder_ / "missing"},
                            .writable = {folder_ / "out", folder_ / "in/not-a-folder"}};
  Inside(single_files, [&] { test::WriteFile(folder_ / "out", test::ReadFile(folder_ / "in")); });
  EXPECT_EQ(test::ReadFile(folder_ / "out"), "input");

  Inside(policy_, [&] {
    std::filesystem::create_directory(folder_ / "sub");
    test::WriteFile(folder_ / "sub/a", "moved");
    std::filesystem::rename(folder_ / "sub/a", folder_ / "sub/b");
    EXPECT_EQ(test::ReadFile(folder_ / "sub/b"), "moved");
    EXPECT_EQ(std::filesystem::remove_all(folder_ / "sub"), 2);
  });
}

TEST_P(Allows, TheBaseline) {
  Inside({}, [] {
    for (const char* path : {"/proc/cpuinfo", "/proc/meminfo", "/proc/self/maps", "/proc/self/exe",
                             "/sys/devices/system/cpu/online", "/dev/urandom"}) {
      EXPECT_EQ(ErrorOf(open(path, O_RDONLY)), 0) << path;
    }
    EXPECT_EQ(ErrorOf(open("/dev/null", O_WRONLY | O_TRUNC)), 0);
  });
}

TEST_P(Allows, ProgramsButNoPrivileges) {
  // A child has no /proc/self unless the policy grants it.
  Inside({.readable = {"/proc"}, .writable = {folder_.path()}}, [&] {
    // NOLINTNEXTLINE(bugprone-command-processor): a shell is the child that is meant.
    ASSERT_EQ(std::system(("cat /proc/self/status >" + folder_ / "status").c_str()), 0);
    for (const std::string& path : {std::string("/proc/self/status"), folder_ / "status"}) {
      const std::string status = test::ReadFile(path);
      EXPECT_THAT(status, HasSubstr("CapPrm:\t0000000000000000"));
      EXPECT_THAT(status, HasSubstr("CapEff:\t0000000000000000"));
      EXPECT_THAT(status, HasSubstr("NoNewPrivs:\t1"));
    }
  });
}

TEST_P(Allows, SignalsToItself) {
  const int aborted = StatusInside({}, [] {
    const rlimit no_core{};
    setrlimit(RLIMIT_CORE, &no_core);
    std::thread(std::abort).join();
  });
  EXPECT_EQ(WTERMSIG(aborted), SIGABRT);
  EXPECT_EQ(WTERMSIG(StatusInside({}, [] { raise(SIGTERM); })), SIGTERM);
  EXPECT_EQ(WTERMSIG(StatusInside({}, [] { kill(getpid(), SIGKILL); })), SIGKILL);
}

TEST_P(Allows, MappingAMemfdThatCameOverAnInheritedSocket) {
  int pair[2];
  ASSERT_EQ(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, pair), 0);
  const Descriptor daemon(pair[0]);
  const Descriptor executor(pair[1]);
  const Descriptor memory(memfd_create("buffer", 0));
  ASSERT_EQ(ftruncate(memory.get(), 1), 0);
  ASSERT_OK(SendSome(daemon.get(), "?", memory.get()));

  char byte = 0;
  std::vector<Descriptor> passed;
  Inside({}, [&] {
    ASSERT_OK(ReceiveSome(executor.get(), {&byte, 1}, &passed));
    ASSERT_EQ(passed.size(), 1);
    ASSERT_OK_AND_ASSIGN(const Mapping mapping,
                         Mapping::Shared(passed[0].get(), 1, Mapping::Protection::kReadWrite));
    *mapping.data() = std::byte{42};
    const Descriptor own(memfd_create("own", 0));
    EXPECT_EQ(ErrorOf(ftruncate(own.get(), 1)), 0);
    EXPECT_OK(SendSome(executor.get(), "!", own.get()));
  });
  ASSERT_OK(ReceiveSome(daemon.get(), {&byte, 1}, &passed, MSG_DONTWAIT));
  EXPECT_EQ(passed.size(), 1);
  ASSERT_EQ(read(memory.get(), &byte, 1), 1);
  EXPECT_EQ(byte, 42);
}

hwloc_topology_t LoadTopology() {
  hwloc_topology_t topology = nullptr;
  EXPECT_EQ(hwloc_topology_init(&topology), 0);
  EXPECT_EQ(hwloc_topology_set_flags(topology, HWLOC_TOPOLOGY_FLAG_IS_THISSYSTEM |
                                                   HWLOC_TOPOLOGY_FLAG_RESTRICT_TO_CPUBINDING),
            0);
  EXPECT_EQ(hwloc_topology_load(topology), 0);
  return topology;
}

std::vector<int> Census(hwloc_topology_t topology) {
  std::vector<int> counts;
  for (auto type :
       {HWLOC_OBJ_PACKAGE, HWLOC_OBJ_NUMANODE, HWLOC_OBJ_L2CACHE, HWLOC_OBJ_CORE, HWLOC_OBJ_PU}) {
    counts.push_back(hwloc_get_nbobjs_by_type(topology, type));
  }
  return counts;
}

TEST_P(Allows, ThreadsThatPinThemselvesWithHwloc) {
  hwloc_topology_t outside = LoadTopology();
  const std::vector<int> expected = Census(outside);
  hwloc_topology_destroy(outside);
  Inside({}, [&] {
    hwloc_topology_t topology = LoadTopology();
    EXPECT_EQ(Census(topology), expected);
    hwloc_obj_t unit = nullptr;
    while ((unit = hwloc_get_next_obj_by_type(topology, HWLOC_OBJ_PU, unit)) != nullptr) {
      std::thread([&] {
        EXPECT_EQ(ErrorOf(hwloc_set_cpubind(topology, unit->cpuset, HWLOC_CPUBIND_THREAD)), 0);
        EXPECT_EQ(sched_getcpu(), static_cast<int>(unit->os_index));
      }).join();
    }
  });
}

// As ROCm starts and moves its threads.
TEST_P(Allows, ThreadsThatAreGivenAnAffinity) {
  Inside({}, [] {
    cpu_set_t inherited, one, seen;
    ASSERT_EQ(sched_getaffinity(0, sizeof(inherited), &inherited), 0);
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    ASSERT_EQ(pthread_attr_setaffinity_np(&attributes, sizeof(one), &one), 0);
    const auto look = [](void* cores) -> void* {
      sched_getaffinity(0, sizeof(cpu_set_t), static_cast<cpu_set_t*>(cores));
      return nullptr;
    };
    pthread_t thread{};
    ASSERT_EQ(pthread_create(&thread, &attributes, look, &seen), 0);
    ASSERT_EQ(pthread_join(thread, nullptr), 0);
    EXPECT_TRUE(CPU_EQUAL(&seen, &inherited));
    EXPECT_EQ(pthread_setaffinity_np(pthread_self(), sizeof(one), &one), 0);
  });
}

TEST_P(Allows, OpenBlas) {
  Inside({}, [] {
    ASSERT_OK_AND_ASSIGN(const SharedLibrary blas, SharedLibrary::Open("libopenblas.so.0"));
    double (*dot)(int, const double*, int, const double*, int) = nullptr;
    ASSERT_OK(blas.Bind("cblas_ddot", dot));
    const std::vector<double> x(100'000, 2.0);
    EXPECT_EQ(dot(100'000, x.data(), 1, x.data(), 1), 400'000.0);
  });
}

// Calls an OpenCL function of the library `loader`.
#define OPENCL(function, ...)                 \
  [&] {                                       \
    decltype(&function) bound = nullptr;      \
    EXPECT_OK(loader.Bind(#function, bound)); \
    return bound(__VA_ARGS__);                \
  }()

TEST_P(Allows, AColdBuildOnPocl) {
  if (LandlockAbi() < kAbiWithMoves) {
    GTEST_SKIP() << "PoCL moves files between folders";
  }
  Inside(policy_, [&] {
    setenv("OCL_ICD_VENDORS", "pocl.icd", 1);
    setenv("POCL_CACHE_DIR", folder_.path().c_str(), 1);
    setenv("TMPDIR", folder_.path().c_str(), 1);
    ASSERT_OK_AND_ASSIGN(const SharedLibrary loader, SharedLibrary::Open("libOpenCL.so.1"));
    cl_platform_id platform = nullptr;
    cl_device_id device = nullptr;
    ASSERT_EQ(OPENCL(clGetPlatformIDs, 1, &platform, nullptr), CL_SUCCESS);
    ASSERT_EQ(OPENCL(clGetDeviceIDs, platform, CL_DEVICE_TYPE_CPU, 1, &device, nullptr),
              CL_SUCCESS);
    cl_context context = OPENCL(clCreateContext, nullptr, 1, &device, nullptr, nullptr, nullptr);
    const char* source = "kernel void answer(global int* x) { *x = 42; }";
    cl_program program = OPENCL(clCreateProgramWithSource, context, 1, &source, nullptr, nullptr);
    ASSERT_EQ(OPENCL(clBuildProgram, program, 1, &device, "", nullptr, nullptr), CL_SUCCESS);

    int answer = 0;
    cl_kernel kernel = OPENCL(clCreateKernel, program, "answer", nullptr);
    cl_mem memory = OPENCL(clCreateBuffer, context, 0, sizeof(answer), nullptr, nullptr);
    cl_command_queue queue = OPENCL(clCreateCommandQueue, context, device, 0, nullptr);
    ASSERT_EQ(OPENCL(clSetKernelArg, kernel, 0, sizeof(cl_mem), &memory), CL_SUCCESS);
    ASSERT_EQ(OPENCL(clEnqueueTask, queue, kernel, 0, nullptr, nullptr), CL_SUCCESS);
    ASSERT_EQ(OPENCL(clEnqueueReadBuffer, queue, memory, CL_TRUE, 0, sizeof(answer), &answer, 0,
                     nullptr, nullptr),
              CL_SUCCESS);
    EXPECT_EQ(answer, 42);
  });
}

}  // namespace
}  // namespace hetd::sandbox
