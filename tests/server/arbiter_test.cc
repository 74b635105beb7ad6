#include "server/daemon/arbiter/arbiter.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <list>
#include <random>
#include <string>
#include <utility>
#include <vector>

#include "gtest/gtest.h"
#include "tests/support/status_matchers.h"

namespace hetd::daemon {
namespace {

using test::FailsWith;
constexpr auto kExhausted = absl::StatusCode::kResourceExhausted;

// An executor's side of a tenant.
struct FakeJob {
  FakeJob(Arbiter& arbiter, Account& account)
      : admitted(arbiter.Admit(account, v1::JOB_CLASS_NORMAL).value()),
        lease(Mapping::Shared(admitted.lease_page.get(), sizeof(link::LeasePage),
                              Mapping::Protection::kReadOnly)
                  .value()),
        demand(Mapping::Shared(admitted.demand_page.get(), sizeof(link::DemandPage),
                               Mapping::Protection::kReadWrite)
                   .value()) {}

  const link::LeasePage& page() const { return *reinterpret_cast<link::LeasePage*>(lease.data()); }
  link::DemandPage& claims() const { return *reinterpret_cast<link::DemandPage*>(demand.data()); }
  int Cores() const {
    int held = 0;
    for (int core = 0; core < link::kMaxCores; ++core) held += page().HoldsCore(core) ? 1 : 0;
    return held;
  }
  void Submit() const { admitted.ticket->NoteSubmission(); }
  void End() const {
    ++claims().submissions_ended;
    admitted.ticket->Review();
  }

  Arbiter::Admitted admitted;
  Mapping lease;
  Mapping demand;
};

class ArbiterTest : public testing::Test {
 protected:
  static v1::Inventory CpuAndGpu() {
    v1::Inventory inventory;
    inventory.add_devices()->set_is_host(true);
    inventory.mutable_devices(0)->set_workers(112);
    inventory.add_devices()->set_memory_bytes(1000);
    return inventory;
  }
  void Tick(double seconds) {
    now_ += seconds;
    arbiter_.Tick();
  }

