#include "scheduler/placement/cost_model.h"

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "scheduler/placement/machine.h"
#include "scheduler/placement/shares.h"
#include "scheduler/runtime/core.h"
#include "tests/scheduler/fake_device.h"

namespace hetd::scheduler {
namespace {

using test::FakeDevice;
using testing::ElementsAre;

// Four cores, two like GPUs that are ten times as fast as those together, and a driver on the
// cores.
class CostModelTest : public testing::Test {
 protected:
  static constexpr int kCpu = 0, kGpu = 1, kTwin = 2, kDriver = 3;
  static constexpr Work kWork{.flops = 1e9, .is_f64 = true};

  static ModelData Probed(std::vector<MeasuredCurve> lessons = {}) {
    const Rates gpu{
        .f64_flops = 1e12, .memory_bytes = 1e12, .task_seconds = 0, .start_seconds = 0.5};
    return {
        {{.f64_flops = 1e11, .task_seconds = 0}, gpu, gpu, {.f64_flops = 5e10, .task_seconds = 0}},
        std::move(lessons)};
  }
  void Teach(int device, double seconds, int times = 1) {
    for (int i = 0; i < times; ++i) model_.Learn(costs_, kWork, device, seconds);
  }
  double Milliseconds(int device, const Work& work = kWork) {
    return 1e3 * model_.Seconds(costs_, work, device);
  }

