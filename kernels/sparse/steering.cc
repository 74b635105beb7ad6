#include "kernels/sparse/steering.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "base/status_macros.h"
#include "kernels/backends/cpu/backend.h"
#include "kernels/backends/real_prelude.h"
#include "scheduler/operation/kernel.h"

namespace hetd::sparse {
namespace {

using scheduler::ElementType;
using scheduler::Kernel;
using scheduler::Launch;
using scheduler::PlacedTile;
using std::fabs;
using std::sqrt;

#define FUNCTION
#include "kernels/sparse/steering.cl"
#undef FUNCTION

constexpr const char* kSteeringFiles[] = {
#include "steering.cl.inc"
    ,
#include "steering_entry.cl.inc"
};

constexpr int kItems = 64;
constexpr int kChunk = 256 * kSums;

enum SteeringTile : uint8_t { kPartialSums, kState, kNumbersOut };

absl::Status SteerOnHost(const Launch& launch) {
  const PlacedTile& partial = launch.tiles[kPartialSums];
  State state;
  std::memcpy(state.data(), launch.tiles[kState].host, sizeof state);
  Advance(static_cast<Update>(launch.scalars[0].integer()),
          AddUp(partial.type, partial.host, partial.rows), state);
  std::memcpy(launch.tiles[kState].host, state.data(), sizeof state);
  std::byte* const numbers = launch.tiles[kNumbersOut].host;
  if (partial.type == ElementType::kF32) {
    std::copy_n(state.begin(), kNumbers, reinterpret_cast<float*>(numbers));
  } else {
    std::copy_n(state.begin(), kNumbers, reinterpret_cast<double*>(numbers));
  }
  return absl::OkStatus();
}

absl::Status SteerOnDevice(const Launch& launch) {
  static const auto& sources =
      *new std::array{SteeringSource(ElementType::kF32), SteeringSource(ElementType::kF64)};
  const PlacedTile &partial = launch.tiles[kPartialSums], &state = launch.tiles[kState],
                   &numbers = launch.tiles[kNumbersOut];
  const bool is_f64 = partial.type == ElementType::kF64;
  HETD_ASSIGN_OR_RETURN(
      scheduler::Program* const program,
      launch.device.Load(is_f64 ? "steering.f64" : "steering.f32", sources[is_f64]));
  return launch.queue.Launch(
      *program, "steer", {.group_size = {kItems, 1, 1}},
      {static_cast<int32_t>(launch.scalars[0].integer()), partial.memory, partial.offset,
       partial.rows, state.memory, state.offset, numbers.memory, numbers.offset});
}

}  // namespace

Sums AddUp(ElementType type, const std::byte* partial, int64_t count) {
  Sums sums = {};
  const auto add = [&](const auto* values) {
    for (int64_t i = 0; i < count; i += kSums) {
      for (int k = 0; k < kSums; ++k) sums[k] += values[i + k];
    }
  };
  if (type == ElementType::kF32) {
    add(reinterpret_cast<const float*>(partial));
  } else {
    add(reinterpret_cast<const double*>(partial));
  }
  return sums;
}

void Advance(Update next, const Sums& sums, State& state) {
  Steer(next, sums.data(), state.data());
}

scheduler::Call SteeringTask(Update next, const scheduler::Tile& partial_sums,
                             const scheduler::Tile& state, const scheduler::Tile& numbers) {
  static const auto& kernel = *new Kernel{
      .name = "sparse_steering",
      .flops = [](const scheduler::Call& call) { return 1.0 * call.tile(kPartialSums).rows(); },
      .variants = {{cpu::kBackendName, SteerOnHost}, {Kernel::kPortable, SteerOnDevice}}};
  using enum scheduler::Access;
  return {&kernel,
          {{partial_sums, kRead}, {state, kReadWrite}, {numbers, kWrite}},
          {scheduler::Scalar::Integer(next)}};
}

std::string SteeringSource(ElementType type) {
#define HETD_CONSTANT(name, ...) {#name, name},
  std::string source = backends::RealPrelude(
      type,
      {HETD_CONSTANT(kItems) HETD_CONSTANT(kChunk) HETD_CONSTANT(kSums) HETD_CONSTANT(kNumbers)
           HETD_CONSTANT(kFields) HETD_NUMBERS(HETD_CONSTANT) HETD_FIELDS(HETD_CONSTANT)
               HETD_BREAKDOWNS(HETD_CONSTANT) HETD_UPDATES(HETD_CONSTANT)});
#undef HETD_CONSTANT
  for (const char* file : kSteeringFiles) source += file;
  return source;
}

}  // namespace hetd::sparse