  double now_ = 1000;
  NodeResources node_{{.memory_bytes = 100}};
  Account light_{1, {}, node_};
  Account heavy_{2, {.weight = 3}, node_};
  Arbiter arbiter_{CpuAndGpu(), {.clock = [this] { return now_; }}};
};

TEST_F(ArbiterTest, BusyJobsSplitTheCoresAndALoneOneHoldsThemAll) {
  const FakeJob a(arbiter_, light_), b(arbiter_, light_), idle(arbiter_, heavy_);
  a.Submit();
  EXPECT_EQ(a.Cores(), 112);
  b.Submit();
  b.Submit();
  const int shared = a.Cores();
  EXPECT_LT(shared, 112);
  for (int core = 0; core < 112; ++core)
    EXPECT_NE(a.page().HoldsCore(core), b.page().HoldsCore(core));

  b.End();
  EXPECT_EQ(a.Cores(), shared);
  const uint32_t growth = a.page().growth;
  b.End();
  EXPECT_EQ(a.Cores(), 112);
  EXPECT_NE(a.page().growth, growth);

  b.Submit();
  a.admitted.ticket->Leave();
  EXPECT_EQ(b.Cores(), 112);
  b.End();
  EXPECT_FALSE(arbiter_.AnyBusy());
}

TEST_F(ArbiterTest, TheNodeIsContendedWhileSeveralUsersJobsLeaveFewCores) {
  std::list<FakeJob> own;
  for (int job = 0; job < 57; ++job) own.emplace_back(arbiter_, light_);
  const auto is_contended = [&] { return own.front().page().is_contended.load(); };
  EXPECT_FALSE(is_contended());
  const FakeJob other(arbiter_, heavy_);
  EXPECT_TRUE(is_contended());

  for (const FakeJob& tenant : own) tenant.Submit();
  Tick(6);
  EXPECT_FALSE(is_contended());
  other.Submit();
  EXPECT_TRUE(is_contended());
  other.End();
  own.pop_back();
  Tick(1);
  EXPECT_TRUE(is_contended());
  own.pop_back();
  Tick(0.2);
  EXPECT_TRUE(is_contended());
  Tick(1);
  EXPECT_FALSE(is_contended());
}

TEST_F(ArbiterTest, AJobIsToldOfOthersThatItsSpinningWouldHarm) {
  std::list<FakeJob> jobs;
  const link::LeasePage& first = jobs.emplace_back(arbiter_, light_).page();
  jobs.front().Submit();
  EXPECT_FALSE(first.has_rivals);
  const auto cores = static_cast<int>(CpuAndGpu().devices(0).workers());
  for (int busy = 2; busy <= cores / 2 + 1; ++busy) {
    jobs.emplace_back(arbiter_, light_).Submit();
    EXPECT_TRUE(first.has_rivals);
    EXPECT_EQ(first.is_crowded, 2 * busy > cores);
  }
  jobs.back().End();
  EXPECT_FALSE(first.is_crowded);
}

TEST_F(ArbiterTest, UsersTakeTurnsOnAnAcceleratorByWeight) {
  const FakeJob a(arbiter_, light_), b(arbiter_, heavy_);
  for (const FakeJob* tenant : {&a, &b}) {
    tenant->Submit();
    tenant->claims().awake[1] = 1;
  }
  int turns = 0;
  for (int tick = 0; tick < 1000; ++tick) {
    Tick(0.01);
    ASSERT_NE(a.page().HoldsAccelerator(1), b.page().HoldsAccelerator(1));
    turns += b.page().HoldsAccelerator(1) ? 1 : 0;
  }
  EXPECT_NEAR(turns, 750, 10);
}

TEST_F(ArbiterTest, ShortRunsTakeTurnsOnAnAcceleratorToo) {
  const FakeJob brief(arbiter_, light_), steady(arbiter_, heavy_);
  steady.Submit();
  brief.Submit();
  steady.claims().awake[1] = brief.claims().awake[1] = 1;
  int turns = 0;
  for (int tick = 0; tick < 1000; ++tick) {
    Tick(0.01);
    if (brief.page().HoldsAccelerator(1)) {
      brief.End();
      brief.Submit();
    }
    ASSERT_NE(brief.page().HoldsAccelerator(1), steady.page().HoldsAccelerator(1));
    turns += steady.page().HoldsAccelerator(1) ? 1 : 0;
  }
  EXPECT_NEAR(turns, 750, 20);
}

TEST_F(ArbiterTest, AJobThatWaitsForAnAcceleratorIsQueuedAndLendsItsCore) {
  const FakeJob waiting(arbiter_, heavy_), working(arbiter_, light_);
  arbiter_.SetHold(1, "drained", true);
  waiting.Submit();
  waiting.claims().backlogged = 0b10;
  working.Submit();
  working.claims().awake[0] = 112;
  for (int tick = 0; tick < 100; ++tick) Tick(0.01);
  EXPECT_EQ(working.Cores(), 112);
  v1::JobStatus status;
  waiting.admitted.ticket->Describe(status);
  EXPECT_EQ(status.state(), "queued");
  EXPECT_NEAR(status.queued_seconds(), 1, 0.05);
}

TEST_F(ArbiterTest, AnIdleJobGivesUpDeviceMemoryWhenAnotherIsRefused) {
  const FakeJob idle(arbiter_, light_), busy(arbiter_, heavy_);
  idle.claims().bytes[1] = 700;
  busy.Submit();
  busy.claims().awake[1] = 1;
  Tick(0.1);
  EXPECT_EQ(idle.page().shed_to[1], -1);
  ++busy.claims().refusals[1];
  Tick(0.1);
  EXPECT_EQ(idle.page().shed_to[1], 0);
  EXPECT_EQ(busy.page().shed_to[1], -1);
}

TEST_F(ArbiterTest, AnExecutorCannotWriteItsLease) {
  const FakeJob tenant(arbiter_, light_);
  const int page = tenant.admitted.lease_page.get();
  EXPECT_FALSE(Mapping::Shared(page, 4096, Mapping::Protection::kReadWrite).ok());
  EXPECT_EQ(pwrite(page, "x", 1, 0), -1);
  EXPECT_EQ(mprotect(tenant.lease.data(), 4096, PROT_READ | PROT_WRITE), -1);
}

// A made-up processor.
struct Cores {
  int count, in_node, in_cache;

