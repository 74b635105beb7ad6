#include "kernels/dense/lu.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "kernels/dense/blas.h"
#include "kernels/dense/tiling.h"
#include "scheduler/layout.h"

namespace hetd::dense {
namespace {

using scheduler::Group;
using scheduler::Layout;
using scheduler::Machine;
using scheduler::Outline;

// Priorities. The next panel, and what it waits for, overtake the rest of a step's updates: that is
// the look-ahead.
constexpr int64_t kPanel = 2;
constexpr int64_t kFeedsPanel = 1;
constexpr int64_t kTidying = -1;

// The tasks of a pivoted LU on block columns.
struct Steps {
  int64_t count() const { return Grid(a, edge).cols(); }
  // Block columns [j, j + width), from the top of block row k down.
  Tile Columns(int64_t k, int64_t j, int64_t width) const {
    const int64_t n = a.cols();
    return a.Block(k * edge, j * edge, n - k * edge, std::min(width * edge, n - j * edge));
  }
  Tile Exchanges(int64_t k) const { return pivots.Rows(k * edge, Columns(k, k, 1).cols()); }

  // P(k) A(k:, k) = L(k:, k) U(k, k)
  Call Panel(int64_t k) const {
    return WithPriority(kPanel, GetrfPanel(Columns(k, k, 1), Exchanges(k), k * edge));
  }
  // A(k:, j) = P(k) A(k:, j);  U(k, j) = L(k, k)⁻¹ A(k, j);  A(k+1:, j) -= L(k+1:, k) U(k, j)
  Call Update(int64_t k, int64_t j, int64_t width) const {
    return WithPriority(j == k + 1 ? kFeedsPanel : 0,
                        LuUpdate(Columns(k, k, 1), Exchanges(k), Columns(k, j, width), k * edge));
  }

