#include "kernels/dense/spectra/merged_vectors.h"

#include <algorithm>
#include <array>
#include <numeric>
#include <ranges>

#include "base/status_macros.h"
#include "kernels/dense/blas.h"
#include "kernels/dense/cpu/arena.h"
#include "kernels/dense/cpu/product.h"
#include "kernels/dense/cpu/share.h"
#include "kernels/dense/cpu/strided.h"
#include "kernels/dense/cpu/vectors.h"
#include "kernels/dense/host_block.h"
#include "kernels/dense/sweep.h"

namespace hetd::dense {
namespace {

using cpu::Strided;
using scheduler::Access;
using scheduler::Group;
using scheduler::Operand;
using scheduler::Team;

// Merges up to this size are done whole, many in one step. Larger ones have tasks for their
// products.
constexpr int64_t kSmallMerge = 384;

// A merge's kept columns, sorted by the halves in which they are not zero: the upper alone, both,
// and the lower alone. Each half of the result is then a product with only some of them.
class MergeProduct {
 public:
  // A block of the result is rows x [first, end) of the gathered columns, times those rows of the
  // secular equation's vectors.
  struct Half {
    int64_t row, rows, first, end;
  };

  MergeProduct(const Merge& merge, Side side)
      : merge_(merge), side_(side), size_(merge.SizeOf(side)), places_(merge.kept.size()) {
    enum Reach : uint8_t { kUpper, kBoth, kLower };
    std::vector<Reach> reach(size_, kLower);
    std::fill_n(reach.begin(), merge.top, kUpper);
    for (const Merge::Rotation& turn : merge.rotations) {
      if (turn.from < size_ && reach[turn.from] != reach[turn.into]) reach[turn.into] = kBoth;
    }
    std::array<int64_t, 4> starts{};
    for (const int32_t j : merge.kept) ++starts[reach[j] + 1];
    std::partial_sum(starts.begin(), starts.end(), starts.begin());
    halves_ = {Half{0, merge.top, 0, starts[kLower]},
               Half{merge.top, size_ - merge.top, starts[kBoth], starts.back()}};
    for (int64_t i = 0; i < kept(); ++i) places_[i] = starts[reach[merge.kept[i]]]++;
  }

  int64_t size() const { return size_; }
  int64_t kept() const { return std::ssize(places_); }
  const std::array<Half, 2>& halves() const { return halves_; }

  // Does all but the products to q, which is the merge's block, and sets their operands.
  absl::Status Prepare(const Block& q, const Block& gathered, const Block& u, Team* team) const {
    return q.type == ElementType::kF32 ? PrepareAs<float>(q, gathered, u, team)
                                       : PrepareAs<double>(q, gathered, u, team);
  }

 private:
  template <typename Real>
  void Rearrange(const Strided<Real>& q, const Strided<Real>& gathered) const {
    for (const auto& [from, into, c, s] : merge_.rotations) {
      for (int64_t i = 0; i < q.rows && from < size_; ++i) {
        const double x = q(i, from), y = q(i, into);
        q(i, from) = c * x - s * y;
        q(i, into) = s * x + c * y;
      }
    }
    for (int64_t i = 0; i < kept(); ++i) {
      std::copy_n(&q(0, merge_.kept[i]), q.rows, &gathered(0, places_[i]));
    }
    for (const auto& [from, to] : merge_.moves) std::copy_n(&q(0, from), q.rows, &q(0, to));
  }

