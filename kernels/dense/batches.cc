#include "kernels/dense/batches.h"

#include <algorithm>
#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "kernels/backends/cpu/backend.h"
#include "kernels/dense/flops.h"
#include "kernels/dense/shapes.h"
#include "kernels/dense/variants.h"
#include "scheduler/placement/machine.h"

namespace hetd::dense {
namespace {

using scheduler::Call;
using scheduler::Kernel;
using scheduler::Machine;
using enum scheduler::Access;

// The algorithm, which cuts a batch into calls of `part`.
struct Batch : Kernel {
  Kernel part;
};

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

absl::Status CheckInfo(const Call& call) {
  return CheckShape(call, static_cast<int>(call.operands.size()) - 1, 1, 1);
}

template <auto... kShapes>
absl::Status CheckEach(Call& call) {
  const int64_t count = CountOf(call);
  for (size_t i = 0; i < call.operands.size(); ++i) {
    if (count > 0 && call.tile(i).cols() % count == 0) continue;
    return absl::InvalidArgumentError(absl::StrCat("the ", call.tile(i).cols(), " columns of ",
                                                   call.kernel->tiles[i].name,
                                                   " do not divide among ", count, " problems"));
  }
  Call first = Slice(call, 0, 1);
  const absl::Status status = All<CheckBlasTiles, kShapes...>(first);
  return status.ok()
             ? status
             : absl::InvalidArgumentError(absl::StrCat("in each problem, ", status.message()));
}

template <auto kFlops>
double ForAll(const Call& call) {
  return static_cast<double>(CountOf(call)) * kFlops(Slice(call, 0, 1));
}

scheduler::TaskStream Parts(Call batch, Machine machine) {
  // Enough for a task's cost to vanish on a core, and to fill a GPU.
  const int64_t bytes = machine.accelerators > 0 ? 64 << 20 : 512 << 10;
  const int64_t count = CountOf(batch);
  const int64_t each = std::max<int64_t>(bytes / (batch.tile(0).bytes() / count), 1);
  for (int64_t first = 0; first < count; first += each) {
    Call part = Slice(batch, first, std::min(each, count - first));
    part.kernel = &static_cast<const Batch*>(batch.kernel)->part;
    co_yield std::move(part);
  }
}

Batch Define(const std::string& name, std::vector<Kernel::TileParameter> tiles,
             std::vector<Kernel::ScalarParameter> scalars, absl::Status (*check)(Call&),
             double (*count)(const Call&), Variant variant) {
  scalars.insert(scalars.begin(), {"count", true});
  const Kernel common{.name = name,
                      .tiles = std::move(tiles),
                      .scalars = std::move(scalars),
                      .check = check,
                      .flops = count};
  Batch batch{common, common};
  batch.expand = [](const Call& call, const Machine& machine) {
    return Parts({call.kernel, call.operands, call.scalars}, machine);
  };
  batch.part.name += "_part";
  batch.part.variants = {{hetd::cpu::kBackendName, variant}, {Kernel::kPortable, variant}};
  return batch;
}

}  // namespace

std::vector<const Kernel*> BatchAlgorithms() {
  const Variants& v = TileVariants();
  static const auto* const kBatches = new std::vector<Batch>{
      Define("batch_gemm", {{"a", kRead}, {"b", kRead}, {"c", kReadWrite}}, {{"alpha"}, {"beta"}},
             CheckEach<CheckProduct>, ForAll<flops::PerElementAndColumn<2>>, v.batch_gemm),
      Define("batch_lu", {{"a", kReadWrite}, {"pivots", kWrite}, {"info", kWrite}}, {},
             CheckEach<CheckSquare<0>, CheckDiagonal, CheckInfo>, ForAll<flops::Lu>, v.batch_lu),
      Define("batch_lu_solve", {{"lu", kRead}, {"pivots", kRead}, {"b", kReadWrite}}, {},
             CheckEach<CheckSquare<2>, CheckDiagonal>, ForAll<flops::PerElementAndColumn<2>>,
             v.batch_lu_solve),
      Define("batch_cholesky", {{"a", kReadWrite}, {"info", kWrite}}, {},
             CheckEach<CheckSquare<0>, CheckInfo>, ForAll<flops::Cholesky>, v.batch_cholesky),
      Define("batch_cholesky_solve", {{"l", kRead}, {"b", kReadWrite}}, {},
             CheckEach<CheckSquare<1>>, ForAll<flops::PerElementAndColumn<2>>,
             v.batch_cholesky_solve),
      Define("batch_qr", {{"a", kReadWrite}, {"tau", kWrite}}, {},
             CheckEach<CheckTall, CheckDiagonal>, ForAll<flops::Qr>, v.batch_qr),
      Define("batch_qr_solve", {{"qr", kRead}, {"tau", kRead}, {"b", kReadWrite}}, {},
             CheckEach<CheckTall, CheckDiagonal, CheckHeight<2>>, ForAll<flops::Reflection<2>>,
             v.batch_qr_solve),
  };
  std::vector<const Kernel*> algorithms;
  for (const Batch& batch : *kBatches) algorithms.push_back(&batch);
  return algorithms;
}

}  // namespace hetd::dense
