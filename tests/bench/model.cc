// The measurements under the cost model of a core, and that model against real tasks.
#include <algorithm>
#include <cmath>
#include <random>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "base/status_macros.h"
#include "kernels/backends/cpu/backend.h"
#include "kernels/core_probe.h"
#include "kernels/dense/cpu/arena.h"
#include "kernels/dense/cpu/product.h"
#include "kernels/dense/tile_kernels.h"
#include "scheduler/operation/work.h"
#include "tests/bench/benchmarks.h"
#include "tests/bench/open_mp.h"

namespace hetd::bench {
namespace {

using scheduler::CoreCosts;
using scheduler::Rates;
using CallMaker = absl::FunctionRef<dense::Call()>;
using SharedBuffer = std::shared_ptr<scheduler::Buffer>;
constexpr auto kF64 = scheduler::ElementType::kF64;

// One core, and a matrix that no cache holds.
class Core {
 public:
  explicit Core(scheduler::Device& host) : host_(host) {}

  // A block that has not been used for long, as far as the matrix allows.
  dense::Tile Cold(int64_t rows, int64_t cols) {
    if (next_ + cols > kOrder) next_ = 0;
    return dense::Tile::Of(*matrix_).Block(0, std::exchange(next_, next_ + cols), rows, cols);
  }
  // One that has just been filled, as a panel has just been updated.
  dense::Tile Fresh(int64_t rows, int64_t cols, double diagonal) {
    const dense::Tile tile = Cold(rows, cols);
    for (int64_t j = 0; j < cols; ++j) {
      auto* const column = reinterpret_cast<double*>(matrix_->At(tile.Cols(j, 1).rect));
      std::generate_n(column, rows, [&] { return 1e-9 * random_() - 1; });
      column[j] += diagonal;
    }
    return tile;
  }
  dense::Call Update(const dense::Tile& c, int64_t depth) {
    const dense::Tile right = dense::Tile::Of(*right_).Block(0, 0, depth, c.cols());
    return dense::WithPacked(Packed(c.rows(), depth),
                             dense::Gemm(-1, Cold(c.rows(), depth), right, 1, c));
  }
  dense::Call Pack(const dense::Tile& a) { return dense::Pack(a, Packed(a.rows(), a.cols())); }
  kernels::CallTiming Time(const dense::Call& call, bool as_gang = false) {
    return kernels::TimeCall(host_, call, as_gang);
  }

  std::optional<double> TimeInPair(const dense::Call& call) {
    return kernels::TimeOnTwoCores(host_, call);
  }

  // Bytes read and written for each second, in place as an update's result is.
  double Bandwidth() {
    const dense::Tile all = dense::Tile::Of(*matrix_);
    return 2.0 * static_cast<double>(all.bytes()) / Time(dense::Scale(-1, all)).seconds;
  }

  // What a shallow update loses when its result comes from memory, over the time of that traffic.
  double ExposedTraffic() {
    constexpr int64_t kRows = 4008, kCols = 192, kDepth = 128, kRepeats = 16;
    const dense::Call warm = Update(Cold(kRows, kCols), kDepth);
    const double traffic = kRepeats * 2.0 * static_cast<double>(warm.tile(2).bytes()) / Bandwidth();
    double lost = 0;
    for (int i = 0; i < kRepeats; ++i) {
      const dense::Call call = Update(Cold(kRows, kCols), kDepth);
      lost += Time(call).seconds;
      lost -= Time(call).seconds;
    }
    return lost / traffic;
  }

 private:
  static constexpr int64_t kOrder = 8008, kMaxDepth = 520;

  dense::Tile Packed(int64_t rows, int64_t cols) const {
    return dense::Tile::Of(*packed_).Rows(0, dense::cpu::PackedElements(kF64, rows, cols));
  }
  static SharedBuffer Random(int64_t rows, int64_t cols) {
    auto bytes = dense::cpu::AllocateHuge(rows * cols * 8);
    std::minstd_rand random;
    std::generate_n(reinterpret_cast<double*>(bytes.get()), rows * cols,
                    [&] { return 1e-9 * random() - 1; });
    return scheduler::Buffer::Over("a", {kF64, rows, cols, rows}, std::move(bytes));
  }

