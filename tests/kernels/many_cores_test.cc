// The factorisations on made-up machines of 16 to 192 cores, against LAPACK.
#include <algorithm>
#include <complex>
#include <cstring>
#include <limits>
#include <optional>
#include <random>
#include <string>
#include <vector>

#include "base/shared_library.h"
#include "gtest/gtest.h"
#include "kernels/backends/cpu/cpu_device.h"
#include "kernels/catalog.h"
#include "kernels/dense/cpu/tuning.h"
#include "tests/scheduler/rig.h"
#include "tests/support/status_matchers.h"

namespace hetd::test {
namespace {

using scheduler::Buffer;
using scheduler::Call;
using scheduler::ElementType;
using scheduler::Tile;

constexpr const char* kLibrary = "libopenblas.so.0";
constexpr const char* kCores16 = "package:1 numa:1 l3:2 core:8 pu:2";
constexpr const char* kCores64 = "package:2 numa:1 l3:4 core:8 pu:1";
constexpr const char* kCores192 = "package:2 numa:4 l3:3 core:8 pu:2";

struct FirstCores final : scheduler::Lease {
  explicit FirstCores(int count) : cores(count) {}
  bool Holds(int, int worker) const override { return worker < cores; }
  int cores;
};

// A matrix stored by columns, with its pivots or its τ.
template <typename T>
struct Factors {
  Factors(int row_count, int col_count) : rows(row_count), cols(col_count), a(rows * cols) {
    std::mt19937_64 random(rows);
    std::uniform_real_distribution<double> part(-1, 1);
    for (T& x : a) {
      x = part(random);
      if constexpr (!std::is_floating_point_v<T>) x.imag(part(random));
    }
  }
  T& operator()(int i, int j) { return a[i + j * rows]; }

  int rows;
  int cols;
  std::vector<T> a;
  std::vector<int32_t> pivots = std::vector<int32_t>(std::min(rows, cols));
  std::vector<T> tau = std::vector<T>(std::min(rows, cols));
};

struct Trial {
  const char* machine;
  int tile;
  bool by_rows = false;
  int leased = std::numeric_limits<int>::max();
};

template <typename T>
class ManyCoresTest : public testing::Test {
 protected:
  static constexpr bool kIsReal = std::is_floating_point_v<T>;
  static constexpr ElementType kType = kIsReal ? ElementType::kF64 : ElementType::kComplexF64;

  template <typename Element>
  static Element& At(const Tile& tile, int i, int j = 0) {
    return *reinterpret_cast<Element*>(tile.buffer->At(tile.Block(i, j, 1, 1).rect));
  }

  // Sets `status_`, and `blocks_` to the count of updates that were cut in both dimensions.
  Factors<T> Ours(const std::string& algorithm, Factors<T> f, const Trial& trial) {
    const FirstCores lease(trial.leased);
    Rig rig(ListOf<std::unique_ptr<scheduler::Device>>(std::make_unique<cpu::CpuDevice>(
                cpu::Topology::MadeUp(trial.machine).value(), blas_)),
            {.lease = &lease});
    const auto matrix = trial.by_rows ? Buffer::Scratch("a", kType, f.cols, f.rows)
                                      : Buffer::Scratch("a", kType, f.rows, f.cols);
    const Tile a = trial.by_rows ? Tile::Of(*matrix).Transposed() : Tile::Of(*matrix);
    for (int i = 0; i < f.rows * f.cols; ++i) At<T>(a, i % f.rows, i / f.rows) = f.a[i];
    const bool is_lu = algorithm == "tiled_lu";
    const auto column = Buffer::Scratch("c", is_lu ? ElementType::kI32 : kType, f.tau.size(), 1);

    Call call{.kernel = catalog_.Find(algorithm),
              .operands = {{a}},
              .scalars = {scheduler::Scalar::Integer(trial.tile)}};
    if (algorithm != "tiled_cholesky") call.operands.push_back({Tile::Of(*column)});
    EXPECT_OK(Bind(call));
    scheduler::RunReport report = rig.Run(Program(std::move(call)));
    status_ = OutcomeOf(report);
    blocks_ = report.tasks_by_kernel[catalog_.Find("gemm")];

    for (int i = 0; i < f.rows * f.cols; ++i) f.a[i] = At<T>(a, i % f.rows, i / f.rows);
    for (int i = 0; i < std::ssize(f.tau); ++i) {
      if (is_lu) {
        f.pivots[i] = At<int32_t>(Tile::Of(*column), i);
      } else {
        f.tau[i] = At<T>(Tile::Of(*column), i);
      }
    }
    return f;
  }

  template <typename... Arguments>
  void Lapack(const char* routine, Arguments... arguments) {
    void (*function)(Arguments...) = nullptr;
    ASSERT_OK(lapack_.Bind(std::string(kIsReal ? "d" : "z") + routine, function));
    function(arguments...);
  }

  Factors<T> Theirs(const std::string& algorithm, Factors<T> f) {
    int info = 0, room = 64 * f.cols;
    std::vector<T> work(room);
    if (algorithm == "tiled_lu") {
      Lapack("getrf_", &f.rows, &f.cols, f.a.data(), &f.rows, f.pivots.data(), &info);
    } else if (algorithm == "tiled_qr") {
      Lapack("geqrf_", &f.rows, &f.cols, f.a.data(), &f.rows, f.tau.data(), work.data(), &room,
             &info);
    } else {
      Lapack("potrf_", "L", &f.rows, f.a.data(), &f.rows, &info, size_t{1});
    }
    EXPECT_EQ(info, 0);
    return f;
  }

