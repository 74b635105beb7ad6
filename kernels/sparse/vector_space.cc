#include "kernels/sparse/vector_space.h"

#include <algorithm>
#include <bit>

#include "kernels/backends/cpu/backend.h"
#include "scheduler/placement/cost_model.h"

namespace hetd::sparse {
namespace {

using scheduler::Call;
using scheduler::Kernel;
using scheduler::Scalar;
using scheduler::TaskStream;
using enum scheduler::Access;

// They are bound by memory, so one rough count serves for all.
double FlopsOnVectors(const Call& call) { return 6.0 * call.tile(0).rows(); }

const Kernel& PassKernel() {
  static const auto& kernel =
      *new Kernel{.name = "sparse_update",
                  .uses_team = true,
                  .flops = FlopsOnVectors,
                  .variants = {{cpu::kBackendName, PassOnHost}, {Kernel::kPortable, PassOnDevice}}};
  return kernel;
}

const Kernel& PointwiseKernel() {
  static const auto& kernel = *new Kernel{
      .name = "sparse_pointwise",
      .uses_team = true,
      .flops = FlopsOnVectors,
      .variants = {{cpu::kBackendName, PointwiseOnHost}, {Kernel::kPortable, PointwiseOnDevice}}};
  return kernel;
}

}  // namespace

TaskStream VectorSpace::Run(Pass pass, absl::Span<const scheduler::Operand> vectors,
                            std::optional<Tile> diagonal, std::optional<Tile> numbers) {
  const auto task = [&](const RowBlock& block) {
    Call call{.kernel = numbers ? &SteeredTwin<PassKernel>() : &PassKernel(),
              .scalars = {Scalar::Integer(0)},
              .order = {.preferred = block.devices}};
    pass.AppendTo(call);
    for (int role = 0; const auto& [vector, access] : vectors) {
      // A task that may do nothing cannot promise to set every element.
      AddInRole(call, role++,
                {block.RowsOf(vector), numbers && access == kWrite ? kReadWrite : access});
    }
    if (diagonal) AddInRole(call, Pass::kDiagonal, {block.RowsOf(*diagonal)});
    if (pass.dot_count > 0)
      AddInRole(call, Pass::kPartialSums, {block.SumsOf(partial_sums()), kWrite});
    if (numbers) AddInRole(call, Pass::kNumbers, {*numbers});
    return call;
  };
  for (const RowBlock& block : a_.blocks()) co_yield task(block);
}

TaskStream VectorSpace::Run(Pointwise which, PointwiseVectors vectors, double a, double b) {
  const auto task = [&](const RowBlock& block) {
    Call call{
        .kernel = &PointwiseKernel(),
        .scalars = {Scalar::Integer(0), Scalar::Integer(which), Scalar::Real(a), Scalar::Real(b)},
        .order = {.preferred = block.devices}};
    const auto [reads, writes] = kPointwiseUses[which];
    for (int k = 0; k < kPointwiseVectors; ++k) {
      if (!vectors[k]) continue;
      const auto access = (writes >> k & 1) == 0  ? kRead
                          : (reads >> k & 1) == 0 ? kWrite
                                                  : kReadWrite;
      AddInRole(call, k, {block.RowsOf(*vectors[k]), access});
    }
    AddInRole(call, kPointwiseSums, {block.SumsOf(partial_sums()), kWrite});
    return call;
  };
  for (const RowBlock& block : a_.blocks()) co_yield task(block);
}

scheduler::Tile VectorSpace::partial_sums() {
  const int64_t count = a_.blocks().back().end_sum();
  if (partial_sums_ == nullptr || partial_sums_->bounds().rows != count)
    partial_sums_ = scheduler::Buffer::Scratch("sums", type_, count, 1);
  return Tile::Of(*partial_sums_);
}

Call VectorSpace::Total() {
  const Tile all = partial_sums();
  sums_ = {};
  return steps_.Read(all, [this, count = all.rows()](const std::byte* bytes) {
    sums_ = AddUp(type_, bytes, count);
  });
}

// Only a policy that predicts lets an accelerator run ahead.
std::optional<int> VectorSpace::SteeringDevice() const {
  const scheduler::Machine& machine = steps_.machine();
  scheduler::DeviceSet devices = 0;
  for (const RowBlock& block : a_.blocks()) devices |= block.devices & machine.usable;
  if (!machine.predicts || !std::has_single_bit(devices)) return std::nullopt;
  const int device = std::countr_zero(devices);
  const scheduler::DeviceInfo& info = machine.model->info(device);
  return !info.is_host && info.has_f64 ? std::optional(device) : std::nullopt;
}

}  // namespace hetd::sparse
