// What is particular to OpenCL: its reasons for having no device, and the optional CLBlast.
#include "kernels/backends/device_blas.h"
#include "kernels/backends/opencl/backend.h"
#include "tests/support/files.h"
#include "tests/support/status_matchers.h"

namespace hetd::opencl {
namespace {

using test::FailsWith;

TEST(OpenClTest, AMissingLoaderSaysHowToGetIt) {
  EXPECT_THAT(Discover({}, {.loader = "libhetd-absent.so"}),
              testing::AllOf(FailsWith(absl::StatusCode::kNotFound, "libhetd-absent.so"),
                             FailsWith(absl::StatusCode::kNotFound, "ocl-icd-libopencl1")));
}

TEST(OpenClTest, TheCpuIsUsedOnlyWhenNamed) {
  const std::string cache = test::SharedKernelCache();
  const auto unnamed = Discover({.cache_directory = cache}, {});
  if (unnamed.ok() || absl::IsNotFound(unnamed.status())) {
    GTEST_SKIP() << "needs a machine whose only OpenCL device is its CPU";
  }
  EXPECT_THAT(unnamed, FailsWith(absl::StatusCode::kCancelled, "opencl in --devices"));
  EXPECT_OK(Discover({.named = true, .cache_directory = cache}, {}));
}

// Otherwise the suite's two OpenCL targets could be running the same code.
TEST(OpenClTest, GemmIsDeclinedOnlyWithoutClBlast) {
  for (const bool present : {true, false}) {
    const auto devices = Discover({.named = true, .cache_directory = test::SharedKernelCache()},
                                  present ? Libraries{} : Libraries{.blas = "libhetd-absent.so"});
    if (!devices.ok()) GTEST_SKIP() << devices.status().message();
    scheduler::Device& device = *devices->front();
    ASSERT_OK_AND_ASSIGN(const auto queue, device.CreateQueue());
    ASSERT_OK_AND_ASSIGN(const auto memory, device.Allocate(2 * sizeof(float)));
    const scheduler::PlacedTile a = {.type = scheduler::ElementType::kF32,
                                     .rows = 1,
                                     .cols = 1,
                                     .stride = 1,
                                     .memory = memory.get()};
    scheduler::PlacedTile c = a;
    c.offset = 1;
    const absl::Status status = dynamic_cast<backends::DeviceBlas&>(*queue).Gemm(1, a, a, 0, c);
    EXPECT_EQ(status.code(), present ? absl::StatusCode::kOk : absl::StatusCode::kUnimplemented)
        << status;
    EXPECT_OK(queue->Finish());
  }
}

}  // namespace
}  // namespace hetd::opencl