  FakeDevice cpu_{{.model = "cpu", .workers = 4, .is_host = true}};
  FakeDevice gpu_{{.model = "gpu", .memory_bytes = 1000}};
  FakeDevice driver_{{.model = "driver", .memory_bytes = 1000, .shares_cores = true}};
  std::vector<Device*> devices_ = {&cpu_, &gpu_, &gpu_, &driver_};
  Core core_{devices_, Probed(), nullptr, [] { return 0.0; }};
  CostModel& model_ = core_.model;
  const Kernel kernel_{.name = "k"};
  CostModel::Costs& costs_ = model_.Of(kernel_);
};

TEST_F(CostModelTest, StartsFromTheRates) {
  EXPECT_NEAR(Milliseconds(kCpu), 40, 1e-9);
  EXPECT_NEAR(Milliseconds(kGpu), 1, 1e-9);
  EXPECT_NEAR(Milliseconds(kGpu, {.flops = 1e9, .bytes = 2e9, .steps = 1000, .is_f64 = true}), 6,
              1e-9);
  EXPECT_NEAR(model_.Transfer(kHostSpace, kGpu, 1e9), 0.1, 1e-4);
  EXPECT_NEAR(model_.Transfer(kTwin, kGpu, 1e9), 0.2, 1e-4) << "by way of the host";
}

TEST_F(CostModelTest, ATeamsTaskHasTheLeasedCores) {
  CostModel::Costs& team = model_.Of({.name = "team", .uses_team = true});
  EXPECT_NEAR(model_.Seconds(team, kWork, kCpu), 0.01, 1e-9);
  model_.SetLeased(kCpu, 2);
  EXPECT_NEAR(model_.Seconds(team, kWork, kCpu), 0.02, 1e-9);
  EXPECT_NEAR(model_.Load(costs_, kWork, kCpu), 0.02, 1e-9);
  EXPECT_NEAR(model_.Nominal(team, kWork, kCpu), 0.01, 1e-9);
}

TEST_F(CostModelTest, ShrugsOffOutliersAndFollowsAChange) {
  Teach(kGpu, 0.2);
  EXPECT_NEAR(Milliseconds(kGpu), 3, 1e-5) << "a lone sample is believed only so far";
  for (int i = 0; i < 30; ++i) {
    Teach(kGpu, i % 3 == 2 ? 0.2 : 0.002);
    EXPECT_NEAR(Milliseconds(kGpu), 2, 1e-5);
  }
  Teach(kGpu, 0.007, 12);
  EXPECT_NEAR(Milliseconds(kGpu), 7, 1e-5);
}

TEST_F(CostModelTest, LearnsForEachSizeAndTypeAndLendsToOthers) {
  Teach(kGpu, 0.002, 3);
  const Work larger{.flops = 4e9, .is_f64 = true};
  EXPECT_NEAR(Milliseconds(kGpu, larger), 8, 1e-5);
  for (int i = 0; i < 3; ++i) model_.Learn(costs_, larger, kGpu, 0.005);
  EXPECT_NEAR(Milliseconds(kGpu, larger), 5, 1e-5);
  EXPECT_NEAR(Milliseconds(kGpu), 2, 1e-5);
  EXPECT_NEAR(Milliseconds(kGpu, {.flops = 1e9}), 5, 1e-5) << "f32 is as nominal";
  Teach(kCpu, 0.04, 3);
  EXPECT_NEAR(Milliseconds(kTwin), 2, 1e-5);
  EXPECT_NEAR(Milliseconds(kDriver), 20, 1e-5);
}

TEST_F(CostModelTest, ALinkIsAsFastAsItsBestCopies) {
  for (int i = 0; i < 15; ++i) model_.LearnTransfer(kHostSpace, kGpu, 1e9, i == 7 ? 0.2 : 0.9);
  EXPECT_NEAR(model_.Transfer(kHostSpace, kGpu, 1e9), 0.2, 1e-6);
  EXPECT_NEAR(model_.Transfer(kGpu, kHostSpace, 1e9), 0.1, 1e-4);
}

TEST_F(CostModelTest, LessonsCarryOver) {
  Teach(kGpu, 0.004, 20);
  CostModel next(devices_, Probed(model_.NewMeasurements()));
  EXPECT_NEAR(next.Seconds(next.Of(kernel_), kWork, kGpu), 0.004, 1e-8);
  EXPECT_NEAR(next.Seconds(next.Of({.name = "k", .version = "2"}), kWork, kGpu), 0.001, 1e-8);
  EXPECT_TRUE(next.NewMeasurements().empty());
}

TEST_F(CostModelTest, TheNextJobInheritsTheMeanOfPassingSpeedsAndALastingChange) {
  const auto inherited = [&] {
    CostModel next(devices_, Probed(model_.NewMeasurements()));
    return next.Seconds(next.Of(kernel_), kWork, kGpu);
  };
  for (int spell = 0; spell < 20; ++spell) Teach(kGpu, spell % 2 == 0 ? 0.002 : 0.003, 20);
  EXPECT_NEAR(model_.Seconds(costs_, kWork, kGpu), 0.003, 1e-8);
  EXPECT_NEAR(inherited(), 0.0025, 5e-5);
  Teach(kGpu, 0.02, 40);
  EXPECT_NEAR(inherited(), 0.02, 1e-6);
}

TEST_F(CostModelTest, OfTheSameCoresOnlyTheFasterContends) {
  EXPECT_EQ(model_.Contenders(costs_, kWork, 0b1111), 0b0111);
  Teach(kCpu, 0.04, 3);
  Teach(kDriver, 0.002, 3);
  EXPECT_EQ(model_.Contenders(costs_, kWork, 0b1111), 0b1110);
}

TEST_F(CostModelTest, AJobEarnsStartsAndTrialsByComputing) {
  EXPECT_EQ(model_.Startup(kGpu), 0.5);
  EXPECT_FALSE(model_.ClaimTrial(kDriver, 0.02));
  Teach(kCpu, 0.04, 1000);
  EXPECT_EQ(model_.Startup(kGpu), 0);
  EXPECT_FALSE(model_.ClaimTrial(kGpu, 0.001)) << "its start would cost too much";
  EXPECT_TRUE(model_.ClaimTrial(kDriver, 0.02));
  EXPECT_FALSE(model_.ClaimTrial(kDriver, 0.02));
}

TEST_F(CostModelTest, OverlappingTasksDivideTheTimeAndTheFirstTeachesNothing) {
  scheduler::Run run;
  const KernelBinding binding{.costs = &costs_};
  std::array<Task, 3> tasks;
  std::vector<Meter::Watch> watches;
  for (Task& task : tasks) {
    task.call.kernel = &kernel_;
    task.run = &run;
    task.binding = &binding;
    task.work = kWork;
    watches.push_back({task, kGpu, 0});
  }
  const Coherence::Hold hold(core_.coherence, nullptr);
  Meter& meter = core_.meter;
  meter.Fetch(watches[0], 0);
  meter.Start(watches[0], hold, 1);
  meter.Fetch(watches[1], 2);
  EXPECT_EQ(meter.End(watches[0], 10), std::nullopt);
  meter.Fetch(watches[2], 10);
  meter.Start(watches[1], hold, 12);
  meter.Start(watches[2], hold, 12);
  EXPECT_NEAR(meter.End(watches[1], 16).value(), 2, 1e-9);
  EXPECT_NEAR(meter.End(watches[2], 17).value(), 3, 1e-9);
  EXPECT_NEAR(tasks[0].stalled + tasks[1].stalled + tasks[2].stalled, 3, 1e-9);
}

TEST_F(CostModelTest, PartsFollowSpeedsOnceADeviceIsWorthStarting) {
  const Kernel pass{.name = "pass", .uses_team = true};
  const Machine machine{
      .usable = 0b1111, .predicts = true, .model = &model_, .coherence = &core_.coherence};
  const std::vector<int> useful = UsefulDevices(machine, pass, kWork);
  EXPECT_THAT(useful, ElementsAre(kCpu, kGpu, kTwin));
  std::vector<int> places;
  PlaceParts({4, 1, pass, kWork, 10}, useful, machine, places);
  EXPECT_THAT(places, ElementsAre(kCpu, kCpu, kCpu, kCpu));
  PlaceParts({4, 1, pass, kWork, 1e4}, useful, machine, places);
  EXPECT_THAT(places, ElementsAre(kGpu, kGpu, kTwin, kTwin));
  model_.SetLeased(kTwin, 0);
  PlaceParts({4, 300, pass, kWork, 1e4}, useful, machine, places);
  EXPECT_THAT(places, ElementsAre(kCpu, kGpu, kGpu, kGpu));
}

}  // namespace
}  // namespace hetd::scheduler
