#include "kernels/probe.h"

#include <algorithm>
#include <cstring>
#include <limits>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/strings/str_cat.h"
#include "base/clock.h"
#include "base/mapping.h"
#include "base/status_macros.h"
#include "kernels/backends/real_prelude.h"
#include "kernels/core_probe.h"

namespace hetd::kernels {
namespace {

using scheduler::ElementType;
using scheduler::Rates;

// A trial grows until it lasts this long, which makes its fixed costs small.
constexpr double kEnoughSeconds = 1e-3;
constexpr int kTimings = 3;

// One core cannot show the limit that all share. Few nodes have more.
constexpr double kMaxHostBytes = 4e11;

// Vendors' libraries take about this long to load, which the probe does not time.
constexpr double kLibrarySeconds = 0.3;

constexpr int64_t kGroupSize = 256;
constexpr int64_t kChains = 8;
constexpr int32_t kLinks = 256;

// The store never happens, but the compiler cannot know that.
constexpr char kChainsSource[] = R"(
KERNEL void chains(int links, GLOBAL real* out) {
  const real seed = (real)(LOCAL_ID(0) + GROUP_ID(0)), half_of = (real)0.5f;
  real a = seed, b = a + 1, c = a + 2, d = a + 3, e = a + 4, f = a + 5, g = a + 6, h = a + 7;
  for (int i = 0; i < links; ++i) {
    a = Fma(a, half_of, seed); b = Fma(b, half_of, seed);
    c = Fma(c, half_of, seed); d = Fma(d, half_of, seed);
    e = Fma(e, half_of, seed); f = Fma(f, half_of, seed);
    g = Fma(g, half_of, seed); h = Fma(h, half_of, seed);
  }
  if (a + b + c + d + e + f + g + h < 0) out[0] = a;
})";

using Trial = absl::FunctionRef<absl::Status(int64_t size)>;

// Whatever disturbs a timing makes it longer.
absl::StatusOr<double> MinSeconds(Trial trial, int64_t size) {
  double least = std::numeric_limits<double>::infinity();
  for (int i = 0; i < kTimings; ++i) {
    const double start = SteadySeconds();
    HETD_RETURN_IF_ERROR(trial(size));
    least = std::min(least, SteadySeconds() - start);
  }
  return least;
}

// Units of size for each second, at the first size that takes long enough.
absl::StatusOr<double> RateOf(Trial trial, int64_t size, int64_t most) {
  for (size = std::min(size, most);; size = std::min(4 * size, most)) {
    HETD_ASSIGN_OR_RETURN(const double seconds, MinSeconds(trial, size));
    if (seconds >= kEnoughSeconds || size == most) return static_cast<double>(size) / seconds;
  }
}

template <typename T>
double GemmFlops(const cpu::Blas& blas) {
  constexpr int64_t kEdge = 256;
  std::vector<T> elements(3 * kEdge * kEdge, 1);
  const auto matrix = [&](int64_t i) {
    return cpu::Matrix<T>{&elements[i * kEdge * kEdge], kEdge, kEdge, kEdge, false};
  };
  const auto trial = [&](int64_t) {
    blas.Gemm<T>(1, matrix(0), matrix(1), 1, matrix(2));
    return absl::OkStatus();
  };
  // The first ones wake the vector units.
  MinSeconds(trial, 1).IgnoreError();
  return 2.0 * kEdge * kEdge * kEdge / *MinSeconds(trial, 1);
}

class AcceleratorProbe {
 public:
  AcceleratorProbe(scheduler::Device& device, scheduler::Queue& queue, scheduler::Memory& first,
                   scheduler::Memory& second, int64_t bytes)
      : device_(device), queue_(queue), first_(first), second_(second), bytes_(bytes) {}

  absl::Status Measure(Rates& rates) {
    HETD_ASSIGN_OR_RETURN(rates.f32_flops, Flops(ElementType::kF32));
    if (device_.info().has_f64) {
      HETD_ASSIGN_OR_RETURN(rates.f64_flops, Flops(ElementType::kF64));
    }
    HETD_RETURN_IF_ERROR(Latencies(rates));
    const auto copy = [this](int64_t bytes) {
      return Finish(queue_.Copy({&first_, 0, bytes}, {&second_, 0, bytes}, {bytes, 1}));
    };
    HETD_ASSIGN_OR_RETURN(const double copied, RateOf(copy, 1 << 20, bytes_));
    rates.memory_bytes = 2 * copied;
    return Link(rates);
  }

 private:
  absl::Status Finish(absl::Status status) {
    status.Update(queue_.Finish());
    return status;
  }

  absl::Status Launch(int64_t groups, int32_t links) {
    return queue_.Launch(*program_, "chains", {{groups, 1, 1}, {kGroupSize, 1, 1}},
                         {links, &first_});
  }

