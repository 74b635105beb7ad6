// A lattice's steps against a plain reference, through the SDK, on each back end and on several.

#include <chrono>
#include <cmath>
#include <future>
#include <numbers>
#include <optional>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "hetd/hetd.h"
#include "tests/doubles/gpu/setup.h"
#include "tests/e2e/targets.h"
#include "tests/support/lattices.h"
#include "tests/support/status_matchers.h"

namespace hetd::test {
namespace {

using absl::StatusCode;
using Triple = PlainLattice::Triple;

PlainLattice Plain(const Triple& size, double solid_fraction = 0) {
  PlainLattice plain{.dimensions = size[2] == 0 ? 2 : 3, .size = size, .tau = 0.7};
  plain.size[2] = std::max<int64_t>(size[2], 1);
  plain.Randomise(size[0], solid_fraction);
  return plain;
}

// Takes steps on both sides, request by request, and compares after each.
template <typename T>
RunReport Compare(const Job& job, PlainLattice& plain, const Lattice& lattice,
                  std::initializer_list<int> requests = {1, 2, 5}, double f64_tolerance = 1e-12) {
  SCOPED_TRACE(
      absl::StrFormat("%s, in %d slabs", absl::StrJoin(plain.size, " x "), lattice.spec().slabs));
  EXPECT_OK(Upload<T>(plain, lattice));
  RunReport report;
  for (const int steps : requests) {
    const Run run = job.Submit(lattice.Steps(steps));
    for (int i = 0; i < steps; ++i) plain.Step();
    EXPECT_OK(run.Wait());
    report = run.report();
    EXPECT_LT(Distance<T>(plain, lattice).value_or(NAN),
              sizeof(T) == 8 ? f64_tolerance : std::max(f64_tolerance, 2e-6))
        << "after " << plain.steps << " steps";
  }
  return report;
}

template <typename T>
RunReport Compare(const Job& job, PlainLattice plain, int64_t slabs,
                  Storage storage = Storage::kBox) {
  LatticeSpec spec = SpecOf(plain, ElementTypeOf<T>());
  spec.storage = storage;
  spec.slabs = slabs;
  return Compare<T>(job, plain, Lattice::Create(job, spec, GeometryOf(plain)).value());
}

// Flow along `axis`, from a pulsating inlet to an outlet, under a moving lid and past rough solids.
template <typename T>
void CompareOpenBox(const Job& job, const Triple& size, int axis, int64_t slabs,
                    Storage storage = Storage::kBox, bool is_measured = true) {
  constexpr double kRamp = 3, kOutletDensity = 1.02;
  PlainLattice plain = Plain(size, 0.1);
  const int across = (axis + 1) % plain.dimensions;
  plain.is_closed[axis] = plain.is_closed[across] = true;
  if (!is_measured)
    plain.leaks_across = static_cast<int>(std::ranges::max_element(size) - size.begin());
  Vector3 along = {};
  along[axis] = 0.05;
  const auto roughness = [](const Triple& cell, const Triple& source) {
    return static_cast<double>((cell[0] + 3 * source[1] + 5 * source[0] + 7 * source[2] + 99) %
                               11) /
           10;
  };
  plain.wall = [&](const Triple& cell, const Triple& source) {
    PlainLattice::Wall wall;
    Triple inside = source;
    for (int i = 0; i < 3; ++i) {
      inside[i] = i == axis ? cell[i] : (source[i] + plain.size[i]) % plain.size[i];
    }
    const auto time = static_cast<double>(plain.steps);
    if (source[axis] < 0) {
      constexpr double kOfStep[] = {1, 1.25, 1.5, 1.25};
      wall.velocity[axis] =
          along[axis] * kOfStep[plain.steps % 4] *
          std::pow(std::sin(std::numbers::pi / 2 * std::min(time / kRamp, 1.0)), 2);
    } else if (source[across] == plain.size[across]) {
      wall.velocity = along;
    } else if (source[axis] == plain.size[axis] && source[across] >= 0 &&
               plain.solid[inside[0] + plain.size[0] * (inside[1] + plain.size[1] * inside[2])] ==
                   0) {
      wall.outlet_density = kOutletDensity;
    }
    if (wall.outlet_density == 0 && source[axis] >= 0) wall.distance = roughness(cell, source);
    return wall;
  };

  // No pocket of fluid may be shut in with the inlet.
  for (int64_t i = 0; i < plain.cells(); ++i) plain.solid[i] &= plain.CellAt(i)[axis] > 1;
  Geometry geometry = GeometryOf(plain);
  geometry.surfaces[0].is_measured = is_measured;
  geometry.sides[2 * axis] = geometry.Add({.kind = Surface::Kind::kInlet, .velocity = along});
  geometry.sides[2 * axis + 1] =
      geometry.Add({.kind = Surface::Kind::kOutlet, .density = kOutletDensity});
  geometry.sides[2 * across + 1] = geometry.Add({.velocity = along});
  geometry.refine = [&](Crossing& crossing) {
    const auto& [cell, step] = std::tie(crossing.cell, crossing.step);
    crossing.distance = roughness(cell, {cell[0] + step[0], cell[1] + step[1], cell[2] + step[2]});
  };
  LatticeSpec spec = SpecOf(plain, ElementTypeOf<T>());
  spec.inflow = {.waveform = {1, 1.5}, .period = 4, .ramp = kRamp};
  spec.slabs = slabs;
  spec.storage = storage;
  ASSERT_OK_AND_ASSIGN(const Lattice lattice, Lattice::Create(job, spec, geometry));
  // A sparse lattice keeps a plain wall's distance to 30 bits.
  Compare<T>(job, plain, lattice, {1, 2, 5}, is_measured ? 1e-12 : 1e-10);

  const double mass = plain.Mass();
  plain.Step();
  job.Submit(lattice.Steps(1));
  ASSERT_OK_AND_ASSIGN(const std::vector<Load> loads, lattice.Loads());
  Load total;
  for (const Load& load : loads) {
    total.force[axis] += load.force[axis];
    total.inflow += load.inflow;
  }
  const double tolerance = sizeof(T) == 8 ? 1e-11 : 1e-4;
  if (is_measured) {
    EXPECT_NEAR(total.force[axis], plain.momentum_lost[axis], tolerance);
  }
  EXPECT_NEAR(total.inflow, plain.Mass() - mass, (is_measured ? 1 : 10) * tolerance + 1e-15 * mass);
}

class LatticeTest : public TargetTest {
 protected:
  void SetUp() override {
    TargetTest::SetUp();
    if (IsSkipped()) return;
    ASSERT_OK_AND_ASSIGN(job_, Job::Open({daemon().address()}));
  }

