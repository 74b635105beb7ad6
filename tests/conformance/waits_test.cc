// How often the host waits for a GPU, and what it copies unpinned, as counted by CUDA's double.
#include <sys/mman.h>

#include <algorithm>
#include <cmath>
#include <memory>
#include <random>
#include <string>
#include <vector>

#include "base/lattice_arrays.h"
#include "base/mapping.h"
#include "base/status_macros.h"
#include "gtest/gtest.h"
#include "kernels/backends/cpu/backend.h"
#include "kernels/catalog.h"
#include "kernels/prepared/handle.h"
#include "kernels/sparse/solver.h"
#include "tests/doubles/gpu/setup.h"
#include "tests/scheduler/rig.h"
#include "tests/support/files.h"
#include "tests/support/status_matchers.h"

namespace hetd::test {
namespace {

using scheduler::Buffer;
using scheduler::Call;
using scheduler::ElementType;
using scheduler::Scalar;
using scheduler::Tile;
using enum ElementType;

Scalar Int(int64_t value) { return Scalar::Integer(value); }

template <typename T = double>
T& At(const Tile& tile, int64_t row, int64_t col = 0) {
  return *reinterpret_cast<T*>(tile.buffer->At({row, col, 1, 1}));
}

constexpr scheduler::DeviceSet kGpu = scheduler::Only(1);

// As on a node with default settings, the CPU comes first.
Rig::Devices CpuAndGpu(const std::string& cache) {
  Rig::Devices devices = cpu::CpuBackend().discover({}).value();
  devices.push_back(
      std::move(doubles::GpuDouble::Cuda().Discover({.cache_directory = cache}).value().front()));
  return devices;
}

// The problems here are tiny. With a CPU that is slow to match, the planner chooses as it would for
// large ones.
scheduler::RuntimeOptions WithSlowCpu() {
  return {.knowledge = {.rates = {{.f64_flops = 1e5, .memory_bytes = 1e5, .task_seconds = 1e-2}}}};
}

class WaitsTest : public testing::Test {
 protected:
  // The same tasks, each of which is waited for.
  static constexpr char kWaitingPolicy[] = "round-robin";

  Tile Make(ElementType type, int64_t rows, int64_t cols = 1) {
    return Tile::Of(*buffers_.emplace_back(Buffer::Scratch("a", type, rows, cols)));
  }

  absl::StatusOr<Call> Bound(const std::string& name, const std::vector<Tile>& tiles,
                             const std::vector<Scalar>& scalars) const {
    Call call{.kernel = catalog_.Find(name), .scalars = {scalars.begin(), scalars.end()}};
    for (const Tile& tile : tiles) call.operands.push_back({tile});
    HETD_RETURN_IF_ERROR(Bind(call));
    return call;
  }

  absl::Status Prepare(const std::string& name, const std::vector<Tile>& tiles,
                       const std::vector<Scalar>& scalars) {
    HETD_ASSIGN_OR_RETURN(Call call, Bound(name, tiles, scalars));
    return OutcomeOf(rig_.Run(Program(std::move(call)), devices_));
  }

  // Runs an algorithm and brings home all that it writes, as one run. Sets `waits_`.
  absl::Status Do(const std::string& name, const std::vector<Tile>& tiles,
                  const std::vector<Scalar>& scalars, const char* policy = "") {
    HETD_ASSIGN_OR_RETURN(Call call, Bound(name, tiles, scalars));
    const auto operands = call.operands;
    std::vector<Call> calls = Program(std::move(call));
    for (const auto& [tile, access] : operands) {
      if (!Writes(access)) continue;
      calls.push_back({.operands = {{tile, scheduler::Access::kRead}},
                       .action = std::make_unique<scheduler::HostAction>()});
    }
    const int64_t before = driver_.calls(doubles::Driver::kHostWait);
    const scheduler::DeviceSet devices = *policy == '\0' ? devices_ : kGpu;
    const scheduler::RunReport report =
        rig_.Start(std::move(calls), devices, **rig_.runtime().policies().Find(policy))
            .report.get();
    waits_ = driver_.calls(doubles::Driver::kHostWait) - before;
    EXPECT_GT(report.by_device[1].tasks, report.by_device[0].tasks);
    if (*policy == '\0') RecordProperty(name + "_waits", static_cast<int>(waits_));
    return OutcomeOf(report);
  }

