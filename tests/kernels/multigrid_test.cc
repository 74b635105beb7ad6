// The parts of multigrid against plain loops, and the properties that CG needs of the whole.
#include <algorithm>
#include <atomic>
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
#include "kernels/sparse/multigrid/block_prolongation.h"
#include "kernels/sparse/multigrid/cycle.h"
#include "kernels/sparse/multigrid/galerkin.h"
#include "kernels/sparse/multigrid/scalar_coarsening.h"
#include "kernels/sparse/multigrid/tuning.h"
#include "kernels/sparse/multigrid/wavefront.h"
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

Numbers Times(const SlicedRows<double>& a, const Numbers& x) {
  Numbers y(a.rows);
  for (int64_t i = 0; i < a.rows; ++i)
    a.ForEachIn(i, [&](int32_t column, double value) { y[i] += value * x[column]; });
  return y;
}

BlockLevel RandomLevel(int size, int64_t nodes) {
  BlockLevel level(RandomBlockRows(size, size, nodes, nodes), size);
  level.masses.resize(level.order());
  std::ranges::fill(level.masses, 1);
  return level;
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

Numbers ApplyCycle(const Cycle& cycle, const Numbers& r, int threads = 0) {
  ScriptedTeam team(threads);
  const auto in = BufferOf(r), out = BufferOf(r);
  scheduler::TaskStream tasks = cycle.Apply(Tile::Of(*in), Tile::Of(*out), scheduler::kAllDevices);
  while (const scheduler::Call* call = tasks.Next().call) {
    std::vector<scheduler::PlacedTile> tiles;
    for (const auto& operand : call->operands)
      tiles.push_back(scheduler::Coherence::PlaceOnHost(operand.tile));
    EXPECT_OK(MultiplyOnHost(ChainOf(tiles, call->scalars), team));
  }
  return NumbersIn(*out);
}

constexpr std::pair<int, int> kBlockShapes[] = {{1, 1}, {2, 3}, {3, 6}, {6, 6}, {1, 2}, {5, 4}};

TEST(MultigridPartsTest, TheGalerkinProductIsThatOfItsFactors) {
  ScriptedTeam team(2);
  for (const auto& [size, modes] : kBlockShapes) {
    const BlockLevel fine = RandomLevel(size, 700);
    const BlockRows p = RandomBlockRows(size, modes, 700, 37), r = Transposed(team, p).value();
    const Numbers x = RandomNumbers(int64_t{37} * modes, 1), y = RandomNumbers(fine.order(), 2);
    EXPECT_NEAR(Dot(Times(r, y), x), Dot(y, Times(p, x)), 1e-10);
    ASSERT_OK_AND_ASSIGN(const BlockLevel coarse, GalerkinProduct(team, r, fine, p));
    EXPECT_THAT(Times(coarse.a, x), IsCloseTo(Times(r, Times(fine.a, Times(p, x))), 1e-9));
  }
}

TEST(MultigridPartsTest, SoItIsForASlicedMatrix) {
  ScriptedTeam team(2);
  for (const int64_t nodes : {701, 70'001}) {  // With offsets of 16 bits, and of 32.
    const ScalarLevel fine = ScalarLevel::Of(team, RandomLevel(1, nodes)).value();
    const BlockRows p = RandomBlockRows(1, 1, nodes, 37), r = Transposed(team, p).value();
    const Numbers x = RandomNumbers(37, 1);
    ASSERT_OK_AND_ASSIGN(const ScalarLevel coarse, GalerkinProduct(team, r, fine, p));
    EXPECT_THAT(Times(coarse.a, x),
                IsCloseTo(Times(r, Times(RandomLevel(1, nodes).a, Times(p, x))), 1e-8));
  }
}

TEST(MultigridPartsTest, AProductThatFillsInIsGivenUp) {
  ScriptedTeam team;
  const BlockLevel fine = RandomLevel(1, 2000);
  const BlockRows p = RandomBlockRows(1, 1, 2000, 1000);
  EXPECT_TRUE(absl::IsResourceExhausted(
      GalerkinProduct(team, Transposed(team, p).value(), fine, p).status()));
}

// Checks 4 (2 A x − 3 u), where `product` is A x, and counts the slices of each layout.
void ExpectProduct(const PackedMatrix& packed, const Numbers& x, Numbers product,
                   std::map<PackedSlice::Layout, int>& layouts) {
  for (const PackedSlice& slice : ElementsOf<PackedSlice>(Tile::Of(*packed.slices)))
    ++layouts[slice.layout];
  const Numbers u = RandomNumbers(std::ssize(product), 2);
  for (size_t i = 0; i < u.size(); ++i) product[i] = 4 * (2 * product[i] - 3 * u[i]);
  const auto in = BufferOf(x), added = BufferOf(u), out = BufferOf(u);
  ScriptedTeam team;
  ASSERT_OK(RunNow({{.m = &packed,
                     .in = Tile::Of(*in),
                     .out = Tile::Of(*out),
                     .alpha = 2,
                     .u = Tile::Of(*added),
                     .beta = -3,
                     .scale = 4}},
                   team));
  EXPECT_THAT(NumbersIn(*out), IsCloseTo(product, 1e-12));
}

TEST(MultigridPartsTest, PackedBlocksMultiplyInEachLayout) {
  ScriptedTeam team;
  std::vector<BlockRows> matrices;
  for (const auto& [height, width] : kBlockShapes)
    matrices.push_back(RandomBlockRows(height, width, 53, 41));
  matrices.push_back(RandomBlockRows(1, 1, 53, 100'000));
  std::map<PackedSlice::Layout, int> layouts;
  for (const BlockRows& a : matrices) {
    const Numbers x = RandomNumbers(a.cols * a.width, 1);
    ExpectProduct(PackedMatrix::Of(team, nullptr, a, nullptr, ElementType::kF64).value(), x,
                  Times(a, x), layouts);
  }
  EXPECT_EQ(layouts.size(), 2);
}

TEST(MultigridPartsTest, PackedSlicesMultiplyInEachLayout) {
  ScriptedTeam team;
  const std::shared_ptr<Matrix> grid = PackSprings(Springs({23, 4, 3}, 1));
  const ScalarLevel narrow = ScalarLevel::Of(team, RandomLevel(1, 53)).value(),
                    wide = ScalarLevel::Of(team, RandomLevel(1, 70'001)).value();
  std::map<PackedSlice::Layout, int> layouts;
  for (const SlicedRows<double>& a : {grid->AsRows<double>(), narrow.a, wide.a}) {
    const Numbers x = RandomNumbers(a.rows, 1), left = RandomNumbers(a.rows + kSlice, 3);
    Numbers product = Times(a, x);
    std::ranges::transform(product, left, product.begin(), std::multiplies());
    ExpectProduct(PackedMatrix::Of(team, left.data(), a, ElementType::kF64).value(), x, product,
                  layouts);
  }
  EXPECT_EQ(layouts.size(), 3);
}

TEST(MultigridPartsTest, TheProlongationReproducesTheMotionsOfAFreeBody) {
  ScriptedTeam team;
  const Springs truss({7, 6, 5}, 3, /*ground=*/0);
  BlockLevel level(ToBlockRows(team, PackSprings(truss)->AsRows<double>(), 3).value(), 6);
  const Numbers motions = RigidBodyModes(truss.points, 3).vectors;
  level.modes.resize(motions.size());
  for (int64_t i = 0; i < std::ssize(motions); ++i)
    level.modes[i] = motions[i % 6 * truss.rows() + i / 6];
  ASSERT_OK(InvertDiagonal(team, 1e-15, level));
  // So high a fraction makes some links weak.
  ASSERT_OK_AND_ASSIGN(const BlockLinks links, MeasureLinks(team, level, 0.6));
  ASSERT_OK_AND_ASSIGN(const Aggregates aggregates, Aggregate(team, links));
  for (const double step : {0.0, 0.5}) {
    ASSERT_OK_AND_ASSIGN(const Prolongation found,
                         SmoothProlongation(team, level, links, aggregates, step));
    for (int64_t k = 0; k < 6; ++k) {
      const Numbers motion(&motions[k * truss.rows()], &motions[k * truss.rows()] + truss.rows());
      EXPECT_THAT(truss.Times(motion), testing::Each(testing::DoubleNear(0, 1e-12)));
      Numbers coarse(6 * aggregates.count);
      for (size_t i = 0; i < coarse.size(); ++i) coarse[i] = found.coarse_modes[6 * i + k];
      EXPECT_THAT(Times(found.p, coarse), IsCloseTo(motion, 1e-10));
    }
  }
}

// A free network whose nodes have links to those `distances` after them, and whose unknowns are
// divided by `mode`.
ScalarLevel NetworkOf(const std::vector<int32_t>& distances, const Numbers& mode) {
  const auto nodes = static_cast<int32_t>(mode.size());
  BlockRows a = BlockRows::WithRoom(1, 1, nodes, nodes, 4 * nodes * std::ssize(distances));
  for (int32_t i = 0; i < nodes; ++i) {
    const int64_t first = a.entries;
    for (const int32_t distance : distances) {
      for (const int32_t j : {i - distance, i + distance}) {
        for (const int32_t column : {i, j}) {
          if (j < 0 || j >= nodes) continue;
          a.columns[a.entries] = column;
          a.values[a.entries++] = (column == i ? 1 : -1) / (mode[i] * mode[column]);
        }
      }
    }
    a.rows[i] = {first, a.entries - first};
  }
  ScriptedTeam team;
  ScalarLevel level = ScalarLevel::Of(team, BlockLevel(std::move(a), 1)).value();
  level.modes.resize(level.padded_nodes());
  std::fill(std::ranges::copy(mode, level.modes.begin()).out, level.modes.end(), 0);
  EXPECT_OK(InvertDiagonal(team, 1e-15, level));
  return level;
}

TEST(MultigridPartsTest, AScalarProlongationIsAStepOfJacobiAndKeepsItsMode) {
  ScriptedTeam team;
  Numbers mode = RandomNumbers(1003, 1);
  for (double& element : mode) element += element > 0 ? 0.5 : -0.5;
  std::vector<int32_t> many(20);
  std::iota(many.begin(), many.end(), 1);
  for (const std::vector<int32_t>& distances : {std::vector{1, 10, 100}, many}) {
    const ScalarLevel level = NetworkOf(distances, mode);
    ASSERT_OK_AND_ASSIGN(const ScalarLinks links, MeasureLinks(team, level, 0.1));
    ASSERT_OK_AND_ASSIGN(Aggregates aggregates, Aggregate(team, links));
    if (distances == many) {  // Rows then meet more aggregates than they have room for.
      aggregates.count = level.nodes;
      std::iota(aggregates.of_node.begin(), aggregates.of_node.begin() + level.nodes, 0);
    }
    ASSERT_OK_AND_ASSIGN(const Prolongation found,
                         SmoothProlongation(team, level, links, aggregates, 0.7));
    EXPECT_THAT(Times(found.p, Numbers(aggregates.count, 1)), IsCloseTo(mode, 1e-12));
    if (distances == many) continue;
    const Numbers coarse = RandomNumbers(aggregates.count, 2);
    Numbers expected = mode;
    for (size_t i = 0; i < mode.size(); ++i) expected[i] *= coarse[aggregates.of_node[i]];
    const Numbers product = Times(level.a, expected);
    for (size_t i = 0; i < mode.size(); ++i) expected[i] -= 0.7 * product[i] / level.diagonal[i];
    EXPECT_THAT(Times(found.p, coarse), IsCloseTo(expected, 1e-12));
  }
}

TEST(MultigridPartsTest, AGridOfSevenPointsGetsAggregatesLargerThanItsCrosses) {
  ScriptedTeam team;
  const ScalarLevel level = NetworkOf({1, 30, 900}, Numbers(27'000, 1));
  const ScalarLinks links = MeasureLinks(team, level, kFineStrength).value();
  EXPECT_LT(Aggregate(team, links).value().count, level.nodes / 14);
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

// Alone, a thread takes a wavefront through this long body, and so many have too little of it each.
TEST(HierarchyTest, ACycleIsTheSameWithAndWithoutAWavefront) {
  for (const int unknowns : {1, 3}) {
    const Springs springs({6, 6, 900 / unknowns}, unknowns);
    const auto cycle =
        Cycle::Create(std::make_shared<Hierarchy>(HierarchyOf(springs, {unknowns})), nullptr);
    const Numbers r = RandomNumbers(springs.rows(), 1), plain = ApplyCycle(**cycle, r, 40);
    for (const int threads : {0, 2}) EXPECT_TRUE(ApplyCycle(**cycle, r, threads) == plain);
  }
}

TEST(WavefrontTest, AnItemComesOnceAndBetweenThoseOfTheStagesAroundIt) {
  std::mt19937 random(1);
  int suited = 0;
  for (int round = 0; round < 300; ++round) {
    const auto up_to = [&](int most) { return static_cast<int>(random() % (most + 1)); };
    const Wavefront front = {2 + up_to(3), 1 + up_to(900), up_to(9), 1 + up_to(7)};
    ScriptedTeam team(up_to(3));
    if (!front.Suits(team)) continue;
    ++suited;
    std::vector<std::atomic<int>> done(front.items);  // The stages that each has had.
    std::atomic<int> faults = 0;
    ASSERT_OK(front.Run(team, [&](int stage, int64_t first, int64_t end) {
      const int64_t low = std::max<int64_t>(first - front.reach, 0);
      for (int64_t near = low; near < std::min(end + front.reach, front.items); ++near)
        faults += stage > 0 && (done[near] < stage || done[near] > stage + 1);
      for (int64_t item = first; item < end; ++item) faults += done[item]++ != stage;
    }));
    for (const std::atomic<int>& stages : done) faults += stages != front.stages;
    EXPECT_EQ(faults, 0) << round;
  }
  EXPECT_GT(suited, 100);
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