  void InBestPrecision(const auto& test) const { has_f64() ? test(double{}) : test(float{}); }

  std::optional<Job> job_;
};

TEST_P(LatticeTest, AgreesWithTheReferenceAtAnySizeAndInAnySlabs) {
  InBestPrecision([&]<typename T>(T) {
    for (const Triple size : {Triple{1, 1},
                              {2, 3},
                              {16, 2},
                              {37, 23},
                              {64, 9},
                              {1, 1, 1},
                              {3, 2, 3},
                              {32, 3, 4},
                              {19, 7, 13}}) {
      for (const int64_t slabs : {1, 2, 3, 99}) {
        for (const double solids : {0.0, 0.2}) Compare<T>(*job_, Plain(size, solids), slabs);
      }
    }
  });
}

TEST_P(LatticeTest, AgreesWithTrtAForceAndClosedSides) {
  const auto test = [&]<typename T>(T) {
    for (const Triple size : {Triple{35, 17}, {17, 6, 9}}) {
      for (const bool is_trt : {false, true}) {
        PlainLattice plain = Plain(size, 0.1);
        plain.is_trt = is_trt;
        plain.force = {1e-3, -2e-3, plain.dimensions == 3 ? 3e-3 : 0};
        plain.is_closed = {is_trt, !is_trt, plain.dimensions == 3};
        Compare<T>(*job_, plain, 2);
      }
    }
  };
  test(float{});
  if (has_f64()) test(double{});
}

TEST_P(LatticeTest, AgreesAtInletsOutletsAndMovingAndCurvedWalls) {
  InBestPrecision([&]<typename T>(T) {
    for (const int64_t slabs : {1, 3}) {
      for (const int axis : {0, 1}) CompareOpenBox<T>(*job_, {21, 14}, axis, slabs);
      for (const int axis : {0, 1, 2}) CompareOpenBox<T>(*job_, {11, 7, 13}, axis, slabs);
    }
  });
  for (const int64_t slabs : {1, 3}) CompareOpenBox<float>(*job_, {21, 14}, 1, slabs);
}

// Rows this many and this long are cut into strips on the CPU.
TEST_P(LatticeTest, AgreesOnWideLayers) {
  InBestPrecision([&]<typename T>(T) { CompareOpenBox<T>(*job_, {290, 49, 8}, 0, 2); });
}

// Slabs and strips this thick take more than two steps in a pass on the CPU.
TEST_P(LatticeTest, AgreesInDeepPasses) {
  InBestPrecision([&]<typename T>(T) {
    for (const int64_t slabs : {1, 2}) {
      CompareOpenBox<T>(*job_, {9, 70}, 1, slabs);
      CompareOpenBox<T>(*job_, {5, 3, 70}, 2, slabs, Storage::kFluid, /*is_measured=*/false);
    }
    CompareOpenBox<T>(*job_, {20, 67, 50}, 1, 1);
  });
}

TEST_P(LatticeTest, AgreesWhenItStoresOnlyItsFluid) {
  InBestPrecision([&]<typename T>(T) {
    // The layers lie across the longest axis, and each is that in turn.
    for (const Triple size : {Triple{1, 1},
                              {2, 3},
                              {37, 23},
                              {35, 40},
                              {1, 1, 1},
                              {3, 2, 3},
                              {19, 18, 4},
                              {18, 19, 5}}) {
      for (const int64_t slabs : {1, 3, 99}) {
        for (const double solids : {0.0, 0.2})
          Compare<T>(*job_, Plain(size, solids), slabs, Storage::kFluid);
      }
    }
    for (const bool is_measured : {false, true}) {
      for (const int axis : {0, 1, 2}) {
        CompareOpenBox<T>(*job_, {11, 7, 13}, axis, axis + 1, Storage::kFluid, is_measured);
      }
      CompareOpenBox<T>(*job_, {21, 14}, 0, 3, Storage::kFluid, is_measured);
    }
    PlainLattice hollow = Plain({4, 3, 24}, 0.1);  // One of its slabs has no fluid.
    std::fill(hollow.solid.begin() + 4 * 3 * 2, hollow.solid.end() - 4 * 3, 1);
    Compare<T>(*job_, hollow, 6, Storage::kFluid);
  });
}

TEST_P(LatticeTest, AgreesAtSlipWalls) {
  InBestPrecision([&]<typename T>(T) {
    for (const Triple size : {Triple{19, 13}, {1, 2}, {17, 5, 9}}) {
      for (const int slips : {0b111111, 0b000011, 0b111100, 0b100110}) {
        PlainLattice plain = Plain(size, 0.1);
        for (int side = 0; side < 2 * plain.dimensions; ++side)
          plain.is_closed[side / 2] |= plain.is_slip[side] = (slips >> side & 1) != 0;
        Compare<T>(*job_, plain, 2);
      }
    }
  });
}

TEST_P(LatticeTest, AgreesWithTheCumulantCollisionAndAShearThinningFluid) {
  const auto test = [&]<typename T>(T, const Triple& size, Storage storage) {
    for (const Collision collision : {Collision::kBgk, Collision::kTrt, Collision::kCumulant}) {
      PlainLattice plain = Plain(size, 0.1);
      plain.tau = 0.52;
      plain.is_trt = collision == Collision::kTrt;
      plain.is_cumulant = collision == Collision::kCumulant;
      plain.force = {1e-3, -2e-3, plain.dimensions == 3 ? 3e-3 : 0};
      if (plain.is_cumulant) Compare<T>(*job_, plain, 2, storage);

      LatticeSpec spec = SpecOf(plain, ElementTypeOf<T>());
      spec.storage = storage;
      spec.rheology = {.ratio = 45, .time = 2000, .a = 0.64, .n = 0.21};
      plain.thickening = [](double rate) {
        return 1 + 44 * std::pow(1 + std::pow(2000 * rate, 0.64), -0.79 / 0.64);
      };
      // The lattice has the viscosity from a series.
      Compare<T>(*job_, plain, Lattice::Create(*job_, spec, GeometryOf(plain)).value(), {1, 2},
                 1e-5);
    }
  };
  test(float{}, {7, 6, 9}, Storage::kFluid);
  InBestPrecision([&]<typename T>(T) { test(T{}, {19, 9}, Storage::kBox); });
}

// Two channels side by side share an inlet, and end in loads far above their own resistance.
TEST_P(LatticeTest, ResistancesDivideAFlowAndKeepTheirLevelOffTheLattice) {
  constexpr double kFlow = 0.05, kFirst = 30, kSecond = 90;
  Geometry geometry{.sides = {0, 0, 0, 0, -1, -1}, .solid = std::vector<uint8_t>(13 * 16)};
  for (int64_t y = 4; y < 16; ++y) geometry.solid[6 + 13 * y] = 1;
  const int inlet = geometry.sides[2] =
      geometry.Add({.kind = Surface::Kind::kInlet, .velocity = {0, 1}, .flow_rate = kFlow});
  const int first = geometry.sides[3] =
      geometry.Add({.kind = Surface::Kind::kOutlet, .windkessel = {.proximal = kFirst}});
  const int second = geometry.Add(
      {.kind = Surface::Kind::kOutlet, .windkessel = {10, /*compliance=*/0.5, kSecond - 10}});
  geometry.refine = [&](Crossing& crossing) {
    if (crossing.surface == first && crossing.cell[0] > 6) crossing.surface = second;
  };
  const LatticeSpec spec{
      .size = {13, 16}, .type = ElementType::kF32, .tau = 0.8, .inflow = {.ramp = 100}, .slabs = 2};
  ASSERT_OK_AND_ASSIGN(const Lattice lattice, Lattice::Create(*job_, spec, geometry));
  for (const int steps : {3, 997}) job_->Submit(lattice.Steps(steps));
  ASSERT_OK_AND_ASSIGN(const std::vector<Load> loads, lattice.Loads());
  ASSERT_OK_AND_ASSIGN(const double level, lattice.PressureLevel());
  EXPECT_NEAR(loads[first].inflow, -0.75 * kFlow, 0.005 * kFlow);
  EXPECT_NEAR(level + loads[first].pressure, -kFirst * loads[first].inflow, 1e-3);
  EXPECT_NEAR(level + loads[second].pressure, -kSecond * loads[second].inflow, 1e-3);
  EXPECT_GT(loads[inlet].pressure, loads[first].pressure);
  EXPECT_NEAR(lattice.Fields(*job_).value()({3, 8, 0}).density, 1, 0.02) << "and not 4.4";
}

TEST_P(LatticeTest, AnInstabilityNamesItsCell) {
  for (const Storage storage : {Storage::kBox, Storage::kFluid}) {
    const LatticeSpec spec{.size = {21, 9},
                           .type = ElementType::kF32,
                           .slabs = 2,
                           .storage = storage,
                           .cell_size = 0.002,
                           .corner = {1, 0, 0}};
    ASSERT_OK_AND_ASSIGN(const Lattice lattice,
                         Lattice::Create(*job_, spec, {.solid = std::vector<uint8_t>(21 * 9)}));
    lattice.stored().Write<float>()->data()[lattice.StoredAt({18, 6, 0}, 0)] = -3;
    EXPECT_THAT(job_->Submit(lattice.Steps(1)).Wait(),
                FailsWith(StatusCode::kFailedPrecondition, "cell (18, 6), at (1037, 13) mm,"));
  }
}

TEST_P(LatticeTest, FieldsFindTheCellsOfALatticeThatStoresOnlyItsFluid) {
  const LatticeSpec spec{
      .size = {900, 500, 800}, .type = ElementType::kF32, .slabs = 3, .storage = Storage::kFluid};
  Geometry geometry;
  for (int64_t z = 0; z < 800; ++z) geometry.fluid.push_back({{z, z / 2, z}, 3});
  ASSERT_OK_AND_ASSIGN(const Lattice lattice, Lattice::Create(*job_, spec, geometry));
  ASSERT_OK(lattice.Initialise([](const Cell& cell) {
    return Flow{1 + 1e-4 * cell[0], {1e-4 * cell[1], 0.02, -1e-4 * cell[2]}};
  }));
  ASSERT_OK_AND_ASSIGN(const FlowField field, lattice.Fields(*job_));
  EXPECT_NEAR(field({702, 350, 700}).density, 1.0702, 1e-6);
  EXPECT_THAT(field({702, 350, 700}).velocity,
              testing::Pointwise(testing::DoubleNear(1e-6), Vector3{0.035, 0.02, -0.07}));
  EXPECT_EQ(field({703, 350, 700}).velocity, Vector3());
  EXPECT_THAT(lattice.populations().Read<float>(),
              FailsWith(StatusCode::kFailedPrecondition, "stores only its fluid"));
  EXPECT_OK(job_->Submit(lattice.Steps(2)).Wait());
}

TEST_P(LatticeTest, FieldsGiveBackTheFlowThatItStartedWith) {
  const LatticeSpec spec{
      .size = {9, 5, 8}, .type = ElementType::kF32, .force = {1e-3, 0, 2e-3}, .slabs = 2};
  Geometry geometry{.solid = std::vector<uint8_t>(9 * 5 * 8)};
  geometry.solid[1] = 1;
  ASSERT_OK_AND_ASSIGN(const Lattice lattice, Lattice::Create(*job_, spec, geometry));
  ASSERT_OK(lattice.Initialise([](const Cell& cell) {
    return Flow{1 + 0.01 * cell[0], {0.01 * cell[1], 0.02, -0.01 * cell[2]}};
  }));
  ASSERT_OK_AND_ASSIGN(const FlowField field, lattice.Fields(*job_));
  EXPECT_NEAR(field({8, 3, 7}).density, 1.08, 1e-6);
  EXPECT_THAT(field({8, 3, 7}).velocity,
              testing::Pointwise(testing::DoubleNear(1e-6), Vector3{0.03, 0.02, -0.07}));
  EXPECT_EQ(field({1, 0, 0}).velocity, Vector3());
}

TEST_P(LatticeTest, ASmallForceSurvivesInF32BeforeAndAfterThePopulationsAreAskedFor) {
  constexpr double kForce = 1e-8, kPeak = kForce * 5.5 * 6.5 / (2.0 / 6);
  const LatticeSpec spec{.size = {4, 12},
                         .type = ElementType::kF32,
                         .collision = Collision::kTrt,
                         .force = {kForce},
                         .slabs = 2};
  ASSERT_OK_AND_ASSIGN(const Lattice lattice,
                       Lattice::Create(*job_, spec, {.sides = {-1, -1, 0, 0, -1, -1}}));
  const Task steps = lattice.Steps(501);
  const auto peak = [&] { return lattice.Fields(*job_).value()({1, 6, 0}).velocity[0]; };
  for (int i = 0; i < 2; ++i) job_->Submit(steps);
  EXPECT_NEAR(peak(), kPeak, 1e-4 * kPeak);

  for (int i = 0; i < 2; ++i) {
    EXPECT_NEAR(lattice.populations().Read<float>()->data()[lattice.layout()({1, 6, 0})], 4.0 / 9,
                1e-6);
    job_->Submit(steps);
    EXPECT_NEAR(peak(), kPeak, 0.02 * kPeak);
  }
  Graph step, loop;
  step.Add(lattice.Steps(1));
  loop.Repeat(step, 200);
  EXPECT_THAT(job_->Submit(loop).Wait(),
              FailsWith(StatusCode::kFailedPrecondition, "a force of 1e-08 is lost"));
}

TEST_P(LatticeTest, ACutIsAWallAsASolidCellIs) {
  const LatticeSpec spec{.size = {5, 9}, .type = ElementType::kF32, .force = {1e-4}, .slabs = 2};
  Geometry thin;
  for (int64_t x = 0; x < 5; ++x) {
    for (const int64_t aside : {-1, 0, 1}) thin.cuts.push_back({{x, 8, 0}, {aside, 1, 0}});
  }
  const auto speed = [&](const Geometry& geometry) {
    const Lattice lattice = Lattice::Create(*job_, spec, geometry).value();
    job_->Submit(lattice.Steps(21));
    return lattice.Fields(*job_).value()({0, 0, 0}).velocity[0];
  };
  EXPECT_EQ(speed(thin), speed({.sides = {-1, -1, 0, 0, -1, -1}}));
  EXPECT_LT(speed(thin), speed({}) / 2);
}

TEST_P(LatticeTest, AnUnstableLatticeStopsAndCanStartAgain) {
  for (const int64_t slabs : {1, 3}) {
    // Uniform flow gains the force at each step, and is half of it ahead when it collides.
    const LatticeSpec spec{
        .size = {5, 12}, .type = ElementType::kF32, .tau = 0.8, .force = {0.15}, .slabs = slabs};
    ASSERT_OK_AND_ASSIGN(const Lattice lattice, Lattice::Create(*job_, spec));
    ASSERT_OK(job_->Submit(lattice.Steps(3)).Wait());
    EXPECT_THAT(job_->Submit(lattice.Steps(int64_t{1} << 50)).Wait(),
                FailsWith(StatusCode::kFailedPrecondition, "at step 7, with tau = 0.8: cell ("));
    EXPECT_THAT(lattice.Fields(*job_), FailsWith(StatusCode::kFailedPrecondition, "unstable"));
    ASSERT_OK(lattice.Initialise([](const Cell&) { return Flow(); }));
    EXPECT_OK(job_->Submit(lattice.Steps(3)).Wait());
  }
}

HETD_RUN_ON_EVERY_BACKEND(LatticeTest);

class MixedLatticeTest : public HetTest {
 protected:
  // The usual policy would leave out a device that is the same cores.
  Job Open() { return Job::Open({.address = daemon().address(), .policy = "first-free"}).value(); }
};

TEST_F(MixedLatticeTest, TheCpuAndOpenClShareALattice) {
  for (const std::string mode : {"copy", "in-place"}) {
    StartDaemon({"--devices", "cpu,opencl", "--memory-mode", "opencl=" + mode});
    for (const int64_t slabs : {0, 2, 5}) {
      EXPECT_EQ(Compare<double>(Open(), Plain({37, 23}, 0.2), slabs).tasks_by_device.size(), 2);
      Compare<double>(Open(), Plain({9, 7, 21}, 0.2), slabs);
      CompareOpenBox<double>(Open(), {11, 7, 21}, 2, slabs);
    }
  }
}

TEST_F(MixedLatticeTest, OnlyHalosMoveAndTheLatticeStaysBetweenRequests) {
  StartDaemon({"--devices", "cpu,cuda", "--memory-mode", "cuda=copy"},
              doubles::GpuDouble::Cuda().Environment());
  const Job job = Open();
  ASSERT_OK_AND_ASSIGN(const Lattice lattice,
                       Lattice::Create(job, {.size = {30, 400}, .slabs = 2}));
  const auto copied = [&](const char* on) {
    const hetd::Run run = job.Submit(lattice.Steps(2), {.on = {on, "cuda"}});
    EXPECT_OK(run.Wait());
    return run.report().bytes_copied;
  };
  const int64_t layer = lattice.populations().rows() * 8;
  EXPECT_GT(copied("cpu"), 200 * layer);
  // At each of two seams, two layers go there and back.
  EXPECT_THAT(copied("cpu"), testing::AllOf(testing::Ge(8 * layer), testing::Lt(9 * layer)));
  EXPECT_GT(copied("cuda"), 190 * layer);
  EXPECT_LT(copied("cuda"), layer);
}

TEST_F(MixedLatticeTest, PassesThroughADeviceThatCannotHoldIt) {
  StartDaemon({"--devices", "cuda", "--memory-mode", "cuda=copy"},
              doubles::GpuDouble::Cuda().Environment("memory_mib=2"));
  Compare<double>(Open(), Plain({100, 400}, 0.1), 0);
}

TEST_F(MixedLatticeTest, MassIsConservedInACavityWithSolids) {
  const Job job = Open();
  PlainLattice plain = Plain({33, 29}, 0.1);
  plain.is_closed = {true, true};
  Geometry geometry = GeometryOf(plain);
  geometry.sides[3] = geometry.Add({.velocity = {0.05}});
  ASSERT_OK_AND_ASSIGN(const Lattice lattice,
                       Lattice::Create(job, SpecOf(plain, ElementType::kF64), geometry));
  ASSERT_OK(Upload<double>(plain, lattice));
  const double before = plain.Mass();
  job.Submit(lattice.Steps(2001));
  ASSERT_OK_AND_ASSIGN(const auto view, lattice.populations().Read<double>());
  Pair(lattice, view, plain, [](double ours, double& theirs, double) { theirs = ours; });
  EXPECT_NEAR(plain.Mass() / before, 1, 1e-13);
}

TEST_F(MixedLatticeTest, AProfileIsAskedAtItsOwnSurfaceAlone) {
  const Job job = Open();
  std::vector<Vector3> points;
  const auto profile = [&](const Vector3& point) { return points.emplace_back(point)[1]; };
  Geometry geometry{.sides = {0, 0, 0, 0, -1, -1}};
  geometry.sides[0] = geometry.Add({Surface::Kind::kInlet, {0.01}, profile});
  geometry.sides[1] = geometry.Add({Surface::Kind::kOutlet});
  ASSERT_OK_AND_ASSIGN(const Lattice lattice, Lattice::Create(job, {.size = {6, 2}}, geometry));
  EXPECT_EQ(points, (std::vector<Vector3>{{0, 0.5, 0.5},
                                          {0, 0, 0.5},
                                          {0, 1, 0.5},  //
                                          {0, 1.5, 0.5},
                                          {0, 1, 0.5},
                                          {0, 2, 0.5}}));
  job.Submit(lattice.Steps(1));
  // The integral of 0.01 y from 0 to 2, for which the lattice's weights are Simpson's rule.
  EXPECT_NEAR(lattice.Loads().value()[1].inflow, 0.02, 1e-15);
}

TEST_F(MixedLatticeTest, ALargeLatticeIsInitialisedInBatches) {
  const Job job = Open();
  const auto flow = [](const Cell& cell) {
    return Flow{1 + 1e-3 * cell[0], {1e-3 * cell[1], 1e-3 * cell[2], 0}};
  };
  ASSERT_OK_AND_ASSIGN(const Lattice lattice, Lattice::Create(job, {.size = {50, 60, 47}}));
  ASSERT_OK(lattice.Initialise(flow));
  ASSERT_OK_AND_ASSIGN(const FlowField field, lattice.Fields(job));
  for (int64_t z = 0; z < 47; ++z) {
    const Cell cell = {z, 59 - z, z};
    EXPECT_NEAR(field(cell).density, flow(cell).density, 1e-14);
    EXPECT_THAT(field(cell).velocity,
                testing::Pointwise(testing::DoubleNear(1e-14), flow(cell).velocity));
  }
  EXPECT_THAT(
      lattice.Initialise([](const Cell& cell) { return Flow{cell[2] + cell[1] > 89 ? 0. : 1}; }),
      FailsWith(StatusCode::kInvalidArgument, "cell 0, 59, 31"));
}

TEST_F(MixedLatticeTest, ACancelledLatticeHasNoLoadsUntilItStartsAgain) {
  const Job job = Open();
  ASSERT_OK_AND_ASSIGN(const Lattice lattice,
                       Lattice::Create(job, {.size = {8, 8}}, {{{.is_measured = true}}, {}}));
  const hetd::Run run = job.Submit(lattice.Steps(int64_t{1} << 50));
  run.Cancel();
  EXPECT_EQ(lattice.Loads().status().code(), StatusCode::kCancelled);
  ASSERT_OK(lattice.Initialise([](const Cell&) { return Flow(); }));
  EXPECT_OK(job.Submit(lattice.Steps(2)).Wait());
  EXPECT_OK(lattice.Loads());
}

TEST_F(MixedLatticeTest, PopulationsAsksAgainUntilItsConversionIsAdmitted) {
  constexpr int kLimit = 8;
  const std::string limits = absl::StrFormat("[users.default]\njob_queued_tasks = %d\n", kLimit);
  StartDaemon({"--devices", "cpu", "--config", Write("hetd.toml", limits)});
  const Job job = Open();
  const LatticeSpec spec{.size = {8, 8}, .type = ElementType::kF32};
  ASSERT_OK_AND_ASSIGN(const Lattice lattice, Lattice::Create(job, spec));
  ASSERT_OK_AND_ASSIGN(const Lattice other, Lattice::Create(job, spec));
  Graph endless;
  for (int i = 0; i < kLimit; ++i) endless.Add(other.Steps(int64_t{1} << 50));
  const hetd::Run run = job.Submit(endless);
  ASSERT_THAT(job.Submit(lattice.Steps(1)).Wait(),
              FailsWith(StatusCode::kResourceExhausted, "leave the job 0"));

  auto populations = std::async(std::launch::async, [&] { return lattice.populations(); });
  EXPECT_EQ(populations.wait_for(std::chrono::milliseconds(100)), std::future_status::timeout);
  run.Cancel();
  // The weight has been added once, and asking again adds nothing.
  for (const Buffer& buffer : {populations.get(), lattice.populations()}) {
    ASSERT_OK_AND_ASSIGN(const auto view, buffer.Read<float>());
    EXPECT_FLOAT_EQ(view.data()[lattice.layout()({3, 5, 0})], 4.0F / 9);
  }
}

TEST_F(MixedLatticeTest, WarnsOfAFlowThatIsFarFromIncompressible) {
  const Job job = Open();
  const auto warnings = [&](double speed, double period) {
    Geometry geometry;
    geometry.sides[0] = geometry.Add({Surface::Kind::kInlet, {speed}});
    geometry.sides[1] = geometry.Add({Surface::Kind::kOutlet});
    return Lattice::Create(job, {.size = {50, 4}, .inflow = {{1, 2}, period}}, geometry)
        ->Warnings();
  };
  EXPECT_THAT(warnings(0.05, 2000), testing::IsEmpty());
  EXPECT_THAT(warnings(0.1, 2000), testing::ElementsAre(testing::HasSubstr("reaches 0.346")));
  EXPECT_THAT(warnings(0.05, 400), testing::ElementsAre(testing::HasSubstr("resonates")));
}

TEST_F(MixedLatticeTest, RefusesWhatCannotBeStepped) {
  const Job job = Open();
  const auto refused = [](const char* text) {
    return FailsWith(StatusCode::kInvalidArgument, text);
  };
  EXPECT_THAT(Lattice::Create(job, {.size = {4, 4}, .tau = 0.5}), refused("above 1/2"));
  EXPECT_THAT(Lattice::Create(job, {.size = {4}}), refused("two or three"));
  EXPECT_THAT(Lattice::Create(job, {.size = {4, 4}}, {.solid = {1}}), refused("the mask has 1"));
  EXPECT_THAT(Lattice::Create(job, {.size = {4, 4}}, {.sides = {0, -1}}), refused("only one side"));
  EXPECT_THAT(Lattice::Create(job, {.size = {9000, 9000, 9000}}),
              FailsWith(StatusCode::kOutOfRange, "bytes"));

  EXPECT_THAT(Lattice::Create(job, {.size = {4, 4}, .inflow = {{1, 2}}}), refused("a period"));
  EXPECT_THAT(Lattice::Create(job, {.size = {4, 4}, .inflow = {{1, 2}, 9}}), refused("an inlet"));
  EXPECT_THAT(Lattice::Create(job, {.size = {4, 4}}, {.surfaces = {{.velocity = {0, 0, 0.1}}}}),
              refused("has no z"));
  EXPECT_THAT(Lattice::Create(job, {.size = {4, 4}}, {.cuts = {{{4, 0, 0}, {1, 0, 0}}}}),
              refused("a cut needs"));

  EXPECT_THAT(Lattice::Create(job, {.size = {4, 4}}, {.surfaces = {}}), refused("from 1 to 32768"));
  EXPECT_THAT(Lattice::Create(job, {.size = {4, 4}},
                              {.sides = {}, .refine = [](Crossing& link) { link.surface = 1; }}),
              refused("a crossing needs"));

  ASSERT_OK_AND_ASSIGN(const Lattice lattice, Lattice::Create(job, {.size = {4, 4}}));
  EXPECT_THAT(lattice.Initialise([](const Cell& cell) { return Flow{cell[1] == 2 ? NAN : 1}; }),
              refused("cell 0, 2"));
  EXPECT_THAT(job.Submit(lattice.Steps(-1)).Wait(), refused("steps cannot be -1"));
  EXPECT_OK(job.Submit(lattice.Steps(1)).Wait()) << "a refusal leaves the lattice sound";
  ASSERT_OK_AND_ASSIGN(const Lattice wider, Lattice::Create(job, {.size = {40, 4}}));
  Task task = lattice.Steps(1);
  task.operands[1].tile = wider.populations();
  EXPECT_THAT(job.Submit(task).Wait(), refused("populations is 440 x 4, not 80 x 4"));
}

}  // namespace
}  // namespace hetd::test