  doubles::Driver& driver_ = doubles::GpuDouble::Cuda().engine();
  TemporaryDirectory cache_;
  const kernels::Catalog catalog_;
  Rig rig_{CpuAndGpu(cache_.path()), WithSlowCpu()};
  std::vector<std::shared_ptr<Buffer>> buffers_;
  scheduler::DeviceSet devices_ = scheduler::kAllDevices;
  int64_t waits_ = 0;
};

// A tridiagonal system, which takes about as many iterations as it has rows.
class SolverWaitsTest : public WaitsTest {
 protected:
  static constexpr int64_t kRows = 336;

  // As on a node that offers only its GPUs. So small a matrix would otherwise stay on the CPU.
  SolverWaitsTest() { devices_ = kGpu; }

  void Build(double below, double middle, double above) {
    stencil_ = {below, middle, above};
    const Tile starts = Make(kI32, kRows + 1), columns = Make(kI64, 3 * kRows),
               values = Make(kF64, 3 * kRows);
    std::mt19937 random(1);
    for (int64_t row = 0; row < kRows; ++row) {
      At<int32_t>(starts, row + 1) = static_cast<int32_t>(3 * (row + 1));
      for (int64_t k = 0; k < 3; ++k) {
        const int64_t col = row + k - 1, inside = std::clamp<int64_t>(col, 0, kRows - 1);
        At<int64_t>(columns, 3 * row + k) = inside;
        At(values, 3 * row + k) = col == inside ? stencil_[k] : 0;
      }
      At(b_, row) = std::uniform_real_distribution(-1.0, 1.0)(random);
    }
    EXPECT_OK(Prepare("pack_csr", {a_, starts, columns, values}, {Int(kRows)}));
  }

  // x, and then the iterations and the residual.
  absl::StatusOr<std::vector<double>> Solve(
      const std::string& method, const char* policy = "",
      sparse::Preconditioning m = sparse::Preconditioning::kNone) {
    const Tile solver = Make(kI64, 1);
    HETD_RETURN_IF_ERROR(Prepare(method, {a_, solver}, {Int(static_cast<int>(m))}));
    return SolveWith(solver, policy);
  }
  absl::StatusOr<std::vector<double>> SolveWith(const Tile& solver, const char* policy = "") {
    const Tile x = Make(kF64, kRows), outcome = Make(kF64, 2);
    HETD_RETURN_IF_ERROR(
        Do("iterative_solve", {solver, b_, x, outcome}, {Scalar::Real(1e-9), Int(2000)}, policy));
    std::vector<double> result(&At(x, 0), &At(x, 0) + kRows);
    result.insert(result.end(), {At(outcome, 0), At(outcome, 1)});
    return result;
  }

  void ExpectFewWaitsAndTheSameBits(const std::string& method) {
    const absl::StatusOr<std::vector<double>> waited = Solve(method, kWaitingPolicy);
    ASSERT_OK(waited.status());
    const double iterations = (*waited)[kRows];
    EXPECT_GE(waits_, 2 * iterations) << "the double does count";
    const absl::StatusOr<std::vector<double>> x = Solve(method);
    ASSERT_OK(x.status());
    EXPECT_EQ(*x, *waited);
    EXPECT_LE(8 * waits_, iterations);
    RecordProperty("iterations", static_cast<int>(iterations));
    for (int64_t row = 0; row < kRows; ++row) {
      const double product = (row > 0 ? stencil_[0] * (*x)[row - 1] : 0) + stencil_[1] * (*x)[row] +
                             (row + 1 < kRows ? stencil_[2] * (*x)[row + 1] : 0);
      ASSERT_NEAR(product, At(b_, row), 2e-8) << row;
    }
  }

