// Preparing a lattice from plain arrays, on a made-up machine with any number of leased cores.
#include "kernels/lbm/lattice.h"

#include <algorithm>
#include <cmath>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "kernels/backends/cpu/cpu_device.h"
#include "kernels/catalog.h"
#include "kernels/lbm/geometry.h"
#include "kernels/prepared/handle.h"
#include "kernels/prepared/host_steps.h"
#include "tests/scheduler/rig.h"
#include "tests/support/status_matchers.h"

namespace hetd::test {
namespace {

using prepared::ElementsOf;
using scheduler::Buffer;
using scheduler::Scalar;
using scheduler::Tile;
using enum scheduler::ElementType;

constexpr lbm::SurfaceRecord kWallRecord = {.kind = 0, .density = 1};
constexpr lbm::SurfaceRecord kInletRecord = {.kind = 1, .velocity = {0, 0, 0.01}, .density = 1};
constexpr lbm::SurfaceRecord kOutletRecord = {.kind = 2, .density = 1};

auto Refused(const char* text) { return FailsWith(absl::StatusCode::kInvalidArgument, text); }

class LatticeNode : scheduler::Lease {
 public:
  explicit LatticeNode(int cores) : cores_(cores) {}

  Tile Make(scheduler::ElementType type, int64_t rows = 1, int64_t cols = 1) {
    return Tile::Of(*buffers_.emplace_back(Buffer::Scratch("a", type, rows, cols)));
  }
  template <typename Record>
  Tile Table(scheduler::ElementType type, const std::vector<Record>& records) {
    const Tile tile = Make(type, sizeof(Record) / SizeOf(type), std::ssize(records));
    std::ranges::copy(records, ElementsOf<Record>(tile).begin());
    return tile;
  }

  absl::Status Do(const char* name, const std::vector<Tile>& tiles,
                  const std::vector<int64_t>& scalars = {}) {
    scheduler::Call call{.kernel = catalog_.Find(name)};
    for (const Tile& tile : tiles) call.operands.push_back({tile});
    for (const int64_t value : scalars) call.scalars.push_back(Scalar::Integer(value));
    HETD_RETURN_IF_ERROR(Bind(call));
    return OutcomeOf(rig_.Run(Program(std::move(call))));
  }

 private:
  bool Holds(int, int worker) const override { return worker < cores_; }

