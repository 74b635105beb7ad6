// The scalar half of an iteration, as a few instructions on a file of numbers. The executor runs
// them between tasks, or a task does on the accelerator that has all the rows, so that many
// iterations can be queued there at once. Both give the same bits.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <vector>

#include "kernels/sparse/tasks.h"
#include "scheduler/operation/call.h"

namespace hetd::sparse {

// Every method's numbers begin with these.
//   kEnded           No further iteration is to begin
//   kSkips           Nor is the rest of this one to be done
//   kBreakdown       Which of the method's requirements has failed, from 1, or else 0
//   kFirstNorm       The residual's norm at the start
//   kReduction       Its norm now, relative to that
//   kScale           What the residual was multiplied by at the start
//   kLatestSums      The first of kSums inner products
#define HETD_FIELDS(X) \
  X(kEnded)            \
  X(kSkips)            \
  X(kBreakdown)        \
  X(kIterations)       \
  X(kMaxIterations) X(kFirstNorm) X(kReduction) X(kMinReduction) X(kScale) X(kLatestSums)

// steering.cl says what each does.
#define HETD_OPCODES(X) \
  X(kCopy)              \
  X(kNegate)            \
  X(kRoot)              \
  X(kAdd)               \
  X(kSubtract)          \
  X(kMultiply)          \
  X(kDivide)            \
  X(kDivideOrZero) X(kCountIteration) X(kRequirePositive) X(kRequireFinite) X(kRequireNonzero)

#define HETD_NAME(name) name,
enum Field : uint8_t { HETD_FIELDS(HETD_NAME) };
enum class Opcode : uint8_t { HETD_OPCODES(HETD_NAME) };
#undef HETD_NAME
inline constexpr int kFields = kLatestSums + kSums;

// The three are places among the numbers. For a requirement, `result` is the code of its breakdown.
struct Instruction {
  static constexpr int kWords = 4;

  bool is_requirement() const { return opcode >= Opcode::kRequirePositive; }

  Opcode opcode;
  int result = 0;
  int a = 0;
  int b = 0;
};

// A method's numbers, and then its instructions as kWords more each, so that they travel together.
using State = std::vector<double>;
// An accelerator steers only if the state is no longer than this.
inline constexpr int kMaxDeviceState = 512;

// The instructions that come between two tasks on vectors.
struct ScalarStep {
  int first = 0;  // In the state.
  int end = 0;
  bool takes_sums = false;       // Those of the task before it.
  bool opens_iteration = false;  // It is the first in its iteration.
};

using Sums = std::array<double, kSums>;

// Of a column of partial sums, in the same order on the host as on a device.
Sums AddUp(scheduler::ElementType type, const std::byte* partial, int64_t count);

void Advance(const ScalarStep& step, const Sums& sums, double* state);

// The same as a task, whose device must have f64. It also copies the start of the state to
// `numbers`, which has the vectors' type.
scheduler::Call SteeringTask(const ScalarStep& step, const scheduler::Tile& partial_sums,
                             const scheduler::Tile& state, const scheduler::Tile& numbers);

std::string SteeringSource(scheduler::ElementType type);

}  // namespace hetd::sparse
