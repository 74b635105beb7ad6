#include "kernels/sparse/blocks.h"

#include <algorithm>
#include <utility>

#include "kernels/backends/cpu/backend.h"
#include "scheduler/placement/cost_model.h"
#include "scheduler/placement/shares.h"

namespace hetd::sparse {
namespace {

using scheduler::Call;
using scheduler::Kernel;
using scheduler::Scalar;
using scheduler::TaskStream;
using Address = absl::StatusOr<std::byte*>;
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

const Kernel& UpdateKernel() {
  static const auto& kernel = *new Kernel{
      .name = "sparse_update",
      .uses_team = true,
      .flops = [](const Call& call) { return 6.0 * call.tile(1).rows(); },
      .variants = {{cpu::kBackendName, UpdateOnHost}, {Kernel::kPortable, UpdateOnDevice}}};
  return kernel;
}

// Those that follow the end of an iteration do nothing, which must not teach the cost model that
// the others are fast.
template <const Kernel& (*kUnsteered)()>
const Kernel& Steered() {
  static const Kernel& kernel = *[] {
    auto* const steered = new Kernel(kUnsteered());
    steered->name += "_ahead";
    return steered;
  }();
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

Blocks::Blocks(const SlicedMatrix& matrix, scheduler::Machine machine)
    : matrix_(matrix),
      machine_(machine),
      product_{.flops = 2.0 * matrix.values.rect.size(),
               .bytes = static_cast<double>(matrix.values.bytes() + matrix.offsets.bytes()),
               .is_f64 = matrix.values.type() == scheduler::ElementType::kF64},
      devices_(UsefulDevices(machine_, ProductKernel(), product_)) {
  // The host is first, if the run has it.
  if (matrix.values.rect.size() < kMinToSpread && devices_.size() > 1) devices_.resize(1);
}

void Blocks::Cut(absl::Span<const Slice> slices) {
  const int64_t steps = matrix_.values.cols();
  const int64_t bytes =
      (steps + 4 * std::ssize(slices)) * kSlice * (SizeOf(matrix_.values.type()) + 4);
  int64_t count = devices_.size() > 1 ? kPiecesForEachDevice * std::ssize(devices_) : 1;
  for (const int device : devices_) {
    count = std::max(count, bytes / MostBytesInAPart(machine_, device) + 1);
  }
  piece_bytes_ = bytes / count + 1;

  Slice previous = {};
  for (int64_t i = 0; i < std::ssize(slices); ++i) {
    const Slice& slice = slices[i];
    is_sound_ = slice.least >= 0 && slice.most >= slice.least && slice.most < matrix_.cols &&
                slice.steps > 0 && slice.first_step == previous.end_step() &&
                slice.first_unit == previous.end_unit() && slice.end_step() <= steps &&
                slice.end_unit() <= matrix_.offsets.cols();
    if (!is_sound_) return;
    if (slice.first_step * count >= std::ssize(pieces_) * steps) {
      pieces_.push_back({{i}, {slice.first_step}, {slice.first_unit}, {slice.least}});
    }
    Block& piece = pieces_.back();
    piece.slices.end = i + 1;
    piece.steps.end = slice.end_step();
    piece.units.end = slice.end_unit();
    piece.cols = {std::min<int64_t>(piece.cols.first, slice.least),
                  std::max<int64_t>(piece.cols.end, slice.most + 1)};
    previous = slice;
  }
}

TaskStream Blocks::Survey() {
  Call call = Read(matrix_.slices, [this](const std::byte* address) {
    Cut(absl::MakeConstSpan(reinterpret_cast<const Slice*>(address), matrix_.slices.cols()));
  });
  co_yield std::move(call);
  if (!failed_ && is_sound_) Place();
}

// A block reads as far beyond its own rows as the pieces at its ends do.
double Blocks::HaloBytes() const {
  int64_t most = 0;
  for (const Block& piece : pieces_)
    most = std::max(most, piece.cols.size() - piece.slices.size() * kSlice);
  return static_cast<double>(most * SizeOf(matrix_.values.type()));
}

void Blocks::Place() {
  const int64_t count = std::ssize(pieces_);
  if (devices_.empty()) {
    places_.resize(count);
  } else {
    PlaceParts({count, piece_bytes_, ProductKernel(), product_, kUsualProducts, HaloBytes()},
               devices_, machine_, places_);
  }
  blocks_.clear();
  for (int64_t i = 0, bytes = 0; i < count; ++i) {
    const Block& piece = pieces_[i];
    bytes += piece_bytes_;
    if (i == 0 || places_[i] != places_[i - 1] || bytes > MostBytesInAPart(machine_, places_[i])) {
      blocks_.emplace_back(piece).devices = scheduler::Only(places_[i]);
      bytes = piece_bytes_;
    }
    Block& block = blocks_.back();
    block.slices.end = piece.slices.end;
    block.steps.end = piece.steps.end;
    block.units.end = piece.units.end;
    block.cols = {std::min(block.cols.first, piece.cols.first),
                  std::max(block.cols.end, piece.cols.end)};
  }
  int64_t sums = 0;
  for (Block& block : blocks_) {
    block.first_sum = sums;
    sums += kSums * PartsOf(std::min(block.slices.end * kSlice, matrix_.rows) -
                            block.slices.first * kSlice);
  }
  partial_sums_ = scheduler::Buffer::Scratch("sums", matrix_.values.type(), sums, 1);
}

scheduler::Tile Blocks::RowsOf(const Tile& vector, const Block& block) const {
  const int64_t first = block.slices.first * kSlice;
  return vector.Rows(first, std::min(block.slices.end * kSlice, matrix_.rows) - first);
}

scheduler::Operand Blocks::SumsOf(const Block& block) const {
  const Tile all = Tile::Of(*partial_sums_);
  const int64_t end = &block == &blocks_.back() ? all.rows() : (&block + 1)->first_sum;
  return {all.Rows(block.first_sum, end - block.first_sum), kWrite};
}

TaskStream Blocks::Reserve(Tile in) {
  if (blocks_.size() == 1) co_return;
  for (const Block& block : blocks_) {
    const int64_t first = std::min(block.cols.first, block.slices.first * kSlice);
    const int64_t end = std::max(block.cols.end, std::min(block.slices.end * kSlice, matrix_.rows));
    Call call{.kernel = &ReserveKernel(), .order = {.preferred = block.devices}};
    call.operands.push_back({in.Rows(first, end - first), kRead});
    co_yield std::move(call);
  }
}

TaskStream Blocks::Multiply(Factors factors, std::optional<Tile> numbers) {
  const auto task = [&](const Block& block) {
    const auto part = [](const Tile& tile, Range range) {
      return scheduler::Operand{tile.Cols(range.first, range.size()), kRead};
    };
    Call call{numbers ? &Steered<ProductKernel>() : &ProductKernel(),
              {{RowsOf(factors.out, block), kWrite},
               part(matrix_.slices, block.slices),
               part(matrix_.offsets, block.units),
               part(matrix_.values, block.steps),
               {factors.in.Rows(block.cols.first, block.cols.size()), kRead},
               SumsOf(block)},
              {Scalar::Integer(block.steps.first), Scalar::Integer(block.units.first),
               Scalar::Integer(block.cols.first), Scalar::Integer(factors.kind)},
              {.preferred = block.devices}};
    if (factors.against) call.operands.push_back({RowsOf(*factors.against, block), kRead});
    if (factors.scales) call.operands.push_back({RowsOf(*factors.scales, block), kRead});
    if (numbers) call.operands.push_back({*numbers, kRead});
    return call;
  };
  for (const Block& block : blocks_) co_yield task(block);
}

TaskStream Blocks::Apply(Update which, const Vectors* vectors, double a, double b,
                         std::optional<Tile> numbers) {
  const auto task = [&](const Block& block) {
    Call call{.kernel = numbers ? &Steered<UpdateKernel>() : &UpdateKernel(),
              .operands = {SumsOf(block)},
              .order = {.preferred = block.devices}};
    int present = 0;
    for (int k = 0; k < kVectors; ++k) {
      const int access = (kUses[which].reads >> k & 1) | (kUses[which].writes >> k & 1) << 1;
      if (access == 0 || !(*vectors)[k]) continue;
      present |= 1 << k;
      call.operands.push_back(
          {RowsOf(*(*vectors)[k], block), static_cast<scheduler::Access>(access)});
    }
    if (numbers) call.operands.push_back({*numbers, kRead});
    call.scalars = {Scalar::Integer(which), Scalar::Integer(present), Scalar::Real(a),
                    Scalar::Real(b)};
    return call;
  };
  for (const Block& block : blocks_) co_yield task(block);
}

Call Blocks::Total() {
  const Tile all = Tile::Of(*partial_sums_);
  return Inspect(all, [this, all](const Address& address) {
    if (!address.ok()) failed_ = all;
    sums_ = failed_ ? Sums() : AddUp(all.type(), *address, all.rows());
  });
}

Call Blocks::Read(const Tile& tile, std::function<void(const std::byte*)> read) {
  return Inspect(tile, [this, tile, read = std::move(read)](const Address& address) {
    if (address.ok()) {
      read(*address);
    } else {
      failed_ = tile;
    }
  });
}

// Only a policy that predicts lets an accelerator run ahead.
bool Blocks::CanSteer() const {
  if (devices_.empty() || !machine_.predicts || places_.front() != places_.back()) return false;
  const scheduler::DeviceInfo& device = machine_.model->info(places_.front());
  return !device.is_host && device.has_f64;
}

Call Blocks::Steer(Update next, const Tile& state, const Tile& numbers) const {
  Call call = SteeringTask(next, Tile::Of(*partial_sums_), state, numbers);
  call.order.preferred = blocks_.front().devices;
  return call;
}

}  // namespace hetd::sparse
