// How lattices and sparse matrices are cut on made-up machines.
#include <algorithm>
#include <memory>
#include <vector>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "kernels/lbm/slabs.h"
#include "kernels/sparse/tasks.h"
#include "scheduler/memory/coherence.h"
#include "scheduler/placement/cost_model.h"
#include "scheduler/placement/machine.h"
#include "tests/scheduler/fake_device.h"

namespace hetd::test {
namespace {

using scheduler::ElementType;
using testing::Each;
using testing::ElementsAre;
using testing::Ge;

constexpr lbm::Shape Cube(int64_t edge) { return {ElementType::kF32, 19, edge, edge}; }

class CutsTest : public testing::TestWithParam<int> {
 protected:
  static int cores() { return GetParam(); }

  // The thickness of each slab, by device. The CPU has 300 GB/s, and each GPU 3 TB/s and 80 GB.
  static std::vector<std::vector<int64_t>> Cut(const lbm::Shape& shape, int64_t layers, int gpus) {
    std::vector<std::unique_ptr<FakeDevice>> owned;
    owned.push_back(FakeDevice::Host(cores()));
    scheduler::ModelData knowledge{{{.f32_flops = 1e13, .memory_bytes = 3e11}}};
    for (int i = 0; i < gpus; ++i) {
      owned.push_back(FakeDevice::Accelerator(i, int64_t{80} << 30));
      owned.back()->is_linked = true;
      knowledge.rates.push_back({.f32_flops = 6e13, .memory_bytes = 3e12, .peer_bytes = 3e11});
    }
    std::vector<scheduler::Device*> devices;
    devices.reserve(owned.size());
    for (const auto& device : owned) devices.push_back(device.get());
    scheduler::CostModel model(devices, knowledge);
    const scheduler::Coherence coherence(devices);
    const scheduler::Machine machine{.devices = devices,
                                     .usable = model.all(),
                                     .predicts = true,
                                     .model = &model,
                                     .coherence = &coherence};
    const scheduler::Kernel pass{.name = "pass", .uses_team = true};
    lbm::Slabs slabs(shape, layers, 0, pass, 380.0 * layers * shape.cells_in_layer(),
                     machine.With(model.all()));
    slabs.Place(1e6);
    const lbm::Slabs at_first = slabs;
    slabs.Place(1e6);
    EXPECT_EQ(slabs.count(), at_first.count());

    std::vector<std::vector<int64_t>> cuts(devices.size());
    int64_t next = 0;
    for (int64_t slab = 0; slab < slabs.count(); ++slab) {
      const auto [first, end] = slabs.layers(slab);
      EXPECT_EQ(first, std::exchange(next, end));
      EXPECT_EQ(end, at_first.layers(std::min(slab, at_first.count() - 1)).end);
      cuts[*scheduler::Each{slabs.devices(slab)}].push_back(end - first);
    }
    EXPECT_EQ(next, layers);
    return cuts;
  }
};

TEST_P(CutsTest, AGpuAloneHasAsFewSlabsAsFitItsAllocations) {
  EXPECT_THAT(Cut(Cube(256), 256, 1), ElementsAre(ElementsAre(), ElementsAre(256)));
  EXPECT_THAT(Cut(Cube(512), 512, 1)[1], testing::AllOf(testing::SizeIs(6), Each(Ge(85))));
}

TEST_P(CutsTest, EachOfSeveralGpusHasAFewThickSlabs) {
  const auto cuts = Cut(Cube(512), 512, 4);
  EXPECT_THAT(cuts[0], ElementsAre());
  for (int gpu = 1; gpu <= 4; ++gpu) EXPECT_THAT(cuts[gpu], ElementsAre(32, 32, 32, 32));
}

TEST_P(CutsTest, CoresGetThickSlabsAndAStripEach) {
  for (const auto& [edge, least] : {std::pair(512, 32), std::pair(1024, 32)}) {
    const std::vector<int64_t> slabs = Cut(Cube(edge), edge, 0)[0];
    EXPECT_THAT(slabs, Each(Ge(least))) << edge;
    EXPECT_GE(std::ssize(slabs) * lbm::StripsOf(Cube(edge)), 2 * cores()) << edge;
  }
  const std::vector<int64_t> slabs = Cut(Cube(256), 256, 0)[0];
  EXPECT_THAT(slabs, Each(Ge(16)));
  EXPECT_GE(std::ssize(slabs) * lbm::StripsOf(Cube(256)), cores());
}

TEST_P(CutsTest, APlaneHasASlabForEachCoreUnlessItIsTooSmall) {
  const std::vector<int64_t> slabs = Cut({ElementType::kF32, 9, 8192, 1}, 8192, 0)[0];
  EXPECT_EQ(std::ssize(slabs) % cores(), 0);
  EXPECT_THAT(slabs, Each(Ge(32)));
  EXPECT_THAT(Cut({ElementType::kF32, 9, 128, 1}, 128, 0)[0], Each(Ge(32)));
}

TEST_P(CutsTest, ASparseMatrixHasAChunkForEachCoreAndNoSmallOnes) {
  constexpr int64_t kEntriesInARow = 7, kVectorsInAnUpdate = 3;
  for (const int64_t each : {kEntriesInARow, kVectorsInAnUpdate}) {
    EXPECT_GE(sparse::ChunksOf(128 * 128 * 128, 128 * 128 * 128 * each), 2 * cores());
    EXPECT_EQ(sparse::ChunksOf(4000, 4000 * each), 1);
    for (const int64_t rows : {20'000, 100'000, 300'000}) {
      EXPECT_GE(rows / sparse::ChunksOf(rows, rows * each), 2000);
    }
  }
}

INSTANTIATE_TEST_SUITE_P(Cores, CutsTest, testing::Values(16, 64, 128, 192));

}  // namespace
}  // namespace hetd::test
