#include "kernels/dense/level1.h"

#include <algorithm>
#include <utility>

#include "kernels/dense/tiling.h"

namespace hetd::dense {
namespace {

using scheduler::Buffer;
using scheduler::Machine;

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

}  // namespace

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

TaskStream TiledDot(Tile x, Tile y, Tile result, Machine machine) {
  const Grid left = Chunks(x, y, machine), right = Chunks(y, y, machine);
  return Reduce(
      left, result, machine,
      [=](int64_t i, int64_t j, const Tile& sum) { return Dot(left(i, j), right(i, j), sum); },
      [=](const Tile& sums) { return Sum(sums, result); });
}

TaskStream TiledSize(Measure measure, Tile x, Tile size, Machine machine) {
  const Grid chunks = Chunks(x, x, machine);
  return Reduce(
      chunks, size, machine,
      [=](int64_t i, int64_t j, const Tile& part) { return Size(measure, chunks(i, j), part); },
      [=](const Tile& parts) { return Size(measure, parts, size); });
}

TaskStream TiledArgmax(Tile x, Tile index, Machine machine) {
  const int64_t height = ChunkElements(x.rows(), machine);
  const Grid chunks(x, height, 1);
  absl::StatusOr<double> best = 0.0;
  if (chunks.rows() > 1) {
    const auto sizes = Buffer::Scratch("largest elements", PartOf(x.type()), chunks.rows(), 1);
    for (int64_t i = 0; i < chunks.rows(); ++i) {
      co_yield Size(kLargest, chunks(i, 0), Tile::Of(*sizes).Rows(i, 1));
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

TaskStream TiledNorm1(Tile a, Tile size, int64_t edge) {
  const Grid columns(a, a.rows(), edge);
  return Reduce(
      columns, size, {},
      [=](int64_t, int64_t j, const Tile& part) { return Size(kSumOfModuli, columns(0, j), part); },
      [=](const Tile& row) { return Size(kSumOfModuli, row, size); });
}

}  // namespace hetd::dense
