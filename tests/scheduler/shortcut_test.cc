// Tasks that a worker runs past the graph, on more cores than the machine may have.

#include <atomic>
#include <functional>
#include <future>
#include <thread>
#include <vector>

#include "tests/scheduler/mask_lease.h"
#include "tests/scheduler/rig.h"
#include "tests/scheduler/scripted_kernel.h"
#include "tests/support/status_matchers.h"

namespace hetd::test {
namespace {

using scheduler::Call;
using scheduler::kNoWorker;
using scheduler::Launch;
using scheduler::Tile;

// Has a function called by one chosen worker.
class Errands final : public scheduler::Inbox {
 public:
  Advice Poll(int worker, double) override {
    if (worker != kOwner) return Advice::kNone;
    std::packaged_task<void()>* const errand = next_.exchange(nullptr);
    if (errand == nullptr) return Advice::kNone;
    std::packaged_task<void()>(std::move(*errand))();
    return Advice::kServed;
  }
  void Leave(int) override {}
  void GiveBackCore() override {}
  Bell* BellOf(int) override { return nullptr; }

  // It wakes every worker that it must, until the owner has come.
  std::future<void> Start(scheduler::Runtime& runtime, std::function<void()> body) {
    errand_ = std::packaged_task<void()>([this, body = std::move(body)] {
      has_begun_ = true;
      body();
    });
    std::future<void> done = errand_.get_future();
    has_begun_ = false;
    for (next_ = &errand_; !has_begun_; std::this_thread::yield()) {
      if (runtime.HoldsCores() && next_.load() != nullptr) runtime.WakeLookout(kNoWorker);
    }
    return done;
  }

  static constexpr int kOwner = 0;

 private:
  std::packaged_task<void()> errand_;
  std::atomic<std::packaged_task<void()>*> next_ = nullptr;
  std::atomic<bool> has_begun_ = false;
};

class ShortcutTest : public testing::TestWithParam<int> {
 protected:
  ShortcutTest() { lease_.workers = (1 << GetParam()) - 1; }

  scheduler::Runtime& runtime() { return rig_.runtime(); }
  std::unique_ptr<scheduler::Shortcut> Make(Call call) {
    return runtime().MakeShortcut(std::move(call), scheduler::kAllDevices,
                                  &runtime().policies().usual());
  }
  std::future<void> Take(scheduler::Shortcut& shortcut, double seconds, int spared = kNoWorker) {
    return errands_.Start(runtime(), [=, this, &shortcut] {
      scheduler::Forecast forecast;
      forecast.Add(seconds);
      runtime().Take(shortcut, kId, forecast, spared);
    });
  }
  std::future<scheduler::RunReport> Adopt(Call call, scheduler::Shortcut& shortcut) {
    const auto promise = std::make_shared<std::promise<scheduler::RunReport>>();
    scheduler::RunSpec spec = RunSpecOf(Program(std::move(call)));
    spec.on_done = [promise](scheduler::RunReport report) {
      promise->set_value(std::move(report));
    };
    runtime().Adopt(kId, std::move(spec), shortcut);
    return promise->get_future();
  }
  const ScriptedKernel::Script& Sharing(int64_t chunks, std::function<void(int64_t)> each) {
    return kernel_.Keep([chunks, each = std::move(each)](const Launch& launch) {
      return launch.team->Share(chunks, [&](int64_t first, int64_t end) {
        for (int64_t chunk = first; chunk < end; ++chunk) each(chunk);
      });
    });
  }

  static constexpr scheduler::RunId kId = 1000;
  MaskLease lease_;
  ScriptedKernel kernel_;
  Errands errands_;
  Rig rig_{ListOf<std::unique_ptr<scheduler::Device>>(FakeDevice::Host(GetParam())),
           {.caller_budget = 0, .lease = &lease_, .inbox = &errands_}};
};

TEST_P(ShortcutTest, ALoopCoversItsChunksOnceWhateverWasForeseen) {
  for (const int64_t chunks : {0, 1, 2, 3, 17, 256, 5000}) {
    std::vector<int> visits(chunks);
    const auto shortcut =
        Make(kernel_.Again({}, Sharing(chunks, [&](int64_t at) { ++visits[at]; })));
    int runs = 0;
    for (const double seconds : {0.0, 4e-6, 20e-6, 200e-6, 1.0}) {
      for (const int spared : {kNoWorker, 0, 1, GetParam() - 1, 999}) {
        Take(*shortcut, seconds, spared).get();
        ASSERT_OK(shortcut->status);
        ASSERT_THAT(visits, testing::Each(++runs)) << seconds << " s, sparing " << spared;
      }
    }
  }
}

TEST_P(ShortcutTest, TheSparedWorkerFinishesALoopWhoseOwnerLosesItsCore) {
  if (GetParam() == 1) GTEST_SKIP() << "it takes two workers";
  std::atomic<int> visits = 0;
  const auto move_lease = [&](int64_t) {
    lease_.workers = 0b10;
    ++visits;
  };
  const auto shortcut = Make(kernel_.Again({}, Sharing(256, move_lease)));
  Take(*shortcut, 20e-6, /*spared=*/1).get();
  EXPECT_EQ(visits, 256);
}

TEST_P(ShortcutTest, LaterRunsFollowAnAdoptedTaskAndGetItsFailure) {
  const auto x = Integers(1);
  const Tile tile = Tile::Of(*x);
  for (const bool fails : {false, true}) {
    std::promise<void> may_end;
    const auto& script = kernel_.Keep([&](const Launch& launch) {
      may_end.get_future().wait();
      ElementOf(launch.tiles[0]) = 7;
      return fails ? absl::DataLossError("it broke") : absl::OkStatus();
    });
    const auto shortcut = Make(kernel_.Again({Out(tile)}, script));
    ASSERT_TRUE(runtime().MayTake(*shortcut, {}));
    std::future<void> taken = Take(*shortcut, 0);
    std::future<scheduler::RunReport> adopted =
        Adopt(kernel_.Again({Out(tile)}, script), *shortcut);
    EXPECT_FALSE(runtime().MayTake(*shortcut, {}));
    Rig::Pending later = rig_.Start(Program(
        kernel_.Do({InOut(tile)}, [](const Launch& launch) { ElementOf(launch.tiles[0]) *= 2; })));
    may_end.set_value();
    taken.get();
    runtime().FinishAdopted(*shortcut);
    EXPECT_EQ(adopted.get().tasks, 1);
    EXPECT_EQ(OutcomeOf(later.report.get()).ok(), !fails);
    EXPECT_EQ(HostElement(*x), fails ? 7 : 14);
    EXPECT_EQ(runtime().MayTake(*shortcut, {}), !fails);
  }
}

TEST_P(ShortcutTest, AnAdoptedLoopCanBeCancelledThoughItWasForeseenToBeBrief) {
  const auto& endless = Sharing(int64_t{1} << 50, [](int64_t) { std::this_thread::yield(); });
  const auto shortcut = Make(kernel_.Again({}, endless));
  std::future<void> taken = Take(*shortcut, 0);
  std::future<scheduler::RunReport> adopted = Adopt(kernel_.Again({}, endless), *shortcut);
  runtime().Cancel(kId);
  taken.get();
  runtime().FinishAdopted(*shortcut);
  EXPECT_TRUE(absl::IsCancelled(OutcomeOf(adopted.get())));
}

INSTANTIATE_TEST_SUITE_P(Workers, ShortcutTest, testing::Values(1, 2, 5, 24));

}  // namespace
}  // namespace hetd::test
