#include "kernels/dense/batches.h"

#include <algorithm>
#include <utility>

#include "absl/container/inlined_vector.h"
#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "scheduler/placement/machine.h"

namespace hetd::dense {
namespace {

using scheduler::Call;
using scheduler::Kernel;
using scheduler::Machine;

// A batch's algorithm, or the kernel of its tasks.
struct BatchKernel : Kernel {
  const Kernel* problem;  // As declared, with the check and the flops of one problem.
  const Kernel* task = nullptr;
};

const BatchKernel& BatchKernelOf(const Call& call) {
  return *static_cast<const BatchKernel*>(call.kernel);
}

int64_t CountOf(const Call& call) { return call.scalars[0].integer(); }

// The problems [first, first + count) of a batch.
Call Slice(const Call& batch, int64_t first, int64_t count) {
  Call slice{batch.kernel, batch.operands, batch.scalars};
  slice.scalars[0] = scheduler::Scalar::Integer(count);
  for (scheduler::Operand& operand : slice.operands) {
    const int64_t each = operand.tile.cols() / CountOf(batch);
    operand.tile = operand.tile.Cols(first * each, count * each);
  }
  return slice;
}

absl::Status CheckEach(Call& call) {
  const int64_t count = CountOf(call);
  for (size_t i = 0; i < call.operands.size(); ++i) {
    if (count > 0 && call.tile(i).cols() % count == 0) continue;
    return absl::InvalidArgumentError(absl::StrCat("the ", call.tile(i).cols(), " columns of ",
                                                   call.kernel->tiles[i].name,
                                                   " do not divide among ", count, " problems"));
  }
  Call first = Slice(call, 0, 1);
  const absl::Status status = BatchKernelOf(call).problem->check(first);
  if (status.ok()) return absl::OkStatus();
  return absl::InvalidArgumentError(absl::StrCat("in each problem, ", status.message()));
}

double FlopsOfAll(const Call& call) {
  return static_cast<double>(CountOf(call)) * BatchKernelOf(call).problem->flops(Slice(call, 0, 1));
}

scheduler::TaskStream CutIntoTasks(Call batch, Machine machine) {
  // Enough for a task's cost to vanish on a core, and to fill a GPU.
  const int64_t bytes = machine.accelerators > 0 ? 64 << 20 : 512 << 10;
  const int64_t count = CountOf(batch);
  const int64_t each = std::max<int64_t>(bytes / (batch.tile(0).bytes() / count), 1);
  for (int64_t first = 0; first < count; first += each) {
    Call part = Slice(batch, first, std::min(each, count - first));
    part.kernel = BatchKernelOf(batch).task;
    co_yield std::move(part);
  }
}

}  // namespace

const Kernel& OnBatch::Define(Kernel declared) {
  const Kernel& problem = OnPrimitives::Define(std::move(declared));
  auto* const task = new BatchKernel{problem, &problem};
  task->check = CheckEach;
  task->flops = FlopsOfAll;

  auto* const algorithm = new BatchKernel{*task};
  task->name += "_part";
  algorithm->task = task;
  algorithm->variants.clear();
  algorithm->expand = [](const Call& call, const Machine& machine) {
    return CutIntoTasks({call.kernel, call.operands, call.scalars}, machine);
  };
  return *algorithm;
}

const Kernel& OnBatch::TaskKernelOf(const Kernel& algorithm) {
  return *static_cast<const BatchKernel&>(algorithm).task;
}

// A device takes each step in all the matrices at once. A core ends one while it is in its cache.
absl::Status OnBatch::Start(const scheduler::Launch& launch, Body body) {
  constexpr int64_t kMaxAtOnce = 1 << 15;  // Within every driver's limit on groups along y.
  const int64_t matrices = launch.scalars[0].integer();
  if (matrices == 1) return OnPrimitives::Start(launch, body);
  const int64_t step = launch.device.info().is_host ? 1 : kMaxAtOnce;
  absl::InlinedVector<PlacedBlock, 3> blocks(launch.tiles.size());
  for (int64_t first = 0; first < matrices; first += step) {
    const int64_t count = std::min(step, matrices - first);
    for (size_t i = 0; i < blocks.size(); ++i) {
      const int64_t each = launch.tiles[i].cols / matrices;
      blocks[i] = {Block::Of(launch.tiles[i]).Cols(first * each, count * each).Batch(count)};
    }
    HETD_RETURN_IF_ERROR(StartOn(blocks, launch, body));
  }
  return absl::OkStatus();
}

}  // namespace hetd::dense