  std::vector<double> stencil_;
  const Tile a_ = Make(kI64, 1);
  const Tile b_ = Make(kF64, kRows);
};

TEST_F(SolverWaitsTest, CgWaitsOnceInEightIterationsAtMost) {
  Build(-1, 2, -1);
  ExpectFewWaitsAndTheSameBits("cg");
}

TEST_F(SolverWaitsTest, BicgstabDoesToo) {
  Build(-1.01, 2, -0.99);
  ExpectFewWaitsAndTheSameBits("bicgstab");
}

TEST_F(SolverWaitsTest, APreconditionerOfTasksIsQueuedAheadToo) {
  // M = I, in a form that fusion can neither see into nor tell to do nothing.
  struct Copier final : sparse::LinearMap {
    scheduler::TaskStream Apply(Tile x, Tile y) override {
      Call call{copy, {{x}, {y}}};
      EXPECT_OK(Bind(call));
      return StreamOf(std::move(call));
    }
    const scheduler::Kernel* copy = nullptr;
  } copier;
  copier.copy = catalog_.Find("copy");
  Build(-1, 2.01, -1);
  const Tile solver = Make(kI64, 1);
  solver.buffer->set_prepared(std::make_shared<sparse::Solver>(
      prepared::ObjectOf<sparse::Matrix>(a_), sparse::kCg, &copier));
  ASSERT_OK_AND_ASSIGN(const std::vector<double> plain, Solve("cg"));
  EXPECT_EQ(SolveWith(solver).value(), plain);
  EXPECT_LT(waits_, 1.5 * plain[kRows]) << "the host would wait twice in each iteration";
}

TEST_F(SolverWaitsTest, NoWaitFallsWithinACycleOfMultigrid) {
  Build(-1, 2, -1);
  constexpr auto kAmg = sparse::Preconditioning::kAmg;
  ASSERT_OK_AND_ASSIGN(const std::vector<double> waited, Solve("cg", kWaitingPolicy, kAmg));
  const int64_t with_every_wait = waits_;
  EXPECT_LE(waited[kRows], 12);
  EXPECT_EQ(Solve("cg", "", kAmg).value(), waited);
  EXPECT_LE(3 * waits_, with_every_wait);
}

TEST_F(SolverWaitsTest, ABreakdownInABatchIsFoundAtItsOwnIteration) {
  Build(-1, 1.98, -1);
  const absl::Status waited = Solve("cg", kWaitingPolicy).status();
  EXPECT_THAT(waited, FailsWith(absl::StatusCode::kFailedPrecondition, "not positive definite"));
  EXPECT_EQ(Solve("cg").status(), waited);
}

class LatticeWaitsTest : public WaitsTest {
 protected:
  static constexpr int64_t kSteps = 256;

