// A piece on the CPU: chunks of iterations, which the leased workers share.
#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstring>
#include <type_traits>
#include <vector>

#include "base/status_macros.h"
#include "kernels/user/loop_kernel.h"

namespace hetd::user {
namespace {

using jit::Reduction;
using scheduler::Launch;

// By size alone, so that a reduction's order is fixed. An iteration may take any time, so a short
// loop has short chunks. Workers claim many at once where they turn out to be quick.
int64_t ChunkLength(int64_t iterations) {
  constexpr uint64_t kUsualCount = 256, kUsualLength = 8192, kMostCount = 1 << 16;
  const auto count = static_cast<uint64_t>(iterations);
  return static_cast<int64_t>(
      std::bit_ceil(std::max(std::min(count / kUsualCount, kUsualLength), count / kMostCount)));
}

// What a jit::HostEntry takes for the kernel's parameters.
class Arguments {
 public:
  Arguments(const jit::Signature& signature, const Launch& launch) {
    const scheduler::PlacedTile* tile = launch.tiles.data();
    for (size_t i = 0; i < signature.parameters.size(); ++i) {
      const jit::Parameter& parameter = signature.parameters[i];
      const scheduler::Scalar scalar = LoopScalars(launch.scalars).parameter(i).first;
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
  Arguments(const Arguments&) = delete;
  Arguments& operator=(const Arguments&) = delete;

  void* const* pointers() const { return pointers_.data(); }
  const scheduler::PlacedTile& result() const { return *after_arrays_; }

 private:
  std::array<void*, jit::kMaxParameters> pointers_{};
  std::array<uint64_t, jit::kMaxParameters> values_{};
  const scheduler::PlacedTile* after_arrays_;
};

template <typename T>
T Combine(Reduction reduction, T a, T b) {
  if constexpr (std::is_integral_v<T>) {
    using Bits = std::make_unsigned_t<T>;
    if (reduction == Reduction::kSum)
      return static_cast<T>(static_cast<Bits>(a) + static_cast<Bits>(b));
  } else {
    if (reduction == Reduction::kSum || std::isnan(a) || std::isnan(b)) return a + b;
  }
  return reduction == Reduction::kMin ? std::min(a, b) : std::max(a, b);
}

// Pairwise, which keeps a long sum's rounding error small.
template <typename T>
T Fold(Reduction reduction, const T* values, int64_t count) {
  constexpr int64_t kRun = 16;
  if (count > kRun) {
    return Combine(reduction, Fold(reduction, values, count / 2),
                   Fold(reduction, values + count / 2, count - count / 2));
  }
  T total = Identity<T>(reduction);
  for (int64_t i = 0; i < count; ++i) total = Combine(reduction, total, values[i]);
  return total;
}

}  // namespace

absl::Status RunPieceOnHost(const Launch& launch) {
  const LoopKernel& kernel = LoopKernel::Of(launch.kernel);
  const Reduction reduction = LoopScalars(launch.scalars).reduction();
  const jit::Box box = LoopScalars(launch.scalars).box();
  const Arguments arguments(kernel.signature(), launch);
  const int64_t length = ChunkLength(box.size());
  const int64_t chunks = (box.size() + length - 1) / length;
  const auto run = [&](int64_t first, int64_t end, void* result) {
    kernel.code().host(&box, first * length, std::min(end * length, box.size()),
                       arguments.pointers(), reduction, result);
  };
  if (reduction == Reduction::kNone) {
    return launch.team->Share(chunks,
                              [&](int64_t first, int64_t end) { run(first, end, nullptr); });
  }
  return WithType(arguments.result().type, [&]<typename T>(T) {
    std::vector<T> values(chunks, Identity<T>(reduction));
    HETD_RETURN_IF_ERROR(launch.team->Share(chunks, [&](int64_t first, int64_t end) {
      for (int64_t chunk = first; chunk < end; ++chunk) run(chunk, chunk + 1, &values[chunk]);
    }));
    *reinterpret_cast<T*>(arguments.result().host) = Fold(reduction, values.data(), chunks);
    return absl::OkStatus();
  });
}

absl::Status FinishOnHost(const Launch& launch) {
  const scheduler::PlacedTile& values = launch.tiles[0];
  WithType(values.type, [&]<typename T>(T) {
    *reinterpret_cast<T*>(launch.tiles[1].host) = Fold(
        LoopScalars(launch.scalars).reduction(), reinterpret_cast<T*>(values.host), values.rows);
  });
  return absl::OkStatus();
}

}  // namespace hetd::user
