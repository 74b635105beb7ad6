// Whole dense algorithms on the doubles of CUDA and HIP, which count what is launched.
#include <complex>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "gtest/gtest.h"
#include "kernels/backends/cpu/backend.h"
#include "kernels/catalog.h"
#include "tests/doubles/gpu/setup.h"
#include "tests/scheduler/rig.h"
#include "tests/support/files.h"
#include "tests/support/status_matchers.h"

namespace hetd::test {
namespace {

using doubles::GpuDouble;
using scheduler::ElementType;
using scheduler::Tile;

constexpr int64_t kOrder = 80;
constexpr int64_t kEdge = 36;
constexpr int64_t kProblems = 3;

class GpuDenseTest : public testing::TestWithParam<GpuDouble> {
 protected:
  void Start(const std::vector<std::string>& missing) {
    Rig::Devices devices = cpu::CpuBackend().discover({}).value();
    devices.push_back(std::move(
        GetParam().Discover({.cache_directory = SharedKernelCache()}, "", missing).value()[0]));
    rig_ = std::make_unique<Rig>(std::move(devices));
  }

  Tile Make(ElementType type, int64_t rows, int64_t cols) {
    return Tile::Of(*buffers_.emplace_back(scheduler::Buffer::Scratch("a", type, rows, cols)));
  }

  // On the GPU alone.
  void Do(const std::string& name, const std::vector<Tile>& tiles,
          const std::vector<int64_t>& scalars = {}) {
    scheduler::Call call{.kernel = catalog_.Find(name)};
    for (const Tile& tile : tiles) call.operands.push_back({tile});
    for (const int64_t scalar : scalars) call.scalars.push_back(scheduler::Scalar::Integer(scalar));
    ASSERT_OK(Bind(call)) << name;
    ASSERT_OK(OutcomeOf(rig_->Run(Program(std::move(call)), scheduler::Only(1)))) << name;
  }

  // Factors and solves a x = a 1, for `count` matrices side by side, and expects ones.
  template <typename T>
  void Solve(ElementType type, const std::string& method, int64_t count) {
    const auto at = [](const Tile& tile, int64_t i, int64_t j) -> T& {
      return *reinterpret_cast<T*>(tile.buffer->At(tile.Block(i, j, 1, 1).rect));
    };
    const bool is_batch = count > 1;
    const int64_t n = is_batch ? kEdge : kOrder;
    const Tile a = Make(type, n, n * count), ones = Make(type, n, 5 * count);
    const Tile b = Make(type, n, 5 * count);
    for (int64_t j = 0; j < a.cols(); ++j) {
      for (int64_t i = 0; i < n; ++i) at(a, i, j) = i == j % n ? 2 * n : (i + j % n) % 3 - 1;
    }
    const std::string prefix = is_batch ? "batch_" : "tiled_";
    const std::vector<int64_t> scalars = {is_batch ? count : kEdge};
    Do("tiled_fill", {ones}, {1});
    Do(prefix + "gemm", {a, ones, b},
       is_batch ? std::vector<int64_t>{count, 1, 0} : std::vector<int64_t>{1, 0, kEdge});

    std::vector<Tile> factors = {a};
    if (method != "cholesky")
      factors.push_back(Make(method == "lu" ? ElementType::kI32 : type, n, count));
    std::vector<Tile> written = factors;
    if (is_batch && method != "qr") written.push_back(Make(ElementType::kI32, 1, count));
    Do(prefix + method, written, scalars);
    factors.push_back(b);
    Do(prefix + method + "_solve", factors, scalars);

    ASSERT_OK(OutcomeOf(rig_->View(b)));
    for (int64_t j = 0; j < b.cols(); ++j) {
      for (int64_t i = 0; i < n; ++i) ASSERT_LT(std::abs(at(b, i, j) - T(1)), 1e-5) << method;
    }
  }

  template <typename T>
  void SolveInEveryWay(ElementType type) {
    SCOPED_TRACE(NameOf(type));
    for (const char* method : {"lu", "cholesky", "qr"}) {
      for (const int64_t count : {int64_t{1}, kProblems}) Solve<T>(type, method, count);
    }
  }

  static int64_t PortableProducts() {
    return GetParam().engine().calls("kernel gemm") + GetParam().engine().calls("kernel gemv");
  }

  const kernels::Catalog catalog_;
  std::unique_ptr<Rig> rig_;
  std::vector<std::shared_ptr<scheduler::Buffer>> buffers_;
};

TEST_P(GpuDenseTest, NoProductOfOursRunsBesideTheVendorsLibraries) {
  Start({});
  SolveInEveryWay<float>(ElementType::kF32);
  SolveInEveryWay<double>(ElementType::kF64);
  SolveInEveryWay<std::complex<float>>(ElementType::kComplexF32);
  SolveInEveryWay<std::complex<double>>(ElementType::kComplexF64);
  EXPECT_EQ(PortableProducts(), 0);
}

TEST_P(GpuDenseTest, NorBesideTheBlasAlone) {
  Start({"solver"});
  SolveInEveryWay<std::complex<double>>(ElementType::kComplexF64);
  EXPECT_EQ(PortableProducts(), 0);
}

TEST_P(GpuDenseTest, OursRunWithoutThem) {
  Start({"blas", "solver"});
  SolveInEveryWay<double>(ElementType::kF64);
  EXPECT_GT(PortableProducts(), 0);
}

INSTANTIATE_TEST_SUITE_P(Double, GpuDenseTest, testing::Values(GpuDouble::Cuda(), GpuDouble::Hip()),
                         testing::PrintToStringParamName());

}  // namespace
}  // namespace hetd::test