  // With no walls, each step adds the force to every cell's momentum.
  absl::Status Accelerate(int64_t slabs) {
    constexpr int64_t kLayers = 12;
    constexpr double kForce = 1e-6;
    constexpr lbm::PopulationLayout kLayout{sizeof(double), 9, 6, 1};
    const Tile geometry = Make(kI64, 1), lattice = Make(kI64, 1), wall = Make(kF64, 15);
    At<lbm::SurfaceRecord>(wall, 0).density = 1;
    HETD_RETURN_IF_ERROR(
        Prepare("lbm_geometry", {geometry, wall}, {Int(kLayout.width), Int(kLayers)}));
    HETD_RETURN_IF_ERROR(Prepare("lbm_lattice", {lattice, geometry},
                                 {Scalar::Real(0.8), Int(0), Int(0), Scalar::Real(kForce), Int(0),
                                  Int(0), Int(0), Int(0), Int(slabs)}));
    const Tile f = Make(kF64, kLayout.layer_size(), kLayers);
    const auto population = [&](int64_t layer, int64_t x, int k) -> double& {
      return At(f, k * kLayout.pitch() + x, layer);
    };
    for (int64_t i = 0; i < kLayers * kLayout.width; ++i) {
      for (int k = 0; k < 9; ++k) {
        population(i / kLayout.width, i % kLayout.width, k) = lbm::WeightOf(2, k);
      }
    }
    HETD_RETURN_IF_ERROR(Do("lbm_steps", {lattice, f, Make(kI64, 1)}, {Int(kSteps)}));
    for (int64_t layer = 0; layer < kLayers; ++layer) {
      double momentum = 0;
      for (int k = 0; k < 9; ++k) momentum += lbm::kD2Q9[k][0] * population(layer, 2, k);
      EXPECT_NEAR(momentum, kSteps * kForce, 1e-12);
    }
    return absl::OkStatus();
  }
};

TEST_F(LatticeWaitsTest, ItWaitsOnceInEightStepsAtMost) {
  for (const int64_t slabs : {0, 3}) {
    ASSERT_OK(Accelerate(slabs));
    EXPECT_LE(8 * waits_, kSteps) << slabs << " slabs";
  }
}

TEST_F(LatticeWaitsTest, ADeviceThatIsLostBehindManyTasksNamesOne) {
  driver_.Inject({"cuLaunchKernel", 100});
  EXPECT_THAT(Accelerate(3), FailsWith(absl::StatusCode::kAborted, "lbm_pass on cuda0)"));
}

TEST_F(WaitsTest, AFactorisationWaitsTwiceForEachPanelAtMost) {
  // Large enough to be pinned, and so to come home without a wait for each column.
  constexpr int64_t kEdge = 32, kPanels = 12, kOrder = kEdge * kPanels;
  for (const std::string name : {"tiled_lu", "tiled_cholesky", "tiled_qr"}) {
    // The second difference, whose determinant is its order plus one.
    const Tile a = Make(kF64, kOrder, kOrder);
    for (int64_t i = 0; i < kOrder; ++i) {
      At(a, i, i) = 2;
      if (i > 0) At(a, i, i - 1) = At(a, i - 1, i) = -1;
    }
    std::vector<Tile> tiles = {a};
    if (name != "tiled_cholesky") tiles.push_back(Make(name == "tiled_lu" ? kI32 : kF64, kOrder));
    ASSERT_OK(Do(name, tiles, {Int(kEdge)}));
    EXPECT_LE(waits_, 2 * kPanels) << name;
    double diagonal = 1;
    for (int64_t i = 0; i < kOrder; ++i) diagonal *= std::abs(At(a, i, i));
    EXPECT_NEAR(std::pow(diagonal, name == "tiled_cholesky" ? 2 : 1), kOrder + 1, 1e-9) << name;
  }
}

TEST_F(WaitsTest, NamedBuffersAndScratchAreCopiedPinnedAcrossPieces) {
  constexpr int64_t kPiece = scheduler::Attachments::kPieceBytes, kRows = 50'001, kCols = 4;
  constexpr int64_t kStride = kRows + 9;
  const Mapping pages = *Mapping::Private(2 * kPiece);
  std::byte* const cut =
      pages.data() + (kPiece - reinterpret_cast<uintptr_t>(pages.data()) % kPiece);
  auto* const first = reinterpret_cast<double*>(cut) - 2 * kRows;
  for (int64_t i = 0; i < kStride * kCols; ++i) first[i] = static_cast<double>(i);
  ASSERT_EQ(mprotect(pages.data(), pages.size(), PROT_READ), 0);
  const auto named = Buffer::Over("named", {kF64, kRows, kCols, kStride},
                                  {reinterpret_cast<std::byte*>(first), [](std::byte*) {}},
                                  Buffer::Kind::kReadOnly);
  const Tile scratch = Make(kF64, kRows, kCols);
  ASSERT_OK(Do("copy", {Tile::Of(*named), scratch}, {}));
  EXPECT_EQ(driver_.calls(doubles::Driver::kPageableBytes), 0);
  for (int64_t i = 0; i < kRows * kCols; ++i) {
    ASSERT_EQ(At(scratch, i % kRows, i / kRows), i % kRows + i / kRows * kStride);
  }
}

}  // namespace
}  // namespace hetd::test
