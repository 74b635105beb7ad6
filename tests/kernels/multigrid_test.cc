// The parts of multigrid against plain loops, and the properties that CG needs of the whole.
#include <algorithm>
#include <cmath>
#include <cstring>
#include <map>
#include <numeric>
#include <random>
#include <utility>
#include <vector>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "kernels/prepared/host_steps.h"
#include "kernels/sparse/matrix.h"
#include "kernels/sparse/multigrid/cycle.h"
#include "kernels/sparse/multigrid/galerkin.h"
#include "kernels/sparse/multigrid/prolongation.h"
#include "scheduler/memory/coherence.h"
#include "tests/kernels/scripted_team.h"
#include "tests/support/springs.h"
#include "tests/support/status_matchers.h"

namespace hetd::sparse::multigrid {
namespace {

using prepared::ElementsOf;
using scheduler::ElementType;
using scheduler::Tile;
using test::ScriptedTeam;
using test::Springs;
using Numbers = std::vector<double>;

Numbers RandomNumbers(int64_t count, int seed) {
  std::mt19937 random(seed);
  Numbers numbers(count);
  for (double& number : numbers) number = std::uniform_real_distribution(-1.0, 1.0)(random);
  return numbers;
}

// Rows of 0 to 11 blocks, of which some share a column.
BlockRows RandomBlockRows(int height, int width, int64_t rows, int64_t cols) {
  BlockRows a = BlockRows::WithRoom(height, width, rows, cols, 11 * rows);
  std::mt19937 random(rows + cols);
  for (BlockRows::Row& row : a.rows) {
    row = {a.entries, static_cast<int64_t>(random() % 12)};
    a.entries += row.size;
  }
  for (int32_t& column : a.columns) column = static_cast<int32_t>(random() % cols);
  std::ranges::copy(RandomNumbers(std::ssize(a.values), height), a.values.begin());
  return a;
}

Numbers Times(const BlockRows& a, const Numbers& x) {
  Numbers y(a.nodes() * a.height);
  for (int64_t i = 0; i < std::ssize(y); ++i) {
    for (int64_t at = a.rows[i / a.height].first; at < a.rows[i / a.height].end(); ++at) {
      for (int64_t c = 0; c < a.width; ++c)
        y[i] += a.values[(at * a.height + i % a.height) * a.width + c] *
                x[int64_t{a.columns[at]} * a.width + c];
    }
  }
  return y;
}

double Dot(const Numbers& x, const Numbers& y) {
  return std::inner_product(x.begin(), x.end(), y.begin(), 0.0);
}

auto IsCloseTo(const Numbers& expected, double error) {
  return testing::Pointwise(testing::DoubleNear(error), expected);
}

std::shared_ptr<scheduler::Buffer> BufferOf(const Numbers& numbers) {
  auto buffer = scheduler::Buffer::Scratch("x", ElementType::kF64, std::ssize(numbers), 1);
  std::ranges::copy(numbers, ElementsOf<double>(Tile::Of(*buffer)).begin());
  return buffer;
}

Numbers NumbersIn(scheduler::Buffer& buffer) {
  const absl::Span<double> elements = ElementsOf<double>(Tile::Of(buffer));
  return {elements.begin(), elements.end()};
}

std::shared_ptr<Matrix> PackSprings(const Springs& springs) {
  ScriptedTeam team;
  return Matrix::Pack({springs.rows(), absl::MakeConstSpan(springs.starts),
                       absl::MakeConstSpan(springs.columns), absl::MakeConstSpan(springs.values)},
                      ElementType::kF64, team)
      .value();
}

Hierarchy HierarchyOf(const Springs& springs, const NearNullSpace& modes, int threads = 0) {
  ScriptedTeam team(threads);
  const std::shared_ptr<Matrix> a = PackSprings(springs);
  return BuildHierarchy(team, a->AsRows<double>(),
                        {modes, /*is_symmetric=*/true, a->survey().noise})
      .value();
}

Numbers ApplyCycle(const Cycle& cycle, const Numbers& r) {
  ScriptedTeam team;
  const auto in = BufferOf(r), out = BufferOf(r);
  scheduler::TaskStream tasks = cycle.Apply(Tile::Of(*in), Tile::Of(*out), scheduler::kAllDevices);
  while (const scheduler::Call* call = tasks.Next().call) {
    std::vector<scheduler::PlacedTile> tiles;
    for (const auto& operand : call->operands)
      tiles.push_back(scheduler::Coherence::PlaceOnHost(operand.tile));
    EXPECT_OK(MultiplyOnHost(tiles, call->scalars, team));
  }
  return NumbersIn(*out);
}

constexpr std::pair<int, int> kBlockShapes[] = {{1, 1}, {2, 3}, {3, 6}, {6, 6}, {1, 2}, {5, 4}};

TEST(MultigridPartsTest, TheGalerkinProductIsThatOfItsFactors) {
  ScriptedTeam team(2);
  for (const auto& [size, modes] : kBlockShapes) {
    Level fine = {.a = RandomBlockRows(size, size, 700, 700)};
    fine.masses.resize(fine.order());
    std::ranges::fill(fine.masses, 1);
    const BlockRows p = RandomBlockRows(size, modes, 700, 37), r = Transposed(team, p).value();
    const Numbers x = RandomNumbers(int64_t{37} * modes, 1), y = RandomNumbers(fine.order(), 2);
    EXPECT_NEAR(Dot(Times(r, y), x), Dot(y, Times(p, x)), 1e-10);
    ASSERT_OK_AND_ASSIGN(const Level coarse, GalerkinProduct(team, r, fine, p));
    EXPECT_THAT(Times(coarse.a, x), IsCloseTo(Times(r, Times(fine.a, Times(p, x))), 1e-9));
  }
}

TEST(MultigridPartsTest, AProductThatFillsInIsGivenUp) {
  ScriptedTeam team;
  Level fine = {.a = RandomBlockRows(1, 1, 2000, 2000)};
  fine.masses.resize(2000);
  std::ranges::fill(fine.masses, 1);
  const BlockRows p = RandomBlockRows(1, 1, 2000, 1000);
  EXPECT_TRUE(absl::IsResourceExhausted(
      GalerkinProduct(team, Transposed(team, p).value(), fine, p).status()));
}

TEST(MultigridPartsTest, APackedMatrixMultipliesInEachLayout) {
  ScriptedTeam team;
  std::vector<BlockRows> matrices;
  for (const auto& [height, width] : kBlockShapes)
    matrices.push_back(RandomBlockRows(height, width, 53, 41));
  matrices.push_back(RandomBlockRows(1, 1, 53, 100'000));
  matrices.push_back(
      ToBlockRows(team, PackSprings(Springs({23, 4, 3}, 1))->AsRows<double>(), 1).value());
  std::map<PackedSlice::Layout, int> layouts;
  for (const BlockRows& a : matrices) {
    ASSERT_OK_AND_ASSIGN(const auto packed,
                         PackedMatrix::Of(team, nullptr, a, nullptr, ElementType::kF64));
    for (const PackedSlice& slice : ElementsOf<PackedSlice>(Tile::Of(*packed.slices)))
      ++layouts[slice.layout];
    const Numbers x = RandomNumbers(a.cols * a.width, 1),
                  u = RandomNumbers(a.nodes() * a.height, 2);
    Numbers expected = Times(a, x);
    for (size_t i = 0; i < u.size(); ++i) expected[i] = 4 * (2 * expected[i] - 3 * u[i]);
    const auto in = BufferOf(x), added = BufferOf(u), out = BufferOf(u);
    const Product product = {.m = &packed,
                             .in = Tile::Of(*in),
                             .out = Tile::Of(*out),
                             .alpha = 2,
                             .u = Tile::Of(*added),
                             .beta = -3,
                             .scale = 4};
    ASSERT_OK(product.RunNow(team));
    EXPECT_THAT(NumbersIn(*out), IsCloseTo(expected, 1e-12));
  }
  EXPECT_EQ(layouts.size(), 3);
}

TEST(MultigridPartsTest, TheProlongationReproducesTheMotionsOfAFreeBody) {
  ScriptedTeam team;
  const Springs truss({7, 6, 5}, 3, /*ground=*/0);
  Level level = {.a = ToBlockRows(team, PackSprings(truss)->AsRows<double>(), 3).value(),
                 .mode_count = 6};
  const Numbers motions = RigidBodyModes(truss.points, 3).vectors;
  level.modes.resize(motions.size());
  for (int64_t i = 0; i < std::ssize(motions); ++i)
    level.modes[i] = motions[i % 6 * truss.rows() + i / 6];
  ASSERT_OK(InvertDiagonal(team, 1e-15, level));
  // So high a fraction makes some links weak.
  ASSERT_OK_AND_ASSIGN(const Links links, MeasureLinks(team, level, 0.6));
  ASSERT_OK_AND_ASSIGN(const Aggregates aggregates, Aggregate(team, level.a, links));
  ASSERT_OK_AND_ASSIGN(const Factors factors, FactorModes(team, level, aggregates));
  for (const double step : {0.0, 0.5}) {
    ASSERT_OK_AND_ASSIGN(const BlockRows p,
                         SmoothProlongation(team, level, links, aggregates, factors, step));
    for (int64_t k = 0; k < 6; ++k) {
      const Numbers motion(&motions[k * truss.rows()], &motions[k * truss.rows()] + truss.rows());
      EXPECT_THAT(truss.Times(motion), testing::Each(testing::DoubleNear(0, 1e-12)));
      Numbers coarse(6 * aggregates.count);
      for (size_t i = 0; i < coarse.size(); ++i) coarse[i] = factors.r[6 * i + k];
      EXPECT_THAT(Times(p, coarse), IsCloseTo(motion, 1e-10));
    }
  }
}

TEST(MultigridPartsTest, ASingularBlockGetsAGeneralisedInverse) {
  const Numbers a = {1, -1, 0, -1, 3, -2, 0, -2, 2}, masses = {1, 3, 2};
  Numbers inverse = a, thrice(9);
  EXPECT_FALSE(InvertDense(3, inverse.data(), masses.data(), 1e-14).is_indefinite());
  for (int i = 0; i < 81; ++i)
    thrice[i / 9] += a[i / 27 * 3 + i / 3 % 3] * inverse[i % 9] * a[i % 3 * 3 + i / 9 % 3];
  EXPECT_THAT(thrice, IsCloseTo(a, 1e-14));
  Numbers saddle = {1, 2, 2, 1};
  EXPECT_TRUE(InvertDense(2, saddle.data(), masses.data(), 1e-14).is_indefinite());
}

TEST(HierarchyTest, TheCycleIsSymmetricAndReducesTheEnergyOfTheError) {
  for (const int unknowns : {1, 3}) {
    const Springs springs({9, 8, 12}, unknowns);
    const NearNullSpace modes =
        unknowns == 1 ? NearNullSpace{1} : RigidBodyModes(springs.points, 3);
    const auto cycle =
        Cycle::Create(std::make_shared<Hierarchy>(HierarchyOf(springs, modes)), nullptr).value();
    const Numbers u = RandomNumbers(springs.rows(), 1), v = RandomNumbers(springs.rows(), 2);
    const Numbers mu = ApplyCycle(*cycle, u), mv = ApplyCycle(*cycle, v);
    EXPECT_NEAR(Dot(u, mv), Dot(v, mu), 1e-5 * Dot(u, mu));
    Numbers error = springs.Wave();
    for (int i = 0; i < 10; ++i) {
      const Numbers r = springs.Times(error), z = ApplyCycle(*cycle, r);
      const double before = Dot(error, r);
      std::ranges::transform(error, z, error.begin(), std::minus());
      EXPECT_LT(Dot(error, springs.Times(error)), 0.5 * before);
    }
  }
}

TEST(HierarchyTest, ItDoesNotDependOnTheTeam) {
  // The second has links that reach beyond the first bands of the aggregation.
  for (const Springs& springs : {Springs({30, 30, 40}, 1), Springs({100, 90, 4}, 1)}) {
    const auto alone = HierarchyOf(springs, {1}).buffers(),
               shared = HierarchyOf(springs, {1}, 3).buffers();
    ASSERT_EQ(alone.size(), shared.size());
    for (size_t i = 0; i < alone.size(); ++i)
      EXPECT_TRUE(ElementsOf<char>(Tile::Of(*alone[i])) == ElementsOf<char>(Tile::Of(*shared[i])))
          << i;
  }
}

TEST(HierarchyTest, ItIsInF32UnlessTheMatrixIsIllConditioned) {
  const auto type_with = [](double ground) {
    return HierarchyOf(Springs({20, 1, 30}, 1, ground), {1}).stages.front().a.type();
  };
  EXPECT_EQ(type_with(1), ElementType::kF32);
  EXPECT_EQ(type_with(1e-9), ElementType::kF64);
  EXPECT_EQ(type_with(1e30), ElementType::kF64);
}

}  // namespace
}  // namespace hetd::sparse::multigrid
