#include "kernels/sparse/matrix_operator.h"

#include <algorithm>
#include <utility>

#include "kernels/backends/cpu/backend.h"
#include "kernels/sparse/vector_space.h"
#include "scheduler/placement/shares.h"

namespace hetd::sparse {
namespace {

using scheduler::Call;
using scheduler::Kernel;
using scheduler::Scalar;
using scheduler::TaskStream;
using enum scheduler::Access;

// With fewer entries, waiting for a second device costs more than it can save.
constexpr int64_t kMinToSpread = 1 << 18;
constexpr int64_t kPiecesForEachDevice = 16;
// Nobody knows how long an iteration will go on.
constexpr double kUsualProducts = 200;

const Kernel& ProductKernel() {
  static const auto& kernel = *new Kernel{
      .name = "sparse_product",
      .uses_team = true,
      .flops = [](const Call& call) { return 2.0 * call.tile(kValues).rect.size(); },
      .variants = {{cpu::kBackendName, ProductOnHost}, {Kernel::kPortable, ProductOnDevice}}};
  return kernel;
}

const Kernel& ReserveKernel() {
  constexpr auto kNothing = [](const scheduler::Launch&) { return absl::OkStatus(); };
  static const auto& kernel =
      *new Kernel{.name = "sparse_reserve",
                  .variants = {{cpu::kBackendName, kNothing}, {Kernel::kPortable, kNothing}}};
  return kernel;
}

}  // namespace

void MatrixOperator::Extent::Append(const Extent& next) {
  slices.end = next.slices.end;
  steps.end = next.steps.end;
  units.end = next.units.end;
  cols = {std::min(cols.first, next.cols.first), std::max(cols.end, next.cols.end)};
}

MatrixOperator::MatrixOperator(std::shared_ptr<const Matrix> matrix,
                               const scheduler::Machine& machine)
    : matrix_(std::move(matrix)),
      machine_(machine),
      product_{.flops = 2.0 * matrix_->values().rect.size(),
               .bytes = static_cast<double>(matrix_->values().bytes() + matrix_->offsets().bytes()),
               .is_f64 = matrix_->type() == scheduler::ElementType::kF64},
      devices_(UsefulDevices(machine_, ProductKernel(), product_)) {
  // The host is first, if the run has it.
  if (matrix_->values().rect.size() < kMinToSpread && devices_.size() > 1) devices_.resize(1);
  CutIntoPieces();
  Rebalance();
}

void MatrixOperator::CutIntoPieces() {
  const Tile table = matrix_->slices();
  const auto* const slices = reinterpret_cast<const Slice*>(table.buffer->At(table.rect));
  const int64_t steps = matrix_->values().cols();
  const int64_t bytes = (steps + 4 * table.cols()) * kSlice * (SizeOf(matrix_->type()) + 4);
  int64_t count = devices_.size() > 1 ? kPiecesForEachDevice * std::ssize(devices_) : 1;
  for (const int device : devices_) {
    count = std::max(count, bytes / MaxPartBytes(machine_, device) + 1);
  }
  piece_bytes_ = bytes / count + 1;

  for (int64_t i = 0; i < table.cols(); ++i) {
    const Slice& slice = slices[i];
    const Extent extent{{i, i + 1},
                        {slice.first_step, slice.end_step()},
                        {slice.first_unit, slice.end_unit()},
                        {slice.min_column, slice.max_column + int64_t{1}}};
    if (slice.first_step * count >= std::ssize(pieces_) * steps) {
      pieces_.push_back(extent);
    } else {
      pieces_.back().Append(extent);
    }
  }
}

// A block reads as far beyond its own rows as the pieces at its ends do.
double MatrixOperator::HaloBytes() const {
  int64_t most = 0;
  for (const Extent& piece : pieces_)
    most = std::max(most, piece.cols.size() - piece.slices.size() * kSlice);
  return static_cast<double>(most * SizeOf(matrix_->type()));
}

void MatrixOperator::Rebalance() {
  const int64_t count = std::ssize(pieces_);
  if (devices_.empty()) {
    places_.resize(count);
  } else {
    PlaceParts({count, piece_bytes_, ProductKernel(), product_, kUsualProducts, HaloBytes()},
               devices_, machine_, places_);
  }
  blocks_.clear();
  extents_.clear();
  for (int64_t i = 0; i < count;) {
    const int place = places_[i];
    const int64_t end = i + std::max<int64_t>(MaxPartBytes(machine_, place) / piece_bytes_, 1);
    Extent& extent = extents_.emplace_back(pieces_[i]);
    for (++i; i < std::min(end, count) && places_[i] == place; ++i) extent.Append(pieces_[i]);
    const int64_t end_row = std::min(extent.slices.end * kSlice, matrix_->rows());
    AddBlock(blocks_, end_row - extent.slices.first * kSlice, scheduler::Only(place));
  }
}

TaskStream MatrixOperator::Reserve(Tile x) {
  for (size_t i = 0; i < blocks_.size() && blocks_.size() > 1; ++i) {
    const RowBlock& block = blocks_[i];
    const int64_t first = std::min(extents_[i].cols.first, block.first);
    const int64_t end = std::max(extents_[i].cols.end, block.first + block.rows);
    Call call{.kernel = &ReserveKernel(), .order = {.preferred = block.devices}};
    call.operands.push_back({x.Rows(first, end - first), kRead});
    co_yield std::move(call);
  }
}

TaskStream MatrixOperator::Multiply(ProductKind kind, Tile x, Tile y, FusedWork work) {
  const auto task = [&](const RowBlock& block, const Extent& extent) {
    const auto& [slices, steps, units, cols] = extent;
    Call call{.kernel = work.steered ? &SteeredTwin<ProductKernel>() : &ProductKernel(),
              .scalars = {Scalar::Integer(0), Scalar::Integer(kind), Scalar::Integer(steps.first),
                          Scalar::Integer(units.first), Scalar::Integer(cols.first),
                          Scalar::Integer(work.steered ? work.steered->skip_at : 0)},
              .order = {.preferred = block.devices}};
    call.operands.reserve(kProductRoles);
    AddInRole(call, kOut, {block.RowsOf(y), kWrite});
    AddInRole(call, kSlices, {matrix_->slices().Cols(slices.first, slices.size())});
    AddInRole(call, kOffsets, {matrix_->offsets().Cols(units.first, units.size())});
    AddInRole(call, kValues, {matrix_->values().Cols(steps.first, steps.size())});
    AddInRole(call, kIn, {x.Rows(cols.first, cols.size())});
    if (work.against) AddInRole(call, kAgainst, {block.RowsOf(*work.against)});
    if (work.scales) AddInRole(call, kScales, {block.RowsOf(*work.scales)});
    if (work.partial_sums)
      AddInRole(call, kProductSums, {block.SumsOf(*work.partial_sums), kWrite});
    if (work.steered) AddInRole(call, kFlags, {work.steered->numbers});
    return call;
  };
  for (size_t i = 0; i < blocks_.size(); ++i) co_yield task(blocks_[i], extents_[i]);
}

}  // namespace hetd::sparse