  std::vector<int> Labels(int size) const {
    std::vector<int> labels(count);
    for (int core = 0; core < count; ++core) labels[core] = core / size;
    return labels;
  }
  CoreMap Map() const { return {Labels(in_node), Labels(in_cache)}; }
  v1::Inventory Inventory() const {
    v1::Inventory inventory;
    v1::Device& host = *inventory.add_devices();
    host.set_is_host(true);
    host.set_workers(count);
    for (const int node : Labels(in_node)) host.add_worker_nodes(node);
    for (const int cache : Labels(in_cache)) host.add_worker_caches(cache);
    return inventory;
  }
};

// Of the blocks of so many cores, how many are all the job's.
int WholeBlocks(const std::vector<int>& jobs, int job, int size) {
  int whole = 0;
  for (auto block = jobs.begin(); block != jobs.end(); block += size) {
    whole += std::count(block, block + size, job) == size ? 1 : 0;
  }
  return whole;
}

class TopologyTest : public testing::TestWithParam<Cores> {};
INSTANTIATE_TEST_SUITE_P(MadeUp, TopologyTest,
                         testing::Values(Cores{16, 16, 4}, Cores{64, 16, 8}, Cores{112, 56, 56},
                                         Cores{192, 24, 8}),
                         [](const auto& test) { return std::to_string(test.param.count); });

TEST_P(TopologyTest, JobsThatComeAndGoLeaveNoFragments) {
  const Cores cores = GetParam();
  const CoreMap map = cores.Map();
  std::mt19937 random(1);
  std::vector<int> jobs(cores.count, CoreMap::kNobody);
  for (int round = 0; round < 300; ++round) {
    // Any division of the caches among some of six jobs, or every other time of the cores.
    const int unit = round % 2 == 0 ? cores.in_cache : 1;
    std::vector<int> counts(6);
    for (int left = cores.count / unit; left > 0;) {
      const int more = 1 + static_cast<int>(random() % left);
      counts[random() % counts.size()] += more * unit;
      left -= more;
    }
    jobs = map.Assign(counts, jobs);
    for (int job = 0; job < std::ssize(counts); ++job) {
      ASSERT_EQ(std::ranges::count(jobs, job), counts[job]);
      ASSERT_EQ(WholeBlocks(jobs, job, cores.in_node), counts[job] / cores.in_node);
      if (unit > 1) {
        ASSERT_EQ(WholeBlocks(jobs, job, unit), counts[job] / unit);
      }
    }
  }
}

TEST_P(TopologyTest, SharesAreFairCompactAndSteady) {
  const Cores cores = GetParam();
  double now = 1000;
  NodeResources node({.memory_bytes = 100});
  std::list<Account> accounts;
  Arbiter arbiter(cores.Inventory(), {.clock = [&] { return now; }});
  constexpr std::array kWeights = {1.0, 2.0, 4.0};
  std::vector<FakeJob> tenants;
  for (const double weight : kWeights) {
    Account& account = accounts.emplace_back(accounts.size() + 1, Quotas{.weight = weight}, node);
    tenants.emplace_back(arbiter, account).Submit();
    tenants.back().claims().awake[0] = cores.count;
  }
  constexpr int kTicks = 1000;
  std::array<double, kWeights.size()> held = {};
  std::vector<int> before(cores.count);
  int moved = 0;
  for (int tick = 0; tick < kTicks; ++tick) {
    now += 0.01;
    arbiter.Tick();
    std::vector<int> jobs(cores.count, CoreMap::kNobody);
    for (int job = 0; job < std::ssize(tenants); ++job) {
      for (int core = 0; core < cores.count; ++core) {
        if (!tenants[job].page().HoldsCore(core)) continue;
        ASSERT_EQ(std::exchange(jobs[core], job), CoreMap::kNobody);
        moved += tick > 0 && before[core] != job ? 1 : 0;
      }
      const int count = tenants[job].Cores();
      held[job] += count;
      ASSERT_EQ(WholeBlocks(jobs, job, cores.in_node), count / cores.in_node);
      ASSERT_GE(WholeBlocks(jobs, job, cores.in_cache), count / cores.in_cache - 1);
    }
    before = jobs;
  }
  for (size_t job = 0; job < held.size(); ++job) {
    EXPECT_NEAR(held[job] / (kTicks * cores.count * kWeights[job] / 7), 1, 0.01);
  }
  EXPECT_LT(moved, kTicks / 2) << "cores change hands too often";
}

TEST(AccountTest, RatesRefuseAndThenRecover) {
  NodeResources node({.memory_bytes = 100});
  Account account(1, {.daily_run_seconds = 100, .requests_per_second = 2}, node);
  for (int i = 0; i < 19; ++i) EXPECT_OK(account.CountRequest(5));
  account.CountRequest(5).IgnoreError();
  EXPECT_THAT(account.CountRequest(5), FailsWith(kExhausted, "requests_per_second"));
  EXPECT_OK(account.CountRequest(7));

  EXPECT_OK(account.CountRunTime(90, 0));
  EXPECT_THAT(account.CountRunTime(20, 1), FailsWith(kExhausted, "daily_run_seconds"));
  EXPECT_OK(account.CountRunTime(1, 43'200));
}

}  // namespace
}  // namespace hetd::daemon
