#include "kernels/sparse/steering.h"

#include <algorithm>
#include <cmath>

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

// The names that steering.cl uses, and its functions.
namespace portable {

using std::fabs;
using std::sqrt;
constexpr int kWords = Instruction::kWords;
#define HETD_OPCODE(name) constexpr int name = static_cast<int>(Opcode::name);
HETD_OPCODES(HETD_OPCODE)
#undef HETD_OPCODE

#define FUNCTION
#define LOCAL
#include "kernels/sparse/steering.cl"
#undef FUNCTION
#undef LOCAL

}  // namespace portable

constexpr const char* kSteeringFiles[] = {
#include "steering.cl.inc"
    ,
#include "steering_entry.cl.inc"
};

// Each work-item adds up every so many partial sums, which are all of one kind.
constexpr int kItems = 64 * kSums;

enum SteeringTile : uint8_t { kSumsIn, kState, kNumbersOut };

ScalarStep StepOf(const Launch& launch) {
  const auto scalar = [&](int at) { return static_cast<int>(launch.scalars[at].integer()); };
  return {scalar(0), scalar(1), scalar(2) != 0, scalar(3) != 0};
}

// For when the job has lost its accelerator's lease.
absl::Status SteerOnHost(const Launch& launch) {
  const PlacedTile &partial = launch.tiles[kSumsIn], &numbers = launch.tiles[kNumbersOut];
  auto* const state = reinterpret_cast<double*>(launch.tiles[kState].host);
  Advance(StepOf(launch), AddUp(partial.type, partial.host, partial.rows), state);
  if (partial.type == ElementType::kF32) {
    std::copy_n(state, numbers.rows, reinterpret_cast<float*>(numbers.host));
  } else {
    std::copy_n(state, numbers.rows, reinterpret_cast<double*>(numbers.host));
  }
  return absl::OkStatus();
}

absl::Status SteerOnDevice(const Launch& launch) {
  static const auto& sources =
      *new std::array{SteeringSource(ElementType::kF32), SteeringSource(ElementType::kF64)};
  const PlacedTile &partial = launch.tiles[kSumsIn], &state = launch.tiles[kState],
                   &numbers = launch.tiles[kNumbersOut];
  const bool is_f64 = partial.type == ElementType::kF64;
  HETD_ASSIGN_OR_RETURN(
      scheduler::Program* const program,
      launch.device.Load(is_f64 ? "steering.f64" : "steering.f32", sources[is_f64]));
  const ScalarStep step = StepOf(launch);
  return launch.queue.Launch(
      *program, "steer", {.group_size = {kItems, 1, 1}},
      {step.first, step.end, int32_t{step.opens_iteration}, partial.memory, partial.offset,
       step.takes_sums ? partial.rows : 0, state.memory, state.offset, state.rows, numbers.memory,
       numbers.offset, numbers.rows});
}

}  // namespace

Sums AddUp(ElementType type, const std::byte* partial, int64_t count) {
  std::array<double, kItems> subtotals = {};
  const auto add = [&](const auto* values) {
    for (int64_t i = 0; i < count; ++i) subtotals[i % kItems] += values[i];
  };
  if (type == ElementType::kF32) {
    add(reinterpret_cast<const float*>(partial));
  } else {
    add(reinterpret_cast<const double*>(partial));
  }
  Sums sums = {};
  for (int i = 0; i < std::min<int64_t>(count, kItems); ++i) sums[i % kSums] += subtotals[i];
  return sums;
}

void Advance(const ScalarStep& step, const Sums& sums, double* state) {
  std::ranges::copy(sums, state + kLatestSums);
  portable::Steer(step.first, step.end, step.opens_iteration, state);
}

scheduler::Call SteeringTask(const ScalarStep& step, const scheduler::Tile& partial_sums,
                             const scheduler::Tile& state, const scheduler::Tile& numbers) {
  static const auto& kernel = *new Kernel{
      .name = "sparse_steering",
      .flops = [](const scheduler::Call& call) { return 1.0 * call.tile(kSumsIn).rows(); },
      .variants = {{cpu::kBackendName, SteerOnHost}, {Kernel::kPortable, SteerOnDevice}}};
  using enum scheduler::Access;
  constexpr auto kInteger = scheduler::Scalar::Integer;
  return {&kernel,
          {{partial_sums, kRead}, {state, kReadWrite}, {numbers, kWrite}},
          {kInteger(step.first), kInteger(step.end), kInteger(step.takes_sums),
           kInteger(step.opens_iteration)}};
}

std::string SteeringSource(ElementType type) {
#define HETD_CONSTANT(name) {#name, name},
#define HETD_PORTABLE(name) {#name, portable::name},
  std::string source = backends::RealPrelude(
      type, {HETD_CONSTANT(kItems) HETD_CONSTANT(kSums) HETD_CONSTANT(kMaxDeviceState)
                 HETD_FIELDS(HETD_CONSTANT) HETD_PORTABLE(kWords) HETD_OPCODES(HETD_PORTABLE)});
#undef HETD_CONSTANT
#undef HETD_PORTABLE
  for (const char* file : kSteeringFiles) source += file;
  return source;
}

}  // namespace hetd::sparse
