// Operations on vectors of any length, or on matrices element by element: the tile kernels, and the
// algorithms that apply them in chunks. The order of a sum depends on shape and layout, and on
// whether there is an accelerator.
#include <algorithm>
#include <utility>

#include "kernels/dense/lu.h"
#include "kernels/dense/tile_kernels.h"
#include "kernels/dense/tiling.h"

namespace hetd::dense {
namespace {

using scheduler::Buffer;

// Of x, in the order of `like`'s memory. Chunks are runs of whole columns where columns are short.
Grid Chunks(const Tile& x, const Tile& like, const Machine& machine) {
  const Tile turned = like.transposed ? x.Transposed() : x;
  const int64_t elements = ChunkElements(x.rect.size(), machine);
  const int64_t height = std::min(turned.rows(), elements);
  return {turned, height, elements / height};
}

// Calls part(i, j, its result) for each chunk, and then whole(those results).
template <typename Part, typename Whole>
TaskStream Reduce(Grid chunks, Tile result, Machine machine, Part part, Whole whole) {
  if (chunks.rows() * chunks.cols() == 1) {
    co_yield part(0, 0, result);
    co_return;
  }
  const auto scratch = Buffer::Scratch("partial sums", result.type(), chunks.rows(), chunks.cols());
  const Tile partial = Tile::Of(*scratch);
  // This gives the parts one replica, where each would otherwise be gathered by a copy of its own.
  if (machine.accelerators > 0) co_yield Fill(partial, 0);
  for (int64_t j = 0; j < chunks.cols(); ++j) {
    for (int64_t i = 0; i < chunks.rows(); ++i) co_yield part(i, j, partial.Block(i, j, 1, 1));
  }
  co_yield whole(partial);
}

// The call of an element-wise tile kernel, chunk by chunk.
TaskStream InChunks(Call whole, Machine machine) {
  const Tile y = whole.operands.back().tile;
  const Grid from = Chunks(whole.tile(0), y, machine), to = Chunks(y, y, machine);
  for (int64_t j = 0; j < to.cols(); ++j) {
    for (int64_t i = 0; i < to.rows(); ++i) {
      Call part{whole.kernel, whole.operands, whole.scalars};
      part.operands.front().tile = from(i, j);
      part.operands.back().tile = to(i, j);
      co_yield std::move(part);
    }
  }
}

// `measure` is a kernel that gives the measure of a whole from those of its parts.
TaskStream MeasureInChunks(Call (*measure)(const Tile&, const Tile&), const Grid& chunks,
                           const Tile& size, const Machine& machine) {
  return Reduce(
      chunks, size, machine,
      [=](int64_t i, int64_t j, const Tile& part) { return measure(chunks(i, j), part); },
      [=](const Tile& parts) { return measure(parts, size); });
}

// Measures each column `down`, and then those measures `across`, unless `size` has room for them.
void MeasureBlock(Primitives& on, Measure down, Measure across, const Block& x, const Block& size) {
  const bool turns = down == across && size.cols == 1 && (x.by_rows() || x.rows == 1);
  const Block a = turns ? x.Transposed() : x;
  if (size.cols == a.cols) {
    on.MeasureColumns(down, a, size);
    return;
  }
  const Block sizes = on.NewBlock(size.type, a.cols, 1, 1);
  on.MeasureColumns(down, a, sizes.Transposed());
  on.MeasureColumns(across, sizes, size);
}

}  // namespace

void Run(const FillArgs& args, Primitives& on) { on.Map(kFill, args.value, args.x); }
void Run(const AxpyArgs& args, Primitives& on) { on.Map(kAxpy, args.alpha, 0, args.x, args.y); }
void Run(const ScaleArgs& args, Primitives& on) { on.Map(kScale, args.alpha, args.x); }
void Run(const SwapArgs& args, Primitives& on) { on.Map(kSwap, 0, 0, args.x, args.y); }
void Run(const RotateArgs& args, Primitives& on) {
  on.Map(kRotate, args.c, args.s, args.x, args.y);
}
void Run(const SignArgs& args, Primitives& on) { on.Map(kSign, args.scale, args.x); }
void Run(const AlternateArgs& args, Primitives& on) { on.Map(kAlternate, args.scale, args.x); }

void Run(const CopyArgs& args, Primitives& on) {
  if (args.x.type == args.y.type) {
    on.Copy(args.x, args.y);
  } else {
    on.Convert(args.x, args.y);
  }
}

void Run(const DotArgs& args, Primitives& on) { on.Sum(args.x, args.y, args.result); }
void Run(const SumArgs& args, Primitives& on) { on.Sum(args.x, std::nullopt, args.result); }
void Run(const ArgmaxArgs& args, Primitives& on) { on.Argmax(args.x, args.first, args.index); }

void Run(const Norm1Args& args, Primitives& on) {
  MeasureBlock(on, kSumOfModuli, kLargest, args.a, args.size);
}

void Run(const Norm2Args& args, Primitives& on) {
  MeasureBlock(on, kLength, kLength, args.x, args.size);
}

void Run(const AsumArgs& args, Primitives& on) {
  MeasureBlock(on, kSumOfParts, kSumOfParts, args.x, args.size);
}

void Run(const AmaxArgs& args, Primitives& on) {
  MeasureBlock(on, kLargest, kLargest, args.x, args.size);
}

TaskStream Expand(TiledFillArgs args, Machine machine) {
  return InChunks(Fill(args.x, args.value), machine);
}

TaskStream Expand(TiledCopyArgs args, Machine machine) {
  return InChunks(Copy(args.x, args.y), machine);
}

TaskStream Expand(TiledAxpyArgs args, Machine machine) {
  return InChunks(Axpy(args.alpha, args.x, args.y), machine);
}

TaskStream Expand(TiledScaleArgs args, Machine machine) {
  return InChunks(Scale(args.alpha, args.x), machine);
}

TaskStream Expand(TiledSwapArgs args, Machine machine) {
  return InChunks(Swap(args.x, args.y), machine);
}

TaskStream Expand(TiledRotateArgs args, Machine machine) {
  return InChunks(Rotate(args.x, args.y, args.c, args.s), machine);
}

TaskStream Expand(TiledDotArgs args, Machine machine) {
  const Grid left = Chunks(args.x, args.y, machine), right = Chunks(args.y, args.y, machine);
  return Reduce(
      left, args.result, machine,
      [=](int64_t i, int64_t j, const Tile& sum) { return Dot(left(i, j), right(i, j), sum); },
      [result = args.result](const Tile& sums) { return Sum(sums, result); });
}

TaskStream Expand(TiledNorm2Args args, Machine machine) {
  return MeasureInChunks(Norm2, Chunks(args.x, args.x, machine), args.size, machine);
}

TaskStream Expand(TiledAsumArgs args, Machine machine) {
  return MeasureInChunks(Asum, Chunks(args.x, args.x, machine), args.size, machine);
}

TaskStream Expand(TiledNorm1Args args, Machine machine) {
  const Grid columns(args.a, args.a.rows(), EdgeLike(PlanLu, args.a, args.tile, machine));
  return MeasureInChunks(Norm1, columns, args.size, Machine());
}

TaskStream Expand(TiledArgmaxArgs args, Machine machine) {
  const Tile &x = args.x, &index = args.index;
  const int64_t height = ChunkElements(x.rows(), machine);
  const Grid chunks(x, height, 1);
  absl::StatusOr<double> best = 0.0;
  if (chunks.rows() > 1) {
    const auto sizes = Buffer::Scratch("largest elements", PartOf(x.type()), chunks.rows(), 1);
    for (int64_t i = 0; i < chunks.rows(); ++i) {
      co_yield Amax(chunks(i, 0), Tile::Of(*sizes).Rows(i, 1));
    }
    const auto chunk = Buffer::Scratch("largest chunk", index.type(), 1, 1);
    co_yield Argmax(Tile::Of(*sizes), Tile::Of(*chunk));
    co_yield Fetch(Tile::Of(*chunk), &best);
    if (!best.ok()) {
      co_yield PassFailure(Tile::Of(*chunk), index);
      co_return;
    }
  }
  const auto chosen = static_cast<int64_t>(*best);
  co_yield Argmax(chunks(chosen, 0), index, chosen * height);
}

}  // namespace hetd::dense
