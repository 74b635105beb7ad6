// A piece on the CPU: chunks of iterations, which the leased workers share.
#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <cmath>
#include <cstring>
#include <mutex>
#include <type_traits>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "base/rounding.h"
#include "base/status_macros.h"
#include "kernels/user/loop_kernel.h"

namespace hetd::user {
namespace {

using jit::Reduction;
using scheduler::Launch;

// By the kernel and the size alone, so that a reduction's order is fixed. An iteration of most
// kernels may take any time, so a short loop has short chunks. Workers claim many at once where
// they turn out to be quick.
int64_t ChunkLength(const LoopKernel& kernel, int64_t iterations) {
  constexpr uint64_t kUsualCount = 256, kUsualLength = 8192, kMaxCount = 1 << 16;
  constexpr uint64_t kShortestStraight = 1024;
  const auto count = static_cast<uint64_t>(iterations);
  const uint64_t shortest = kernel.parsed().pattern.is_straight ? kShortestStraight : 1;
  return static_cast<int64_t>(std::bit_ceil(
      std::max({std::min(count / kUsualCount, kUsualLength), count / kMaxCount, shortest})));
}

// What a jit::HostEntry takes for the kernel's parameters.
class HostArguments {
 public:
  HostArguments(const jit::Signature& signature, const Launch& launch) {
    const scheduler::PlacedTile* tile = launch.tiles.data();
    for (size_t i = 0; i < signature.parameters.size(); ++i) {
      const jit::Parameter& parameter = signature.parameters[i];
      const scheduler::Scalar scalar = LoopScalars(launch.scalars).parameter(i).value;
      if (parameter.access) {
        pointers_[i] = tile++->host - scalar.integer() * SizeOf(parameter.type);
        continue;
      }
      pointers_[i] = &values_[i];
      WithType(parameter.type, [&](auto zero) {
        const auto value = ValueAs<decltype(zero)>(scalar);
        std::memcpy(pointers_[i], &value, sizeof(value));
      });
    }
    after_arrays_ = tile;
  }
  HostArguments(const HostArguments&) = delete;
  HostArguments& operator=(const HostArguments&) = delete;

  void* const* pointers() const { return pointers_.data(); }
  const scheduler::PlacedTile& result() const { return *after_arrays_; }

 private:
  std::array<void*, jit::kMaxParameters> pointers_;
  std::array<uint64_t, jit::kMaxParameters> values_;
  const scheduler::PlacedTile* after_arrays_;
};

// Runs a piece's iterations, from any thread, and keeps the fault of the earliest.
class Runner {
 public:
  explicit Runner(const Launch& launch)
      : kernel_(LoopKernel::Of(launch.kernel)),
        values_(LoopScalars(launch.scalars).values()),
        arguments_(kernel_.signature(), launch),
        launch_{values_.box, arguments_.pointers(), values_.windows.data(),
                LoopScalars(launch.scalars).reduction()} {
    const jit::Box& box = values_.box;
    const int axis = kernel_.signature().dimensions - 1;
    const jit::Proof proof = kernel_.Prove(values_);
    if (proof.first == proof.end) return;
    const int64_t layer = box.size() / box.extent(axis);
    proved_from_ = (proof.first - box.first[axis]) * layer;
    proved_to_ = (proof.end - box.first[axis]) * layer;
  }

  int64_t size() const { return values_.box.size(); }
  Reduction reduction() const { return launch_.reduction; }
  const scheduler::PlacedTile& result() const { return arguments_.result(); }

  // A reduction's order must not depend on what is proved, so its iterations stay together.
  void Reduce(int64_t from, int64_t to, void* result) {
    const bool is_proved = proved_from_ <= from && to <= proved_to_;
    Run(from, to, is_proved ? jit::Checks::kUnforeseen : jit::Checks::kAll, result);
  }
  void For(int64_t from, int64_t to) {
    const int64_t first = std::clamp(proved_from_, from, to),
                  end = std::clamp(proved_to_, from, to);
    Run(from, first, jit::Checks::kAll, nullptr);
    Run(first, end, jit::Checks::kUnforeseen, nullptr);
    Run(end, to, jit::Checks::kAll, nullptr);
  }

  // Once no thread is running.
  absl::Status status() const { return kernel_.Explain(fault_, values_.windows); }