  absl::StatusOr<double> Flops(ElementType type) {
    HETD_ASSIGN_OR_RETURN(program_, device_.Load(absl::StrCat("probe ", NameOf(type)),
                                                 backends::RealPrelude(type, {}) + kChainsSource));
    const auto trial = [this](int64_t groups) { return Finish(Launch(groups, kLinks)); };
    HETD_ASSIGN_OR_RETURN(const double groups, RateOf(trial, 4, 1 << 16));
    return groups * kGroupSize * kChains * kLinks * 2;
  }

  absl::Status Latencies(Rates& rates) {
    constexpr int64_t kMany = 16;
    const auto trial = [this](int64_t launches) {
      absl::Status status;
      for (int64_t i = 0; i < launches; ++i) status.Update(Launch(1, 0));
      return Finish(status);
    };
    HETD_ASSIGN_OR_RETURN(const double one, MinSeconds(trial, 1));
    HETD_ASSIGN_OR_RETURN(const double many, MinSeconds(trial, kMany));
    rates.task_seconds = 2 * one;  // A worker has to be woken as well.
    rates.step_seconds = many / kMany;
    return absl::OkStatus();
  }

  absl::Status Link(Rates& rates) {
    const int64_t most = std::min<int64_t>(bytes_, 16 << 20);
    HETD_ASSIGN_OR_RETURN(const Mapping pages, Mapping::Private(most));
    std::memset(pages.data(), 1, most);
    const double start = SteadySeconds();
    const auto pinned = device_.Attach(pages.data(), most);
    if (pinned.ok()) rates.pin_bytes = static_cast<double>(most) / (SteadySeconds() - start);
    const auto upload = [&](int64_t bytes) {
      return Finish(queue_.Upload({pages.data(), bytes}, {&first_, 0, bytes}, {bytes, 1}));
    };
    HETD_ASSIGN_OR_RETURN(rates.link_seconds, MinSeconds(upload, 8));
    HETD_ASSIGN_OR_RETURN(rates.link_bytes, RateOf(upload, 1 << 20, most));
    rates.peer_bytes = 2 * rates.link_bytes;  // Timing it would take a second context.
    return absl::OkStatus();
  }

  scheduler::Device& device_;
  scheduler::Queue& queue_;
  scheduler::Memory& first_;
  scheduler::Memory& second_;
  const int64_t bytes_;  // Of each.
  scheduler::Program* program_ = nullptr;
};

}  // namespace

Rates ProbeHost(cpu::CpuDevice& host) {
  const double cores = host.info().workers;
  Rates rates{.f64_flops = cores * GemmFlops<double>(host.blas()),
              .f32_flops = cores * GemmFlops<float>(host.blas()),
              .task_seconds = 1e-6,
              .step_seconds = 1e-7};
  // Larger than a core's own caches, as the tiles that pass through it are together.
  constexpr int64_t kHalf = 4 << 20;
  if (const auto pages = Mapping::Private(2 * kHalf); pages.ok()) {
    std::memset(pages->data(), 1, 2 * kHalf);
    const auto copy = [&](int64_t bytes) {
      std::memcpy(pages->data(), pages->data() + kHalf, bytes);
      return absl::OkStatus();
    };
    rates.memory_bytes = std::min(cores * 2 * kHalf / *MinSeconds(copy, kHalf), kMaxHostBytes);
  }
  rates.core = ProbeCore(host);
  return rates;
}

absl::StatusOr<Rates> ProbeAccelerator(scheduler::Device& device) {
  Rates rates;
  // Beyond the largest caches of GPUs.
  const int64_t bytes = std::clamp<int64_t>(device.info().memory_bytes / 8, 8, 256 << 20);
  const double start = SteadySeconds();
  HETD_ASSIGN_OR_RETURN(const auto queue, device.CreateQueue());
  rates.start_seconds = SteadySeconds() - start + kLibrarySeconds;
  HETD_ASSIGN_OR_RETURN(const auto first, device.Allocate(bytes));
  HETD_ASSIGN_OR_RETURN(const auto second, device.Allocate(bytes));
  HETD_RETURN_IF_ERROR(AcceleratorProbe(device, *queue, *first, *second, bytes).Measure(rates));
  return rates;
}

Rates RatesBehindDriver(const Rates& host) {
  constexpr double kHandicap = 4;
  return {.f64_flops = host.f64_flops / kHandicap,
          .f32_flops = host.f32_flops / kHandicap,
          .memory_bytes = host.memory_bytes / kHandicap,
          .task_seconds = 1e-4,
          .step_seconds = 1e-5,
          .start_seconds = 5,  // It compiles each kernel at first use.
          .link_bytes = host.memory_bytes / kHandicap};
}

}  // namespace hetd::kernels
