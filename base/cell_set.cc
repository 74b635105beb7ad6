#include "base/cell_set.h"

#include <algorithm>
#include <tuple>
#include <utility>

namespace hetd::lbm {
namespace {

// So that a few runs cannot ask for a huge table of layers and rows.
constexpr int64_t kMaxExtent = 1 << 20;
constexpr int64_t kRowsForAnySet = 1 << 24, kRowsForEachRun = 64;

int64_t CountListedRows(absl::Span<const RunRecord> runs) {
  int64_t rows = 0;
  for (size_t i = 0; i < runs.size(); ++i)
    rows += i > 0 && runs[i].layer == runs[i - 1].layer ? runs[i].row - runs[i - 1].row : 1;
  return rows;
}

}  // namespace

absl::StatusOr<CellSet> CellSet::Create(const Cell& extent, Axes axes,
                                        absl::Span<const RunRecord> given) {
  if (std::ranges::max(extent) > kMaxExtent) {
    return absl::OutOfRangeError(
        "a lattice that stores only its fluid has at most 2^20 cells along an axis");
  }
  const auto [width, rows, layers] = axes.Order(extent);
  std::vector<RunRecord> runs;
  runs.reserve(given.size());
  for (const RunRecord run : given) {
    const RunRecord last = runs.empty() ? RunRecord{.layer = -1} : runs.back();
    const auto order =
        std::tuple(run.layer, run.row, run.first) <=> std::tuple(last.layer, last.row, last.end());
    if (order < 0 || std::min({run.layer, run.row, run.first}) < 0 || run.length < 1 ||
        run.layer >= layers || run.row >= rows || int64_t{run.first} + run.length > width) {
      return absl::InvalidArgumentError(
          "the runs of fluid must lie in the lattice, in order and without overlapping");
    }
    if (order == 0) {
      runs.back().length += run.length;
    } else {
      runs.push_back(run);
    }
  }
  if (CountListedRows(runs) > kRowsForAnySet + kRowsForEachRun * std::ssize(runs))
    return absl::OutOfRangeError("the fluid is scattered too thinly over its box");
  return CellSet(extent, axes, std::move(runs));
}

CellSet::CellSet(const Cell& extent, Axes axes, std::vector<RunRecord> runs)
    : extent_(extent), axes_(axes), runs_(std::move(runs)), first_cell_(runs_.size() + 1) {
  const int64_t count = std::ssize(runs_);
  layers_.reserve(layers() + 1);
  for (int64_t layer = 0, run = 0; layer <= layers(); ++layer) {
    layers_.push_back({std::ssize(first_run_), run < count ? runs_[run].row : 0});
    for (; run < count && runs_[run].layer == layer; ++run) {
      first_run_.resize(layers_.back().first_row + runs_[run].row - layers_.back().lowest_row + 1,
                        run);
      first_cell_[run + 1] = first_cell_[run] + runs_[run].length;
    }
  }
  first_run_.push_back(count);
}

Cell CellSet::CellAt(int64_t index) const {
  const int64_t at = std::ranges::upper_bound(first_cell_, index) - first_cell_.begin() - 1;
  const RunRecord& run = runs_[at];
  return axes_.CellOf({run.first + index - first_cell_[at], run.row, run.layer});
}

CellSet CellSet::Reordered(Axes axes) const {
  std::vector<RunRecord> runs;
  const auto add = [&](const Cell& first, int64_t length) {
    const auto [along, row, layer] = axes.Order(first);
    runs.push_back({static_cast<int32_t>(layer), static_cast<int32_t>(row),
                    static_cast<int32_t>(along), static_cast<int32_t>(length)});
  };
  if (axes.along == axes_.along) {
    for (const RunRecord& run : runs_)
      add(axes_.CellOf({run.first, run.row, run.layer}), run.length);
  } else {
    const auto has = [&](Cell cell, int64_t shift) {
      cell[axes.along] += shift;
      return IndexOf(cell) != kAbsent;
    };
    ForEach([&](const Cell& cell) {
      if (has(cell, -1)) return;
      int64_t length = 1;
      while (has(cell, length)) ++length;
      add(cell, length);
    });
  }
  std::sort(runs.begin(), runs.end());
  return {extent_, axes, std::move(runs)};
}

}  // namespace hetd::lbm
