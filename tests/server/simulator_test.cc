#include <algorithm>

#include "gtest/gtest.h"
#include "kernels/dense/declared.h"
#include "scheduler/simulator/network.h"
#include "scheduler/simulator/simulation.h"
#include "server/simulator/node_file.h"
#include "tests/support/status_matchers.h"

namespace hetd::simulator {
namespace {

using scheduler::kHostSpace;

// cuda0 and cuda1 share a switch, cuda2 has a link of its own, and all are peers.
constexpr char kNode[] = R"(
  cpu = {cores = 2, f64_tflops = 0.001, memory_gb_per_s = 1000}
  shared_link = [{devices = ["cuda0", "cuda1"], gb_per_s = 10}]
  fabric = [{devices = ["cuda"], pair_gb_per_s = 40, port_gb_per_s = 50}]
  [[gpu]]
  count = 3
  f64_tflops = 1
  memory_gib = 8
  memory_gb_per_s = 1000
  link_gb_per_s = 10
  link_us = 0.001)";

// When each of some copies of 10 GB ends, if they are all sent at once.
std::vector<double> Arrivals(const std::vector<std::pair<int, int>>& copies) {
  const Node node = ParseNode(kNode).value();
  VirtualClock clock;
  Network network(node, clock);
  std::vector<double> times(copies.size());
  for (size_t i = 0; i < copies.size(); ++i) {
    network.Send(copies[i].first, copies[i].second, 10'000'000'000,
                 [&, i] { times[i] = std::round(100 * clock.now()) / 100; });
  }
  clock.Run();
  return times;
}

TEST(NetworkTest, CopiesDivideWhatTheyShare) {
  EXPECT_EQ(Arrivals({{kHostSpace, 1}, {kHostSpace, 2}, {kHostSpace, 3}, {1, kHostSpace}}),
            (std::vector<double>{2, 2, 1, 1}));
  EXPECT_EQ(Arrivals({{kHostSpace, 3}, {kHostSpace, 3}}), (std::vector<double>{1, 2}));
  EXPECT_EQ(Arrivals({{1, 2}}), std::vector{0.25});
  EXPECT_EQ(Arrivals({{1, 2}, {1, 3}}), (std::vector{0.4, 0.4}));
}

Scenario Lu(int64_t n, int64_t tile) {
  return {.algorithm = &dense::TiledLuNopivotKernel(),
          .shapes = {{scheduler::ElementType::kF64, n, n, n}},
          .scalars = {scheduler::Scalar::Integer(tile)}};
}

TEST(SimulationTest, OneTaskTakesItsCopiesAndItsNominalTime) {
  Scenario scenario = Lu(4096, 4096);
  scenario.devices = scheduler::Only(1);
  ASSERT_OK_AND_ASSIGN(const Outcome outcome, Simulate(ParseNode(kNode).value(), scenario));
  const double n = 4096, bytes = 8 * n * n;
  // Ten levels of recursion each read and write the tile.
  const double kernel = 20e-6 + n * 3e-6 + 2 * n * n * n / 3e12 + 10 * 2 * bytes / 1e12;
  EXPECT_NEAR(outcome.report.seconds, kernel + 2 * bytes / 1e10, 1e-6);
  EXPECT_NEAR(outcome.report.by_device[1].busy_seconds, kernel, 1e-6);
  EXPECT_NEAR(outcome.report.by_device[1].transfer_seconds, bytes / 1e10, 1e-6);
  EXPECT_NEAR(outcome.bound.path, kernel, 1e-6);
  EXPECT_EQ(outcome.report.bytes_copied, 2 * bytes);
}

TEST(SimulationTest, PinningOverlapsTheUploadAndIsPaidOnce) {
  Scenario scenario = Lu(8192, 8192);
  scenario.devices = scheduler::Only(1);
  const double free = Simulate(ParseNode(kNode).value(), scenario)->report.seconds;
  const Node node = ParseNode(std::string(kNode) + "\npin_gb_per_s = 2").value();
  // The upload ends at most two pieces after the pinning does.
  const double bytes = 8.0 * 8192 * 8192, piece = scheduler::Attachments::kPieceBytes / 1e10;
  EXPECT_NEAR(Simulate(node, scenario)->report.seconds - free, bytes / 2e9 - bytes / 1e10 + piece,
              piece);
}

TEST(SimulationTest, TheUsualPolicyFollowsTheLease) {
  const Node node = ParseNode(kNode).value();
  Scenario scenario = Lu(16'384, 1024);
  const double with_three = Simulate(node, scenario)->report.seconds;
  scenario.withdrawals = {{3, 0, 1e3}};
  const double with_two = Simulate(node, scenario)->report.seconds;
  ASSERT_GT(with_two, 1.3 * with_three);

  // With the third GPU for the first or the second half, it should be about half-way.
  for (const auto& [from, until] : {std::pair(0.0, with_three / 2), {with_three / 2, 1e3}}) {
    scenario.withdrawals = {{3, from, until}};
    const double seconds = Simulate(node, scenario)->report.seconds;
    EXPECT_GT(seconds, with_three);
    EXPECT_LT(seconds, (with_three + 3 * with_two) / 4);
  }
}

}  // namespace
}  // namespace hetd::simulator