  const int cores_;
  const kernels::Catalog catalog_;
  Rig rig_{ListOf<std::unique_ptr<scheduler::Device>>(std::make_unique<cpu::CpuDevice>(
               cpu::Topology::MadeUp("package:2 numa:1 l3:1 core:4 pu:1").value(),
               cpu::Blas::Open("libopenblas.so.0").value())),
           {.lease = this}};
  std::vector<std::shared_ptr<Buffer>> buffers_;
};

// Every byte that the executor gives for a flow up z. It passes scattered solids, with curved
// walls, and an oblique sheet that is one cell thick.
std::vector<std::string> FlowThroughRoughDuct(int cores) {
  constexpr int64_t kEdge = 56, kLength = 24;
  LatticeNode node(cores);
  std::vector<int32_t> solid(kEdge * kEdge * kLength);
  for (int64_t i = 2 * kEdge * kEdge; i < std::ssize(solid); ++i) {
    const int64_t x = i % kEdge, y = i / kEdge % kEdge;
    solid[i] = x == y || (std::abs(x - y) > 2 && i * 7919 % 23 == 0) ? 1 : 0;
  }
  std::vector surfaces = {kWallRecord, kInletRecord, kOutletRecord};
  surfaces[0].is_listed = surfaces[1].is_listed = surfaces[1].has_flow_rate = 1;
  surfaces[1].flow_rate = 30;
  const Tile geometry = node.Make(kI64), handle = node.Make(kI64), clock = node.Make(kI64);
  EXPECT_OK(node.Do("lbm_geometry", {geometry, node.Table(kF64, surfaces), node.Table(kI32, solid)},
                    {kEdge, kEdge, kLength, -1, -1, 0, 0, 1, 2}));
  const Tile crossings =
      node.Make(kI32, 9, prepared::ObjectOf<lbm::Geometry>(geometry)->listed_crossings());
  EXPECT_OK(node.Do("lbm_crossings", {geometry, crossings}));
  std::vector<lbm::BoundaryRecord> boundary;
  for (const auto& crossing : ElementsOf<const lbm::CrossingRecord>(crossings)) {
    const double wave = std::sin(static_cast<double>(boundary.size()));
    boundary.push_back({static_cast<double>(crossing.surface), 0.5 + 0.4 * wave, 1 + wave / 3});
  }
  EXPECT_OK(node.Do("lbm_lattice", {handle, geometry, node.Table(kF64, boundary)}, {/*tau=*/1}));

  const auto lattice = prepared::ObjectOf<lbm::Lattice>(handle);
  EXPECT_GT(lattice->link_count(), 1 << 16) << "so that the loads are summed in several chunks";
  EXPECT_EQ(lattice->summary().fluid_cells, std::ranges::count(solid, 0));
  EXPECT_GE(lattice->summary().path_length, kLength);
  const Tile populations = node.Make(kF64, lattice->population_rows(), kLength);
  const Tile loads = node.Make(kF64, 5, 3);
  EXPECT_OK(node.Do("lbm_initialise", {handle, populations, clock}));
  EXPECT_OK(node.Do("lbm_steps", {handle, populations, clock}, {2}));
  EXPECT_OK(node.Do("lbm_loads", {handle, clock, loads}));
  EXPECT_NEAR(ElementsOf<lbm::LoadRecord>(loads)[1].inflow, 30, 1e-9);

  std::vector<std::string> bytes;
  for (const Tile& tile : {crossings, lattice->FlagsOf({0, kLength}), lattice->links(),
                           lattice->link_values(), loads}) {
    bytes.emplace_back(ElementsOf<char>(tile).data(), tile.bytes());
  }
  return bytes;
}

TEST(PreparedLatticeTest, HasTheSameBitsOnAnyNumberOfCores) {
  const std::vector<std::string> alone = FlowThroughRoughDuct(1), shared = FlowThroughRoughDuct(8);
  for (size_t i = 0; i < alone.size(); ++i) EXPECT_TRUE(alone[i] == shared[i]) << "array " << i;
}

TEST(PreparedLatticeTest, ListsTheCrossingsOfListedSurfacesInOrder) {
  LatticeNode node(1);
  lbm::SurfaceRecord listed = kWallRecord;
  listed.is_listed = 1;
  const Tile geometry = node.Make(kI64), crossings = node.Make(kI32, 9, 5);
  // In a box of 2 x 2 cells, the lower side is listed. The last cell is solid, and so of surface 0.
  ASSERT_OK(node.Do("lbm_geometry",
                    {geometry, node.Table(kF64, std::vector{kWallRecord, listed}),
                     node.Table<int32_t>(kI32, {0, 0, 0, 7})},
                    {2, 2, 0, 0, 0, 1, 0}));
  EXPECT_THAT(node.Do("lbm_crossings", {geometry, crossings}), Refused("crossings"));
  ASSERT_OK(node.Do("lbm_crossings", {geometry, crossings.Cols(0, 4)}));
  // The links through the box's corners meet a side in x first.
  EXPECT_THAT(ElementsOf<const int32_t>(crossings.Cols(0, 4)),
              testing::ElementsAreArray({0, 0, 0, 0,  -1, 0, 2, 1, 1,  //
                                         0, 0, 0, 1,  -1, 0, 2, 1, 0,  //
                                         1, 0, 0, 0,  -1, 0, 2, 1, 0,  //
                                         1, 0, 0, -1, -1, 0, 2, 1, 0}));
}

TEST(PreparedLatticeTest, RefusesArraysThatTheSdkWouldNeverSend) {
  LatticeNode node(2);
  const auto prepare = [&](const Tile& geometry, lbm::SurfaceRecord surface,
                           const std::vector<int64_t>& scalars) {
    return node.Do("lbm_geometry", {geometry, node.Table(kF64, std::vector{surface})}, scalars);
  };
  EXPECT_THAT(prepare(node.Make(kI64), {.kind = 0.5, .density = 1}, {4, 4}), Refused("kind is 0"));
  EXPECT_THAT(prepare(node.Make(kI64), kWallRecord, {4, 0}), Refused("unlike 4 x 0"));
  EXPECT_THAT(prepare(node.Make(kI64), kWallRecord, {1 << 30, 1 << 30, 2}),
              Refused("a layer may hold"));
  EXPECT_THAT(prepare(node.Make(kI64), kWallRecord, {999, 999, 1 << 30}),
              FailsWith(absl::StatusCode::kOutOfRange, "2^40 cells"));

  const Tile geometry = node.Make(kI64), lattice = node.Make(kI64);
  ASSERT_OK(prepare(geometry, {.density = 1, .is_listed = 1}, {1, 2, 0, -1, -1, 0, 0}));
  const auto build = [&](int count, lbm::BoundaryRecord record, int64_t tau = 1) {
    return node.Do("lbm_lattice", {lattice, geometry, node.Table(kF64, std::vector(count, record))},
                   {tau});
  };
  EXPECT_THAT(build(5, {0, 0.5, 1}), Refused("the geometry lists 6 crossings"));
  EXPECT_THAT(build(6, {0, 0.5, 1}, /*tau=*/0), Refused("above 1/2"));
  EXPECT_THAT(build(6, {0, 0.7, HUGE_VAL}), Refused("not finite"));
  for (const lbm::BoundaryRecord bad :
       {lbm::BoundaryRecord{1, 0.5}, {-1, 0.5}, {0.5, 0.5}, {NAN, 0.5}, {0, 1.1}, {0, NAN}}) {
    EXPECT_THAT(build(6, bad), Refused("a crossing needs"));
  }
  ASSERT_OK(build(6, {0, 0.7, 1}));

  const Tile populations =
      node.Make(kF64, prepared::ObjectOf<lbm::Lattice>(lattice)->population_rows(), 2);
  const Tile clock = node.Make(kI64), flows = node.Table(kF64, std::vector<lbm::FlowRecord>(2));
  EXPECT_THAT(node.Do("lbm_initialise", {lattice, populations, clock, flows}, {1}),
              Refused("not whole layers"));
  EXPECT_THAT(node.Do("lbm_steps", {geometry, populations, clock}, {1}),
              Refused("is not a lattice"));
}

}  // namespace
}  // namespace hetd::test