  static int CountApart(const std::vector<T>& ours, const std::vector<T>& theirs) {
    int count = 0;
    for (size_t i = 0; i < ours.size(); ++i) count += std::abs(ours[i] - theirs[i]) < 1e-9 ? 0 : 1;
    return count;
  }

  // With every core of the machine, and bit for bit with one.
  void ExpectLapacksFactors(const std::string& algorithm, const Factors<T>& given, Trial trial) {
    SCOPED_TRACE(testing::Message() << trial.machine << ", by rows " << trial.by_rows);
    const Factors<T> ours = Ours(algorithm, given, trial), theirs = Theirs(algorithm, given);
    ASSERT_OK(status_);
    EXPECT_GT(blocks_, 0);
    EXPECT_EQ(ours.pivots, theirs.pivots);
    EXPECT_EQ(CountApart(ours.a, theirs.a), 0);
    EXPECT_EQ(CountApart(ours.tau, theirs.tau), 0);
    if (trial.machine != kCores64) return;
    trial.leased = 1;
    EXPECT_TRUE(Ours(algorithm, given, trial).a == ours.a);
  }

  const kernels::Catalog catalog_;
  const cpu::Blas blas_ = cpu::Blas::Open(kLibrary).value();
  const SharedLibrary lapack_ = SharedLibrary::Open(kLibrary).value();
  absl::Status status_;
  int64_t blocks_ = 0;
};

using Types = testing::Types<double, std::complex<double>>;
TYPED_TEST_SUITE(ManyCoresTest, Types);

TYPED_TEST(ManyCoresTest, LuHasLapacksPivotsAndFactors) {
  this->ExpectLapacksFactors("tiled_lu", {1301, 290}, {kCores64, 70});
  this->ExpectLapacksFactors("tiled_lu", {1100, 230}, {kCores192, 96, /*by_rows=*/true});
  this->ExpectLapacksFactors("tiled_lu", {570, 650}, {kCores16, 104});
}

TYPED_TEST(ManyCoresTest, QrHasLapacksReflectors) {
  this->ExpectLapacksFactors("tiled_qr", {1301, 290}, {kCores64, 70});
  this->ExpectLapacksFactors("tiled_qr", {1100, 230}, {kCores16, 96, /*by_rows=*/true});
}

TYPED_TEST(ManyCoresTest, CholeskyHasLapacksFactorAndLeavesTheOtherTriangle) {
  Factors<TypeParam> given(721, 721);
  for (int i = 0; i < given.rows; ++i) given(i, i) = given.rows;
  this->ExpectLapacksFactors("tiled_cholesky", given, {kCores64, 104});
  this->ExpectLapacksFactors("tiled_cholesky", given, {kCores192, 128, /*by_rows=*/true});
}

// The equal candidates lie in different cores' rows.
TYPED_TEST(ManyCoresTest, TheFirstOfEqualPivotsWinsAndNanFails) {
  Factors<TypeParam> given(3000, 20);
  given(2900, 0) = given(700, 0) = 5;
  given(1500, 0) = -5;
  EXPECT_EQ(this->Ours("tiled_lu", given, {kCores16, 20}).pivots[0], 701);
  EXPECT_OK(this->status_);
  given(2000, 11) = std::numeric_limits<double>::quiet_NaN();
  this->Ours("tiled_lu", given, {kCores16, 20});
  EXPECT_THAT(this->status_,
              FailsWith(absl::StatusCode::kFailedPrecondition, "column 12 is not finite"));
}

struct LibraryWins final : scheduler::TuningStore {
  std::optional<std::string> Find(const std::string&) const override { return "kernel=library"; }
  void Put(const std::string&, const std::string&) const override {}
};

// Runs a loop's chunks itself, from the last to the first.
struct Backwards final : scheduler::Team {
  absl::Status Share(int64_t chunks, Body body) override {
    loops.push_back(chunks);
    for (int64_t chunk = chunks; chunk-- > 0;) body(chunk, chunk + 1);
    return absl::OkStatus();
  }
  absl::Status Recruit(int64_t chunks, Body body) override { return Share(chunks, body); }
  bool MayContinue() const override { return true; }
  int size() const override { return 16; }

  std::vector<int64_t> loops;
};

TEST(LibraryProductTest, TheTeamSharesIt) {
  cpu::CpuDevice device(cpu::Topology::MadeUp(kCores16).value(), cpu::Blas::Open(kLibrary).value());
  Factors<double> a(1601, 200), b(200, 1100), c(1601, 1100);
  Factors<double> before = c;
  const auto block = [](Factors<double>& f) {
    return dense::Block{.type = ElementType::kF64,
                        .rows = f.rows,
                        .cols = f.cols,
                        .col_stride = f.rows,
                        .host = reinterpret_cast<std::byte*>(f.a.data())};
  };
  const LibraryWins store;
  scheduler::Autotuner tuner(&store);
  Backwards team;
  const auto queue = device.CreateQueue().value();
  ASSERT_OK(dense::cpu::MultiplyByWinner({{}, {}, device, *queue, nullptr, &team, &tuner},
                                         {2, block(a), block(b), -1, block(c)}));
  EXPECT_EQ(team.loops, std::vector<int64_t>{6});
  // Each row is checked in a column of its own, so that every piece is met.
  for (int i = 0; i < c.rows; ++i) {
    const int j = 37 * i % c.cols;
    double expected = -before(i, j);
    for (int p = 0; p < a.cols; ++p) expected += 2 * a(i, p) * b(p, j);
    ASSERT_NEAR(c(i, j), expected, 1e-11) << i;
  }
}

}  // namespace
}  // namespace hetd::test
