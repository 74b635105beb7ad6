#include "kernels/core_probe.h"

#include <algorithm>
#include <atomic>
#include <cmath>
#include <optional>
#include <random>
#include <thread>
#include <utility>
#include <vector>

#include "base/clock.h"
#include "kernels/dense/tile_kernels.h"
#include "scheduler/operation/gang.h"
#include "scheduler/operation/launch.h"

namespace hetd::kernels {
namespace {

using scheduler::Buffer;
using scheduler::Call;
using scheduler::CoreCosts;
using scheduler::Device;
using scheduler::ElementType;
using scheduler::Tile;

// Runs every loop itself, and keeps their time.
class TimingGang final : public scheduler::Team {
 public:
  absl::Status Share(int64_t chunks, Body body) override {
    const double start = SteadySeconds();
    body(0, chunks);
    seconds += SteadySeconds() - start;
    ++forks;
    return absl::OkStatus();
  }
  absl::Status Recruit(int64_t chunks, Body body) override { return Share(chunks, body); }
  bool MayContinue() const override { return true; }
  int size() const override { return 2; }
  bool is_standing_by() const override { return true; }

  double seconds = 0;
  int forks = 0;
};

// The host's first core and its last, which are as far apart as any.
class FarPair final : public scheduler::Team {
 public:
  explicit FarPair(Device& host) : host_(host) {}

  absl::Status Recruit(int64_t chunks, Body body) override {
    const auto run = [&](int worker, int64_t first, int64_t end) {
      host_.BindWorker(worker);
      body(first, end);
    };
    const std::jthread leader(run, 0, 0, 1), follower(run, host_.info().workers - 1, 1, chunks);
    return absl::OkStatus();
  }
  absl::Status Share(int64_t chunks, Body body) override { return Recruit(chunks, body); }
  bool MayContinue() const override { return true; }
  int size() const override { return 2; }

 private:
  Device& host_;
};

// How long the probe waits for another core.
constexpr double kPatience = 2e-3;

// Calls `lead` with a gang of those two, unless there is one core or the other is busy.
void InPair(Device& host, absl::FunctionRef<void(scheduler::Gang&)> lead) {
  FarPair pair(host);
  const auto gather = [&](scheduler::Gang& gang) {
    const double deadline = SteadySeconds() + kPatience;
    while (gang.CountPresent() < 2 && SteadySeconds() < deadline) std::this_thread::yield();
    if (gang.CountPresent() == 2) lead(gang);
    return absl::OkStatus();
  };
  if (host.info().workers > 1) scheduler::Gang::Run(pair, 2, gather).IgnoreError();
}

// The median.
std::optional<double> ForkSeconds(Device& host) {
  constexpr size_t kForks = 63;
  std::vector<double> seconds;
  InPair(host, [&](scheduler::Gang& gang) {
    const double deadline = SteadySeconds() + kPatience;
    // The leader's chunk waits for the other, which it would otherwise take for itself.
    std::atomic<bool> has_run = false;
    const auto meet = [&](int64_t, int64_t end) {
      if (end == 2) has_run.store(true);
      while (!has_run.load() && SteadySeconds() < deadline) {
      }
    };
    for (double now = SteadySeconds(); seconds.size() < kForks && now < deadline;) {
      has_run.store(false);
      gang.Share(2, meet).IgnoreError();  // Nothing cancels the probe.
      const double start = std::exchange(now, SteadySeconds());
      seconds.push_back(now - start);
    }
  });
  if (seconds.size() < kForks) return std::nullopt;
  std::ranges::nth_element(seconds, seconds.begin() + kForks / 2);
  return seconds[kForks / 2];
}

double TimeVariant(Device& host, const Call& call, scheduler::Team* team) {
  std::vector<scheduler::PlacedTile> tiles;
  for (const auto& [tile, access] : call.operands) {
    tiles.push_back({.type = tile.type(),
                     .rows = tile.rows(),
                     .cols = tile.cols(),
                     .stride = tile.buffer->stride(),
                     .transposed = tile.transposed,
                     .conjugated = tile.conjugated,
                     .host = tile.buffer->At(tile.rect)});
  }
  const auto queue = *host.CreateQueue();  // The host's cannot fail.
  const scheduler::Launch launch{tiles, call.scalars, host, *queue, call.kernel, team};
  const double start = SteadySeconds();
  VariantFor(*call.kernel, host.info())(launch).IgnoreError();  // A bad pivot takes no less time.
  return SteadySeconds() - start;
}

// The least of a few timings, since whatever disturbs one makes it longer.
double ColumnSeconds(Device& host) {
  constexpr int64_t kRows = 1048, kColumns = 64;  // Tall enough for a gang to share its strips.
  const auto a = Buffer::Scratch("a", ElementType::kF64, kRows, kColumns);
  const auto pivots = Buffer::Scratch("pivots", ElementType::kI32, kColumns, 1);
  std::minstd_rand random;
  std::generate_n(reinterpret_cast<double*>(a->At(a->bounds())), kRows * kColumns,
                  [&] { return 1e-9 * static_cast<double>(random()) - 1; });
  const Call call =
      dense::GetrfPanel(Tile::Of(*a), Tile::Of(*pivots), 0, dense::OnBadPivot::kIgnore);
  double least = HUGE_VAL;
  for (int i = 0; i < 3; ++i) {
    least = std::min(least, TimeCall(host, call, /*as_gang=*/true).serial_seconds);
  }
  return least / kColumns;
}

}  // namespace

CoreCosts ProbeCore(Device& host) {
  CoreCosts costs = kUsualCoreCosts;
  costs.column_seconds = ColumnSeconds(host);
  costs.fork_seconds = ForkSeconds(host).value_or(costs.fork_seconds);
  return costs;
}

CallTiming TimeCall(Device& host, const Call& call, bool as_gang) {
  TimingGang gang;
  const double seconds = TimeVariant(host, call, as_gang ? &gang : nullptr);
  return {seconds, seconds - gang.seconds, gang.forks};
}

std::optional<double> TimeOnTwoCores(Device& host, const Call& call) {
  std::optional<double> seconds;
  InPair(host, [&](scheduler::Gang& gang) {
    for (int run = 0; run < 2; ++run) seconds = TimeVariant(host, call, &gang);
  });
  return seconds;
}

}  // namespace hetd::kernels