  template <typename Real>
  absl::Status PrepareAs(const Block& q, const Block& gathered, const Block& u, Team* team) const {
    constexpr int64_t kRows = 512, kColumns = 16;
    const int64_t work = cpu::kMoveWork * size_ * size_;
    HETD_RETURN_IF_ERROR(cpu::Share(team, CeilDiv(size_, kRows), work, [&](int64_t chunk) {
      const int64_t row = chunk * kRows, rows = std::min(kRows, size_ - row);
      Rearrange(Strided<Real>::Of(q).Rows(row, rows), Strided<Real>::Of(gathered).Rows(row, rows));
    }));
    return cpu::Share(team, CeilDiv(kept(), kColumns), work, [&](int64_t chunk) {
      cpu::Arena arena;
      auto* const vector = arena.Take<double>(kept() + cpu::kPoleMultiple);
      for (int64_t j = chunk * kColumns; j < std::min((chunk + 1) * kColumns, kept()); ++j) {
        merge_.secular.FillVector(side_, j, 0, kept(), vector);
        Real* const column = &Strided<Real>::Of(u)(0, j);
        for (int64_t i = 0; i < kept(); ++i) column[places_[i]] = vector[i];
      }
    });
  }

  const Merge& merge_;
  const Side side_;
  const int64_t size_;
  std::vector<int64_t> places_;
  std::array<Half, 2> halves_{};
};

absl::Status MergeAtOnce(const Merge& merge, Side side, const Block& all, Team* team) {
  const MergeProduct product(merge, side);
  const int64_t size = product.size(), kept = product.kept();
  cpu::Arena arena;
  const Block q = all.Part(merge.first, merge.first, size, size);
  const Block gathered = arena.TakeBlock(q.type, size, kept);
  const Block u = arena.TakeBlock(q.type, kept, kept);
  HETD_RETURN_IF_ERROR(product.Prepare(q, gathered, u, team));
  for (const auto& [row, rows, first, end] : product.halves()) {
    HETD_RETURN_IF_ERROR(cpu::Multiply({1, gathered.Part(row, first, rows, end - first),
                                        u.Rows(first, end - first), 0, q.Part(row, 0, rows, kept)},
                                       team));
  }
  return absl::OkStatus();
}

TaskStream MergeInTasks(const Merge* merge, Side side, Tile all, Tile gathered, Tile u,
                        Workspace* room) {
  const MergeProduct product(*merge, side);
  const int64_t size = product.size(), kept = product.kept();
  if (kept == 0) co_return;
  const Tile q = all.Block(merge->first, merge->first, size, size);
  gathered = gathered.Block(0, 0, size, kept);
  u = u.Block(0, 0, kept, kept);
  const Workspace::Work prepare = [&](Team& team) {
    return product.Prepare(OnHostAt(q), OnHostAt(gathered), OnHostAt(u), &team);
  };
  const std::vector<Operand> operands = {
      {q, Access::kReadWrite}, {gathered, Access::kWrite}, {u, Access::kWrite}};
  co_yield Group(room->Run(operands, prepare));
  if (!room->ok()) co_return;
  for (const auto& [row, rows, first, end] : product.halves()) {
    const Tile result = q.Block(row, 0, rows, kept);
    if (first == end) {
      co_yield Fill(result, 0);
      continue;
    }
    const TiledProduct half{1, gathered.Block(row, first, rows, end - first),
                            u.Rows(first, end - first), 0, result};
    co_yield Group(TiledGemm(half, cpu::kBandColumns, room->machine()));
  }
}

// Up the tree, from the identity: at most 4/3 n³ operations.
TaskStream FormAll(const MergeTree* tree, Side side, Tile all, Workspace* room) {
  const Workspace::Work merge_small = [&](Team& team) {
    const Block q = OnHostAt(all);
    cpu::WithType(q.type, [&]<typename T>(T) {
      for (int64_t i = 0; i < q.rows; ++i) Strided<T>::Of(q)(i, i) = 1;
    });
    return tree->ForEach(team, kSmallMerge, /*downwards=*/false, [&](int64_t i, Team* own) {
      return MergeAtOnce(tree->merges()[i], side, q, own);
    });
  };
  const std::vector<Operand> operands = {{all, Access::kReadWrite}};
  co_yield Group(room->Run(operands, merge_small));
  if (tree->size() <= kSmallMerge) co_return;

  const Tile gathered = room->NewUncleared("gathered vectors", all.type(), all.rows(), all.cols());
  const Tile u = room->NewUncleared("secular vectors", all.type(), all.rows(), all.cols());
  for (const Merge& merge : tree->merges()) {
    if (room->ok() && merge.size > kSmallMerge)
      co_yield Group(MergeInTasks(&merge, side, all, gathered, u, room));
  }
  room->Release(gathered);
  room->Release(u);
}

// x = m x, where m is what the merge multiplies its halves' vectors by. x is stored by rows.
absl::Status ApplyMerge(const Merge& merge, Side side, const Block& all, Team* team) {
  constexpr int64_t kRows = 2 * cpu::kSliverMultiple, kDepth = 512;
  const Block block = all.Rows(merge.first, merge.SizeOf(side));
  const int64_t kept = merge.secular.size(), count = block.cols;
  cpu::Arena arena;
  const Block mixed = arena.TakeBlock(block.type, count, kept).Transposed();
  HETD_RETURN_IF_ERROR(
      cpu::Share(team, CeilDiv(kept, kRows), 2 * kept * kept * count, [&](int64_t chunk) {
        const int64_t row = chunk * kRows, rows = std::min(kRows, kept - row);
        cpu::Arena own;
        const Block u = own.TakeBlock(block.type, kRows, kDepth);
        for (int64_t done = 0; done < kept; done += kDepth) {
          const int64_t depth = std::min(kDepth, kept - done);
          for (int64_t j = 0; j < depth; ++j) {
            merge.secular.FillVector(side, done + j, row, row + rows,
                                     &Strided<double>::Of(u)(0, j));
          }
          cpu::Multiply({1, u.Part(0, 0, rows, depth), block.Rows(done, depth), done == 0 ? 0 : 1.0,
                         mixed.Rows(row, rows)},
                        nullptr)
              .IgnoreError();  // Only a team can fail a product.
        }
      }));

  const auto x = Strided<double>::Of(block);
  for (const auto& [from, to] : merge.moves) std::copy_n(&x(to), count, &x(from));
  for (int64_t i = 0; i < kept; ++i) {
    std::copy_n(&Strided<double>::Of(mixed)(i), count, &x(merge.kept[i]));
  }
  for (int64_t turn = std::ssize(merge.rotations) - 1; turn >= 0; --turn) {
    const auto [from, into, c, s] = merge.rotations[turn];
    for (int64_t j = 0; j < count && from < x.rows; ++j) {
      const double turned = c * x(from, j) + s * x(into, j);
      x(into, j) = c * x(into, j) - s * x(from, j);
      x(from, j) = turned;
    }
  }
  return absl::OkStatus();
}

// Down the tree, from columns of the identity: at most 4 n² operations for each.
TaskStream FormFew(const MergeTree* tree, Side side, MergedVectors* vectors, Workspace* room) {
  const Tile few = vectors->all;
  const Tile rows = room->New("few vectors", ElementType::kF64, few.cols(), few.rows());
  const Workspace::Work form = [&](Team& team) {
    const Block x = OnHostAt(rows).Transposed();
    for (int64_t j = 0; j < x.cols; ++j) Strided<double>::Of(x)(vectors->columns[j], j) = 1;
    HETD_RETURN_IF_ERROR(tree->ForEach(team, x.rows, /*downwards=*/true, [&](int64_t i, Team* own) {
      return ApplyMerge(tree->merges()[i], side, x, own);
    }));
    cpu::Convert(x, OnHostAt(few));
    return absl::OkStatus();
  };
  const std::vector<Operand> operands = {{rows, Access::kReadWrite}, {few, Access::kWrite}};
  co_yield Group(room->Run(operands, form));
  std::iota(vectors->columns.begin(), vectors->columns.end(), 0);
  room->Release(rows);
}

}  // namespace

TaskStream FormVectors(const MergeTree* tree, Side side, ElementType type, MergedVectors* vectors,
                       Workspace* room) {
  const int64_t n = tree->size(), count = std::ssize(vectors->columns);
  const bool are_few = count <= n / 5;
  vectors->all = room->New("real vectors", type, n, are_few ? count : n);
  return are_few ? FormFew(tree, side, vectors, room) : FormAll(tree, side, vectors->all, room);
}

}  // namespace hetd::dense
