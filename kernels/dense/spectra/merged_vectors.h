// Forms the vectors that a MergeTree stands for.
#pragma once

#include <cstdint>
#include <vector>

#include "kernels/dense/spectra/merge_tree.h"
#include "kernels/dense/workspace.h"

namespace hetd::dense {

// Real vectors. The j-th that was asked for is column columns[j] of `all`.
struct MergedVectors {
  Tile all;
  std::vector<int64_t> columns;
};

// Sets vectors->all, which `room` then owns, given vectors->columns of the tree. It may change
// those. `type` is f32 or f64.
TaskStream FormVectors(const MergeTree* tree, Side side, ElementType type, MergedVectors* vectors,
                       Workspace* room);

}  // namespace hetd::dense
