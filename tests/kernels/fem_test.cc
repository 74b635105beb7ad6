// The executor's work on meshes, against plain serial references and on teams of several sizes.

#include <algorithm>
#include <array>
#include <cmath>
#include <functional>
#include <map>
#include <numeric>
#include <random>
#include <set>
#include <utility>
#include <vector>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "kernels/fem/assembly.h"
#include "kernels/fem/faces.h"
#include "kernels/fem/point_tree.h"
#include "kernels/fem/prepared_mesh.h"
#include "kernels/fem/space_order.h"
#include "tests/kernels/scripted_team.h"
#include "tests/support/status_matchers.h"

namespace hetd::fem {
namespace {

using prepared::ElementsOf;
using scheduler::Buffer;
using scheduler::Tile;

// A cube of n³ cubes, with its nodes numbered at random. Columns along x are hexahedra, pairs of
// prisms, and such pairs written as collapsed hexahedra. The last node lies on no cell.
struct Box {
  explicit Box(int n) : numbers((n + 1) * (n + 1) * (n + 1)), points(3 * numbers.size() + 3) {
    std::iota(numbers.begin(), numbers.end(), 0);
    std::ranges::shuffle(numbers, std::mt19937(1));
    for (int i = 0; i < std::ssize(numbers); ++i) {
      const std::array at = {i % (n + 1), i / (n + 1) % (n + 1), i / (n + 1) / (n + 1)};
      std::ranges::copy(at, &points[3L * numbers[i]]);
      if (std::ranges::max(at) == n) continue;
      const auto add = [&](std::vector<int32_t>& to, std::initializer_list<int> corners) {
        for (const int c : corners)
          to.push_back(numbers[i + c % 2 + (n + 1) * (c / 2 % 2 + (n + 1) * (c / 4))]);
      };
      if (at[0] % 3 == 0) add(hexahedra, {0, 1, 3, 2, 4, 5, 7, 6});
      if (at[0] % 3 == 1) add(prisms, {0, 1, 2, 4, 5, 6, 7, 6, 5, 3, 2, 1});  // One is mirrored.
      if (at[0] % 3 == 2) add(hexahedra, {0, 1, 2, 2, 4, 5, 6, 6, 3, 3, 2, 1, 7, 7, 6, 5});
    }
  }

  absl::StatusOr<Mesh> MeshOn(Team& team) const {
    return Mesh::Create(team, points,
                        {{Element::Find(3, 6), prisms},
                         {Element::Find(3, 4), {}},
                         {Element::Find(3, 8), hexahedra}});
  }