  Tile a;
  Tile pivots;
  int64_t edge;
};

// How many block columns one update takes, when `left` lie beyond the panel. GEMM packs the panel
// again for every update, so they are as wide as still leaves each core a few.
int64_t UpdateWidth(int64_t left, const scheduler::Machine& machine) {
  constexpr int64_t kUpdatesEach = 2;
  int64_t width = 1;
  while (2 * width * kUpdatesEach * machine.cores <= left) width *= 2;
  return width;
}

// Calls sample(rest) for a few steps, each of which stands for its neighbours. `rest` is what is
// left of a matrix as wide as `a` at that step. It serves for its shape, and is never touched.
template <typename Sample>
Outline OutlineOfSteps(const Tile& a, int64_t edge, Sample sample) {
  constexpr int64_t kSamples = 8;
  const int64_t n = a.cols();
  const auto square = [&](int64_t order) { return Tile{a.buffer, {0, 0, order, order}}; };
  const auto bytes = static_cast<double>(square(n).bytes());
  Outline outline{.bytes_in = bytes, .bytes_out = bytes};
  const bool has_few = n <= kSamples * edge;
  for (int64_t i = 0; i < kSamples && i * edge < n; ++i) {
    const int64_t order = has_few ? n - i * edge : n + edge / 2 - (2 * i + 1) * n / (2 * kSamples);
    outline.stages.push_back(sample(square(order)));
    outline.stages.back().times = has_few ? 1 : static_cast<double>(n) / (kSamples * edge);
  }
  return outline;
}

Outline OutlineLu(const Tile& a, int64_t edge, const Machine& machine) {
  return OutlineOfSteps(a, edge, [&](const Tile& rest) {
    const Steps step{rest, rest.Cols(0, 1), edge};
    Outline::Stage stage{.batches = {{step.Panel(0), 1, 1}}};
    const int64_t left = step.count() - 1;
    if (left == 0) return stage;
    stage.shared_bytes = static_cast<double>(step.Columns(0, 0, 1).bytes());
    stage.batches.emplace_back(step.Update(0, 1, 1), 1, 1);
    if (left == 1) return stage;
    const Call bulk = step.Update(0, 2, machine.accelerators > 0 ? 1 : UpdateWidth(left, machine));
    stage.batches.emplace_back(
        bulk, static_cast<double>(rest.cols() - 2 * edge) / bulk.tile(2).cols(), 0);
    return stage;
  });
}

Outline OutlineLuNoPivot(const Tile& a, int64_t edge) {
  return OutlineOfSteps(a, edge, [&](const Tile& rest) {
    const Grid tile(rest, edge);
    Outline::Stage stage{.batches = {{Getrf(tile(0, 0)), 1, 1}}};
    if (tile.rows() == 1) return stage;
    const double left = static_cast<double>(rest.cols() - edge) / tile(1, 1).cols();
    stage.shared_bytes = 2.0 * static_cast<double>(tile(0, 0).bytes());
    stage.batches.emplace_back(Trsm(Triangle::kLower, Diagonal::kUnit, tile(0, 0), tile(0, 1)),
                               2 * left, 1);
    stage.batches.emplace_back(Gemm(-1, tile(1, 0), tile(0, 1), 1, tile(1, 1)), left * left, 1);
    return stage;
  });
}

}  // namespace

TaskStream Lu(Tile a, Tile pivots, int64_t edge, scheduler::Machine machine) {
  const Steps step{a, pivots, edge};
  const int64_t count = step.count();
  if (machine.accelerators > 0) {
    // Left-looking, so that an accelerator works on the columns that it has while the next are
    // uploaded. Updates stay single, so that every step finds its columns in the same replicas.
    for (int64_t j = 0; j < count; ++j) {
      for (int64_t k = 0; k < j; ++k) co_yield step.Update(k, j, 1);
      co_yield step.Panel(j);
    }
  } else {
    for (int64_t k = 0; k < count; ++k) {
      co_yield step.Panel(k);
      // Groups end on multiples of their width, so each waits for one group of the step before.
      const int64_t group = UpdateWidth(count - k - 1, machine);
      for (int64_t j = k + 1, width = 1; j < count; j += width, width = group - j % group) {
        co_yield step.Update(k, j, width);
      }
    }
  }

  // Nothing reads L again, so each block column takes all the later exchanges in one pass.
  for (int64_t k = 1; k < count; ++k) {
    const Tile later = pivots.Rows(k * edge, a.cols() - k * edge);
    co_yield WithPriority(kTidying, Laswp(later, step.Columns(k, k - 1, 1), k * edge));
  }
}

TaskStream LuNoPivot(Tile a, int64_t edge, scheduler::Machine machine) {
  const Grid tile(a, edge);
  const int64_t count = tile.rows();
  const Layout layout(machine, a.type(), count, count);
  const auto at = [&](int64_t i, int64_t j, int64_t priority, Call call) {
    return layout.At(i, j, WithPriority(priority, std::move(call)));
  };
  for (int64_t k = 0; k < count; ++k) {
    // A(k, k) = L(k, k) U(k, k)
    co_yield at(k, k, kPanel, Getrf(tile(k, k)));
    for (int64_t i = k + 1; i < count; ++i) {
      // U(k, i) = L(k, k)⁻¹ A(k, i)
      co_yield at(k, i, kPanel, Trsm(Triangle::kLower, Diagonal::kUnit, tile(k, k), tile(k, i)));
      // L(i, k) = A(i, k) U(k, k)⁻¹
      co_yield at(i, k, kPanel,
                  Trsm(Triangle::kLower, Diagonal::kStored, tile(k, k).Transposed(),
                       tile(i, k).Transposed()));
    }
    // A(i, j) -= L(i, k) U(k, j)
    for (int64_t j = k + 1; j < count; ++j) {
      for (int64_t i = k + 1; i < count; ++i) {
        const int64_t priority = std::min(i, j) == k + 1 ? kFeedsPanel : 0;
        co_yield at(i, j, priority, Gemm(-1, tile(i, k), tile(k, j), 1, tile(i, j)));
      }
    }
  }
}

scheduler::Plan PlanLu(const Tile& a, int64_t edge, const Machine& machine) {
  return ChoosePlan(
      machine, absl::StrCat("LU of order ", a.cols()), EdgesFor(a.cols(), edge),
      [&](int64_t tile, const Machine& narrowed) { return OutlineLu(a, tile, narrowed); });
}

scheduler::Plan PlanLuNoPivot(const Tile& a, int64_t edge, const Machine& machine) {
  return ChoosePlan(machine, absl::StrCat("LU of order ", a.cols(), " without pivoting"),
                    EdgesFor(a.cols(), edge),
                    [&](int64_t tile, const Machine&) { return OutlineLuNoPivot(a, tile); });
}

TaskStream LuSolve(Tile lu, std::optional<Tile> pivots, Tile b, int64_t edge) {
  const Grid columns(b, b.rows(), edge);
  for (int64_t j = 0; pivots && j < columns.cols(); ++j) co_yield Laswp(*pivots, columns(0, j), 0);
  co_yield Group(TiledTrsm(Triangle::kLower, Diagonal::kUnit, lu, b, edge));
  co_yield Group(TiledTrsm(Triangle::kUpper, Diagonal::kStored, lu, b, edge));
}

}  // namespace hetd::dense