 private:
  void Run(int64_t from, int64_t to, jit::Checks checks, void* result) {
    if (from == to || from > faulted_from_.load(std::memory_order_relaxed)) return;
    jit::Fault fault;
    kernel_.code().host(&launch_, from, to, checks, result, &fault);
    if (fault.kind == jit::Fault::Kind::kNone) return;
    const std::lock_guard lock(mutex_);
    if (from > faulted_from_.load()) return;
    faulted_from_ = from;
    fault_ = fault;
  }

  const LoopKernel& kernel_;
  const jit::LoopValues values_;
  const HostArguments arguments_;
  const jit::HostLaunch launch_;
  int64_t proved_from_ = 0;
  int64_t proved_to_ = 0;

  std::mutex mutex_;
  std::atomic<int64_t> faulted_from_ = INT64_MAX;
  jit::Fault fault_;
};

template <typename T>
T Combine(Reduction reduction, T a, T b) {
  if constexpr (std::is_floating_point_v<T>) {
    if (std::isnan(a) || std::isnan(b)) return a + b;
  }
  if (reduction == Reduction::kSum) return a + b;
  return reduction == Reduction::kMin ? std::min(a, b) : std::max(a, b);
}

// Pairwise, which keeps a long sum's rounding error small.
template <typename T>
Total<T> Fold(Reduction reduction, absl::Span<const Total<T>> values) {
  constexpr size_t kRun = 16;
  if (values.size() > kRun) {
    return Combine(reduction, Fold<T>(reduction, values.first(values.size() / 2)),
                   Fold<T>(reduction, values.subspan(values.size() / 2)));
  }
  auto total = static_cast<Total<T>>(Identity<T>(reduction));
  for (const Total<T> value : values) total = Combine(reduction, total, value);
  return total;
}

// The tile is a Total, or a narrower integer.
template <typename T>
absl::Status Store(const LoopKernel& kernel, Total<T> total, const scheduler::PlacedTile& tile) {
  const size_t bytes = tile.rows * SizeOf(tile.type);
  if constexpr (std::is_integral_v<T>) {
    if (bytes < sizeof(total) && jit::Wrap(total, jit::IntegerType(8 * bytes, true)) != total) {
      return kernel.Explain({jit::Fault::Kind::kOverflow}, {});
    }
  }
  static_assert(std::endian::native == std::endian::little);
  std::memcpy(tile.host, &total, bytes);
  return absl::OkStatus();
}

}  // namespace

absl::Status RunPieceOnHost(const Launch& launch) {
  const LoopKernel& kernel = LoopKernel::Of(launch.kernel);
  Runner runner(launch);
  const Reduction reduction = runner.reduction();
  const int64_t size = runner.size();
  const int64_t length = ChunkLength(kernel, size);
  const int64_t chunks = CeilDiv(size, length);
  const auto start_of = [&](int64_t chunk) { return std::min(chunk * length, size); };
  if (reduction == Reduction::kNone) {
    HETD_RETURN_IF_ERROR(launch.team->Share(
        chunks, [&](int64_t first, int64_t end) { runner.For(start_of(first), start_of(end)); }));
    return runner.status();
  }
  return WithType(*kernel.signature().result, [&]<typename T>(T) {
    absl::InlinedVector<Total<T>, 64> values(chunks, Identity<T>(reduction));
    HETD_RETURN_IF_ERROR(launch.team->Share(chunks, [&](int64_t first, int64_t end) {
      for (int64_t chunk = first; chunk < end; ++chunk) {
        runner.Reduce(start_of(chunk), start_of(chunk + 1), &values[chunk]);
      }
    }));
    HETD_RETURN_IF_ERROR(runner.status());
    return Store<T>(kernel, Fold<T>(reduction, values), runner.result());
  });
}

absl::Status FinishOnHost(const Launch& launch) {
  const LoopKernel& kernel = LoopKernel::Of(launch.kernel);
  const scheduler::PlacedTile& tile = launch.tiles[0];
  return WithType(*kernel.signature().result, [&]<typename T>(T) {
    std::vector<Total<T>> values(tile.rows * SizeOf(tile.type) / sizeof(Total<T>));
    std::memcpy(values.data(), tile.host, values.size() * sizeof(Total<T>));
    return Store<T>(kernel, Fold<T>(LoopScalars(launch.scalars).reduction(), values),
                    launch.tiles[1]);
  });
}

}  // namespace hetd::user