  scheduler::Device& host_;
  const SharedBuffer matrix_ = Random(kOrder, kOrder);
  const SharedBuffer right_ = Random(kMaxDepth, kOrder);
  const SharedBuffer packed_ = Random((kOrder + dense::cpu::kSliverMultiple) * kMaxDepth, 1);
  int64_t next_ = 0;
  std::minstd_rand random_;
};

double MedianOf(int rounds, absl::FunctionRef<double()> measure) {
  Samples samples(rounds);
  std::ranges::generate(samples, measure);
  return Median(samples);
}

// What a cost must be for the model to give a call's time, when all the others are known. The model
// is linear in each but the rate.
double Solve(Rates rates, double CoreCosts::* cost, const scheduler::Work& work, double seconds) {
  const auto with = [&](double value) {
    *rates.core.*cost = value;
    return NominalSeconds(work, rates, 1);
  };
  const double without = with(0);
  return (seconds - without) / (with(1) - without);
}

// Of a call that is made anew for each of a few timings. Other tenants of a core only ever slow it.
std::pair<scheduler::Work, double> Best(Core& core, int rounds, CallMaker make) {
  double least = HUGE_VAL;
  for (int round = 0; round < 3 * rounds; ++round) {
    least = std::min(least, core.Time(make(), /*as_gang=*/false).seconds);
  }
  return {WorkOf(make()), least};
}

void MeasureCosts(scheduler::Device& host, Core& core, Rates& rates, int rounds) {
  CoreCosts& costs = rates.core.emplace(kernels::kUsualCoreCosts);
  costs.column_seconds = MedianOf(rounds, [&] { return kernels::ProbeCore(host).column_seconds; });
  costs.fork_seconds = MedianOf(rounds, [&] { return kernels::ProbeCore(host).fork_seconds; });
  costs.exposed_traffic = MedianOf(rounds, [&] { return core.ExposedTraffic(); });

  // These calls are brief and stay in the cache, so that some of their timings are undisturbed.
  Rates cached = rates;
  cached.memory_bytes = HUGE_VAL;
  const dense::Tile a = core.Cold(96, 256), c = core.Cold(384, 96);
  const int many = 100 * rounds;
  const auto [pack, pack_seconds] = Best(core, many, [&] { return core.Pack(a); });
  const auto [deep, deep_seconds] = Best(core, many, [&] { return core.Update(c, 256); });
  const auto [shallow, shallow_seconds] = Best(core, many, [&] { return core.Update(c, 16); });
  CoreCosts& fitted = *cached.core;
  fitted.pack_flops = Solve(cached, &CoreCosts::pack_flops, pack, pack_seconds);
  // Each of the two is ruled by one cost, so solving for them in turn converges.
  for (int sweep = 0; sweep < 20; ++sweep) {
    fitted.product_rate *= NominalSeconds(deep, cached, 1) / deep_seconds;
    fitted.pass_flops = Solve(cached, &CoreCosts::pass_flops, shallow, shallow_seconds);
  }
  costs = fitted;

  const SharedBuffer pivots = scheduler::Buffer::Scratch("p", scheduler::ElementType::kI32, 64, 1);
  const auto [panel, panel_seconds] = Best(core, rounds, [&] {
    return dense::GetrfPanel(core.Fresh(2000, 64, 0), dense::Tile::Of(*pivots), 0,
                             dense::OnBadPivot::kIgnore);
  });
  costs.panel_flops = Solve(rates, &CoreCosts::panel_flops, panel, panel_seconds);

  for (const auto& [name, cost] : {std::pair{"product_rate", &CoreCosts::product_rate},
                                   {"pass_flops", &CoreCosts::pass_flops},
                                   {"pack_flops", &CoreCosts::pack_flops},
                                   {"panel_flops", &CoreCosts::panel_flops},
                                   {"exposed_traffic", &CoreCosts::exposed_traffic},
                                   {"column_seconds", &CoreCosts::column_seconds},
                                   {"fork_seconds", &CoreCosts::fork_seconds}}) {
    Figure(name,
           absl::StrFormat("%.3g (usual: %.3g)", costs.*cost, kernels::kUsualCoreCosts.*cost));
  }
}

void CompareUpdates(Core& core, const Rates& rates, int rounds) {
  for (const auto& [rows, cols, depth] : {std::tuple{4008, 96, 96},
                                          {4008, 128, 128},
                                          {528, 256, 256},
                                          {2016, 256, 256},
                                          {2016, 768, 384},
                                          {2016, 1024, 512}}) {
    const auto call = [&, rows = rows, cols = cols, depth = depth] {
      return core.Update(core.Cold(rows, cols), depth);
    };
    const auto [work, seconds] = Best(core, rounds, call);
    Figure(absl::StrFormat("update of %d x %d x %d, of the peak", rows, cols, depth),
           absl::StrFormat("%.2f (model: %.2f)", work.flops / seconds / rates.f64_flops,
                           work.flops / NominalSeconds(work, rates, 1) / rates.f64_flops));
  }
}

void ComparePanel(Core& core, const Rates& rates, int rounds, CallMaker make) {
  Samples alone, paired, forks;
  for (int round = 0; round < rounds; ++round) {
    const kernels::CallTiming timing = core.Time(make(), /*as_gang=*/true);
    alone.push_back(timing.seconds);
    forks.push_back(timing.forks);
    paired.push_back(core.TimeInPair(make()).value_or(HUGE_VAL));
  }
  const dense::Call call = make();
  const scheduler::Work work = WorkOf(call);
  Figure(absl::StrFormat("%s, %d x %d: ms on 1 and 2 cores; forks", call.kernel->name,
                         call.tile(0).rows(), call.tile(0).cols()),
         absl::StrFormat("%.2f, %.2f; %.0f (model: %.2f, %.2f; %.0f)", 1e3 * Median(alone),
                         1e3 * Median(paired), Median(forks), 1e3 * GangSeconds(work, rates, 1, 1),
                         1e3 * GangSeconds(work, rates, 1, 2), work.on_cores->forks));
}

void ComparePanels(Core& core, const Rates& rates, int rounds, int64_t rows, int64_t cols) {
  constexpr auto kIgnore = dense::OnBadPivot::kIgnore;
  const SharedBuffer pivots =
      scheduler::Buffer::Scratch("p", scheduler::ElementType::kI32, cols, 1);
  const SharedBuffer scratch = scheduler::Buffer::Scratch("s", kF64, cols, cols + 1);
  const dense::Tile s = dense::Tile::Of(*scratch);
  ComparePanel(core, rates, rounds, [&] {
    return dense::GetrfPanel(core.Fresh(rows, cols, 0), dense::Tile::Of(*pivots), 0, kIgnore);
  });
  ComparePanel(core, rates, rounds,
               [&] { return dense::Potrf(core.Fresh(rows, cols, 1e6), kIgnore); });
  ComparePanel(core, rates, rounds, [&] {
    return dense::Geqrf(core.Fresh(rows, cols, 0), s.Cols(cols, 1), s.Cols(0, cols));
  });
}

}  // namespace

absl::Status Model(const Setup& setup) {
  Heading("What dense kernels cost one core, and the model's prediction before any lesson");
  // First, since opening the host limits any later OpenMP to one thread.
  HETD_ASSIGN_OR_RETURN(const OpenMp open_mp, OpenMp::Build());
  HETD_ASSIGN_OR_RETURN(const auto devices, cpu::CpuBackend().discover({}));
  scheduler::Device& host = *devices.front();
  const int rounds = setup.RoundsOr(11);
  HETD_ASSIGN_OR_RETURN(const Samples fmas,
                        Sample(rounds, [&] { return open_mp.TimeFma(/*attempts=*/400); }));
  Settle();
  Core core(host);
  Rates rates{.f64_flops = 2 / std::ranges::min(fmas) / host.info().workers,
              .memory_bytes = MedianOf(rounds, [&] { return core.Bandwidth(); }),
              .task_seconds = 0};
  Figure(
      "a core's peak and bandwidth",
      absl::StrFormat("%.1f GFLOP/s, %.1f GB/s", rates.f64_flops / 1e9, rates.memory_bytes / 1e9));
  MeasureCosts(host, core, rates, rounds);
  rates.core = kernels::kUsualCoreCosts;
  CompareUpdates(core, rates, rounds);
  for (const auto& [rows, cols] : {std::pair{512, 512}, {1000, 64}, {2000, 128}, {8000, 256}}) {
    ComparePanels(core, rates, rounds, rows, cols);
  }
  return absl::OkStatus();
}

}  // namespace hetd::bench