  std::vector<int32_t> numbers;
  std::vector<double> points;
  std::vector<int32_t> prisms, hexahedra;
};

class FemTest : public testing::TestWithParam<int> {
 protected:
  test::ScriptedTeam team_{GetParam()};
};

TEST_P(FemTest, SumsAreThoseOfASerialLoopBitForBit) {
  ASSERT_OK_AND_ASSIGN(const Mesh mesh, Box(15).MeshOn(team_));
  std::map<std::pair<int32_t, int32_t>, double> expected;
  for (int32_t node = 0; node < mesh.node_count(); ++node) expected[{node, node}] = 0;
  std::vector<double> expected_rhs(mesh.node_count()), rhs = expected_rhs;
  std::vector<double> values(mesh.pattern().columns.size());
  double expected_volume = 0, volume = 0;
  std::mt19937 random(2);
  std::lognormal_distribution<double> draw(0, 8);  // Any other order would round differently.
  for (const Block& block : mesh.blocks()) {
    const int n = block.nodes_each;
    const auto make = [&](int rows) {
      auto buffer = Buffer::Scratch("", scheduler::ElementType::kF64, rows, block.size());
      for (double& value : ElementsOf<double>(Tile::Of(*buffer))) value = draw(random);
      return buffer;
    };
    const auto matrices = make(n * n), loads = make(n), volumes = make(1);
    const double* entry = ElementsOf<double>(Tile::Of(*matrices)).data();
    const double* load = ElementsOf<double>(Tile::Of(*loads)).data();
    for (int64_t cell = block.first; cell < block.end; ++cell) {
      for (const int32_t row : block.NodesOf(cell)) {
        for (const int32_t column : block.NodesOf(cell)) expected[{row, column}] += *entry++;
        expected_rhs[row] += *load++;
      }
    }
    for (const double part : ElementsOf<double>(Tile::Of(*volumes))) expected_volume += part;
    for (const auto& [first, count] : {std::pair(0L, 777L), std::pair(777L, block.size() - 777)}) {
      const Elements slab = {block.first + first, Tile::Of(*matrices).Cols(first, count),
                             Tile::Of(*loads).Cols(first, count),
                             Tile::Of(*volumes).Cols(first, count)};
      ASSERT_OK(
          AddElements(team_, mesh, slab, {absl::MakeSpan(values), absl::MakeSpan(rhs), &volume}));
    }
  }
  ASSERT_EQ(values.size(), expected.size());
  auto next = expected.begin();
  for (int32_t row = 0; row < mesh.node_count(); ++row) {
    for (int64_t at = mesh.pattern().starts[row]; at < mesh.pattern().starts[row + 1]; ++at) {
      ASSERT_EQ(std::pair(row, mesh.pattern().columns[at]), next->first);
      ASSERT_EQ(values[at], next++->second) << row;
    }
  }
  EXPECT_TRUE(rhs == expected_rhs);
  EXPECT_EQ(volume, expected_volume);
}

TEST_P(FemTest, TheBoundaryIsTheOutsideAndFacesOutward) {
  constexpr int kEdge = 9;
  ASSERT_OK_AND_ASSIGN(const Mesh mesh, Box(kEdge).MeshOn(team_));
  ASSERT_OK_AND_ASSIGN(const LargeVector<Side> boundary, FindBoundary(team_, mesh));
  EXPECT_TRUE(std::ranges::is_sorted(boundary, {}, &Side::face));
  double area = 0, volume = 0;  // The latter by the divergence theorem.
  for (const auto& [face, is_reversed, cell] : boundary) {
    const Point a = mesh.point(face[0]), last = mesh.point(face[face[3] < 0 ? 0 : 3]);
    const Point twice = Cross(Minus(mesh.point(face[2]), a), Minus(last, mesh.point(face[1])));
    area += space::Length(twice) / 2;
    volume += Dot(a, twice) / (is_reversed ? -6 : 6);
  }
  EXPECT_EQ(area, 6 * kEdge * kEdge);
  EXPECT_NEAR(volume, kEdge * kEdge * kEdge, 1e-9);
}

// Tetrahedra in a cube of n³ cubes, in a random order and with their corners shuffled. Every
// seventh is left out.
std::vector<int32_t> PorousTetrahedra(const Box& box, int n) {
  std::mt19937 random(5);
  std::vector<std::array<int32_t, 4>> cells;
  for (int i = 0; i < n * n * n; ++i) {
    std::array steps = {1, n + 1, (n + 1) * (n + 1)};
    const int first = i % n + steps[1] * (i / n % n) + steps[2] * (i / n / n);
    do {
      std::array cell = {first, first + steps[0], first + steps[0] + steps[1],
                         first + steps[0] + steps[1] + steps[2]};
      for (int32_t& node : cell) node = box.numbers[node];
      std::ranges::shuffle(cell, random);
      if (random() % 7 != 0) cells.push_back(cell);
    } while (std::ranges::next_permutation(steps).found);
  }
  std::ranges::shuffle(cells, random);
  std::vector<int32_t> nodes;
  for (const auto& cell : cells) nodes.insert(nodes.end(), cell.begin(), cell.end());
  return nodes;
}

TEST_P(FemTest, TheOpenFacesOfTetrahedraAreThoseThatComeOnce) {
  const Box box(16);
  std::vector<int32_t> nodes = PorousTetrahedra(box, 16);
  std::set<Face> expected, found;
  for (size_t at = 0; at < nodes.size(); ++at) {
    const int32_t* const cell = &nodes[at - at % 4];
    Face face = {cell[(at + 1) % 4], cell[(at + 2) % 4], cell[(at + 3) % 4], -1};
    std::sort(face.begin(), face.begin() + 3);
    if (!expected.insert(face).second) expected.erase(face);
  }
  const auto boundary = [&] {
    const Mesh mesh = Mesh::Create(team_, box.points, {{Element::Find(3, 4), nodes}}).value();
    return FindBoundary(team_, mesh);
  };
  ASSERT_OK_AND_ASSIGN(const LargeVector<Side> sides, boundary());
  for (const Side& side : sides) found.insert(side.face);
  EXPECT_TRUE(found == expected);
  nodes.insert(nodes.end(), {nodes[401], nodes[400], nodes[402], nodes[403]});
  EXPECT_THAT(boundary().status().message(),
              testing::AllOf(testing::HasSubstr("cell 100 of block 0"),
                             testing::HasSubstr("the mesh is tangled")));
}

TEST_P(FemTest, ScatteredCellsAreMovedAndKeepTheirNamesSetsAndIntegrals) {
  const Box box(16);
  const std::vector<int32_t> nodes = PorousTetrahedra(box, 16);
  ASSERT_OK_AND_ASSIGN(const Mesh mesh,
                       Mesh::Create(team_, box.points, {{Element::Find(3, 4), nodes}}));
  const int64_t cells = mesh.cell_count();
  EXPECT_TRUE(AreScattered(nodes, 4));
  EXPECT_FALSE(AreScattered(mesh.blocks().front().all_nodes(), 4));
  EXPECT_EQ(std::set(mesh.node_order().begin(), mesh.node_order().end()).size(), mesh.node_count());
  for (int64_t cell = 0; cell < cells; ++cell) {
    const int64_t given = mesh.GivenNumberOf(cell);
    ASSERT_EQ(mesh.cell(cell).nodes, absl::MakeSpan(&nodes[4 * given], 4));
    ASSERT_EQ(mesh.SetOf(cell, cells), given);
    ASSERT_EQ(mesh.NameOf(cell), CellName(0, given, {}));
  }
  const auto make = [&](int rows) {
    return Buffer::Scratch("", scheduler::ElementType::kF64, rows, cells);
  };
  const auto matrices = make(16), loads = make(4), volumes = make(1);
  std::vector<double> expected(mesh.node_count()), rhs = expected;
  for (int at = 0; double& load : ElementsOf<double>(Tile::Of(*loads))) {
    expected[nodes[at]] += load = at;
    ++at;
  }
  double volume = 0;
  const Elements given = {0, Tile::Of(*matrices), Tile::Of(*loads), Tile::Of(*volumes),
                          mesh.blocks().front().places};
  ASSERT_OK(AddElements(team_, mesh, given, {{}, absl::MakeSpan(rhs), &volume}));
  EXPECT_TRUE(rhs == expected);
}

TEST_P(FemTest, AFoldAndALooseCellAreFoundAmongManyCells) {
  const auto prepare = [&](const Box& box) {
    return PreparedMesh::Create(team_, box.MeshOn(team_).value(), false).value();
  };
  const Box whole(15);
  EXPECT_OK(prepare(whole)->folds());
  EXPECT_EQ(prepare(whole)->unglued(), "");

  Box doubled = whole;
  doubled.prisms.insert(doubled.prisms.end(), &whole.prisms[6 * 1000], &whole.prisms[6 * 1001]);
  EXPECT_THAT(prepare(doubled)->folds().message(),
              testing::HasSubstr("cell 1000 of block 0 and cell 2250 of block 0 lie on the same"));

  // A small cell deep inside another, far from the boundary.
  Box loose = whole;
  for (int corner = 0; corner < 6; ++corner) {
    loose.prisms.push_back(static_cast<int32_t>(loose.points.size() / 3));
    loose.points.insert(loose.points.end(), {corner % 3 == 1 ? 6.6 : 6.4,
                                             corner % 3 == 2 ? 7.6 : 7.4, corner < 3 ? 8.4 : 8.6});
  }
  EXPECT_THAT(prepare(loose)->unglued(),
              testing::HasSubstr("of block 2 and cell 2250 of block 0 touch or overlap near (6."));
}

TEST_P(FemTest, ThePointTreeFindsWhatAScanFinds) {
  std::mt19937 random(3);
  std::normal_distribution<double> draw;
  for (const int count : {0, 1, 5, 9000}) {
    LargeVector<PointTree::Entry> entries(count);
    for (int i = 0; i < count; ++i) entries[i] = {{draw(random), draw(random), 2}, i};
    ASSERT_OK_AND_ASSIGN(const PointTree tree, PointTree::Create(team_, entries));
    for (int query = 0; query < 100; ++query) {
      const double x = 2 * draw(random), y = draw(random), z = query % 4, side = query / 50.0;
      const space::Bounds box = {{x, y, z}, {x + side, y + side, z + side}};
      std::set<int64_t> expected, found;
      for (const PointTree::Entry& entry : entries) {
        if (box.Meets({entry.point, entry.point})) expected.insert(entry.id);
      }
      tree.Find(box, [&](const PointTree::Entry& entry) { return !found.insert(entry.id).second; });
      ASSERT_EQ(found, expected) << count << " points, query " << query;
    }
  }
}

TEST_P(FemTest, SortingAgreesWithTheStandardLibrary) {
  std::mt19937 random(4);
  for (const int count : {0, 4096, 20'001}) {
    LargeVector<uint32_t> values(count);
    for (uint32_t& value : values) value = random() % 5000;
    std::vector<uint32_t> expected(values.begin(), values.end());
    std::ranges::sort(expected, std::greater());
    ASSERT_OK(Sort(team_, values, std::greater()));
    EXPECT_TRUE(std::ranges::equal(values, expected)) << count;
  }
}

INSTANTIATE_TEST_SUITE_P(Threads, FemTest, testing::Values(1, 7));

}  // namespace
}  // namespace hetd::fem
