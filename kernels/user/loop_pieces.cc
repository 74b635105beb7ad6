// Cuts a loop along its last index into pieces, each with its own slabs of the arrays.
#include <algorithm>
#include <bit>
#include <memory>
#include <numeric>
#include <utility>

#include "base/rounding.h"
#include "kernels/user/loop_kernel.h"
#include "scheduler/placement/machine.h"

namespace hetd::user {
namespace {

using scheduler::Access;
using scheduler::Buffer;
using scheduler::Call;
using scheduler::Machine;
using scheduler::Operand;
using scheduler::Scalar;
using scheduler::Tile;

// With a few for each device, a faster one takes more.
constexpr int64_t kPiecesEach = 4;
constexpr int64_t kMinIterations = 4096;
// Lets arrays that are larger than a device pass through it.
constexpr int64_t kMaxPieceBytes = int64_t{1} << 30;

// Calls visit(its scalars, its operand or null) for each of the kernel's parameters.
template <typename Visit>
void ForEachParameter(const Call& loop, Visit visit) {
  const auto& parameters = LoopKernel::Of(loop.kernel).signature().parameters;
  const Operand* next = loop.operands.data();
  for (size_t i = 0; i < parameters.size(); ++i) {
    visit(LoopScalars(loop.scalars).parameter(i), parameters[i].access ? next++ : nullptr);
  }
}

// How many values of the last index a piece takes. It depends on sizes and on the number of
// devices, and never on cores or timing, so that a reduction repeats.
int64_t PieceLength(const Call& loop, int64_t extent, const Machine& machine) {
  bool has_whole_array = false, writes_whole_array = false;
  int64_t tiled_bytes = 0, granule = 1;
  ForEachParameter(loop, [&](const LoopScalars::Parameter& parameter, const Operand* array) {
    if (array == nullptr) return;
    const int64_t elements = parameter.window.part;
    const scheduler::Rect& rect = array->tile.rect;
    if (elements == 0) {
      has_whole_array = true;
      writes_whole_array |= Writes(array->access);
      return;
    }
    tiled_bytes += rect.size() * SizeOf(array->tile.type());
    // A slab is whole columns, or whole elements of one, and two pieces cannot write the same.
    if (Writes(array->access)) {
      const int64_t unit = (rect.cols > 1 ? rect.rows : 1) * PartsIn(array->tile.type());
      const int64_t period = unit / std::gcd(unit, elements);
      const int64_t factor = period / std::gcd(period, granule);
      granule = factor > extent / granule ? extent : granule * factor;
    }
  });
  if (machine.accelerators == 0 || writes_whole_array || (has_whole_array && tiled_bytes == 0)) {
    return extent;
  }
  const int64_t devices = machine.accelerators + (machine.cores > 0 ? 1 : 0);
  const int64_t iterations = LoopScalars(loop.scalars).box().size();
  const int64_t pieces =
      std::max({devices > 1 ? std::min(kPiecesEach * devices, iterations / kMinIterations) : 1,
                CeilDiv(tiled_bytes, kMaxPieceBytes), int64_t{1}});
  return RoundUp(CeilDiv(extent, pieces), granule);
}

// The least tile of a flat array that holds its parts [first, end).
Tile Slab(const Tile& array, int64_t first, int64_t end) {
  first = std::max<int64_t>(first, 0) / PartsIn(array.type());
  end = std::min(CeilDiv(end, PartsIn(array.type())), array.rect.size());
  if (array.cols() == 1) return array.Rows(first, end - first);
  return array.Cols(first / array.rows(), CeilDiv(end, array.rows()) - first / array.rows());
}

Call PieceOf(const Call& loop, const jit::Box& box) {
  const LoopKernel& kernel = LoopKernel::Of(loop.kernel);
  const int axis = kernel.signature().dimensions - 1;
  const bool is_whole = box.size() == LoopScalars(loop.scalars).box().size();
  Call piece{.kernel = kernel.piece()};
  LoopScalars::Begin(LoopScalars(loop.scalars).reduction(), box, piece);
  ForEachParameter(loop, [&](const LoopScalars::Parameter& parameter, const Operand* array) {
    if (array == nullptr) {
      LoopScalars::Append(parameter, piece);
      return;
    }
    const jit::Window& window = parameter.window;
    const Tile& whole = array->tile;
    const Tile slab = window.is_whole() || is_whole
                          ? whole
                          : Slab(whole, box.first[axis] * window.part - window.margin,
                                 box.end[axis] * window.part + window.margin);
    piece.operands.push_back({slab, array->access});
    const int64_t before =
        slab.rect.row - whole.rect.row + (slab.rect.col - whole.rect.col) * whole.rect.rows;
    LoopScalars::Append({Scalar::Integer(before * PartsIn(whole.type())), window}, piece);
  });
  return piece;
}

scheduler::TaskStream Pieces(Call loop, Machine machine) {
  const LoopKernel& kernel = LoopKernel::Of(loop.kernel);
  const std::optional<scheduler::ElementType> type = kernel.signature().result;
  const int axis = kernel.signature().dimensions - 1;
  const jit::Box whole = LoopScalars(loop.scalars).box();
  const bool is_empty = whole.size() == 0;
  if (is_empty && !type) co_return;
  const int64_t length = is_empty ? 0 : PieceLength(loop, whole.end[axis], machine);
  const int64_t count = is_empty ? 1 : CeilDiv(whole.end[axis], length);

  std::shared_ptr<Buffer> values, groups;
  const bool is_integer = type && !IsReal(*type);
  const int64_t words = is_integer ? 2 : 1;
  if (type) {
    const scheduler::ElementType word = is_integer ? scheduler::ElementType::kI64 : *type;
    if (count > 1) values = Buffer::Scratch("pieces' values", word, words * count, 1);
    // A driver on the CPU's own cores is not counted as an accelerator, but may get a piece.
    if (std::popcount(machine.usable) > (machine.cores > 0 ? 1 : 0)) {
      groups = Buffer::Scratch("groups' values", word, words * kMaxGroups, count);
    }
  }
  for (int64_t i = 0; i < count; ++i) {
    jit::Box box = whole;
    box.first[axis] = i * length;
    box.end[axis] = std::min((i + 1) * length, whole.end[axis]);
    Call piece = PieceOf(loop, box);
    if (values) {
      piece.operands.push_back({Tile::Of(*values).Rows(words * i, words), Access::kWrite});
    } else if (type) {
      piece.operands.push_back(loop.operands.back());
    }
    if (groups) piece.operands.push_back({Tile::Of(*groups).Cols(i, 1), Access::kWrite});
    co_yield std::move(piece);
  }
  if (values) {
    Call finish{.kernel = kernel.finish()};
    finish.operands = {{Tile::Of(*values), Access::kRead}, loop.operands.back()};
    finish.scalars.push_back(loop.scalars.front());
    co_yield std::move(finish);
  }
}

}  // namespace

scheduler::TaskStream ExpandLoop(const Call& call, const Machine& machine) {
  return Pieces({call.kernel, call.operands, call.scalars}, machine);
}

}  // namespace hetd::user
