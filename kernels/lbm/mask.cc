#include "kernels/lbm/mask.h"

#include "base/rounding.h"

namespace hetd::lbm {

Run Mask::RunAt(int64_t number) const {
  if (fluid == nullptr) return {RowStart(number), extent[0], number * extent[0]};
  const RunRecord& run = fluid->runs()[number];
  return {axes.CellOf({run.first, run.row, run.layer}), run.length, fluid->FirstCellOfRun(number)};
}

void Mask::ForEachSource(const Run& run, int k,
                         absl::FunctionRef<void(Range, int64_t)> visit) const {
  const Cell c = axes.Order(DirectionsOf(dimensions)[k]), start = axes.Order(run.start);
  const std::optional<int64_t> row = Wrap(axes.row, start[1] - c[1]);
  const std::optional<int64_t> layer = Wrap(axes.layer, start[2] - c[2]);
  if (!row || !layer) return;
  const int64_t low = start[0] - c[0], high = low + run.length;
  const auto [first, end] = fluid->RunsOfRow(*row, *layer);
  const RunRecord* const runs = fluid->runs().data();
  for (const RunRecord* source =
           std::ranges::upper_bound(runs + first, runs + end, low, {}, &RunRecord::end);
       source < runs + end && source->first < high; ++source) {
    const int64_t from = std::max<int64_t>(low, source->first);
    visit({from - low, std::min<int64_t>(high, source->end()) - low},
          fluid->FirstCellOfRun(source - runs) + from - source->first);
  }
  // One end of the run may take it from the other side of the box.
  if (!is_periodic[axes.along] || (low >= 0 && high <= extent[axes.along])) return;
  const int64_t cell = low < 0 ? 0 : run.length - 1;
  const int64_t source = fluid->IndexOf(axes.CellOf({*Wrap(axes.along, low + cell), *row, *layer}));
  if (source != CellSet::kAbsent) visit({cell, cell + 1}, source);
}

int64_t Mask::blocks() const {
  return fluid != nullptr ? fluid->layers() : CeilDiv(rows(), rows_in_block());
}

Range Mask::RunsOfBlock(int64_t block) const {
  if (fluid != nullptr) return {fluid->FirstRunOfLayer(block), fluid->FirstRunOfLayer(block + 1)};
  return {block * rows_in_block(), std::min((block + 1) * rows_in_block(), rows())};
}

}  // namespace hetd::lbm
