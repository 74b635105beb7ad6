// Sends a Geometry to the executor as plain arrays. Its callbacks run here, on the crossings that
// the executor lists.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "base/cell_set.h"
#include "base/lattice_arrays.h"
#include "hetd/geometry.h"
#include "hetd/job.h"
#include "hetd/lattice.h"

namespace hetd::internal {

// The cells of a lattice with Storage::kFluid, in the order in which it keeps them.
struct StoredFluid {
  StoredFluid(lbm::CellSet all, int64_t directions)
      : cells(std::move(all)), layout(cells, directions) {}
  StoredFluid(const StoredFluid&) = delete;
  StoredFluid& operator=(const StoredFluid&) = delete;

  const lbm::CellSet cells;
  const lbm::SparseLayout layout;
};

// Null for a full box.
absl::StatusOr<std::shared_ptr<const StoredFluid>> FluidToStore(const LatticeSpec& spec,
                                                                const Geometry& geometry);

// The operands that "lbm_lattice" takes of a geometry.
struct PreparedGeometry {
  Buffer handle;
  std::optional<Buffer> boundary;  // What the callbacks gave, if they had any crossing.
};

absl::StatusOr<PreparedGeometry> PrepareGeometry(const Job& job, const LatticeSpec& spec,
                                                 const Geometry& geometry,
                                                 const StoredFluid* fluid);

// A view of a table of base/lattice_arrays.h, whose columns are `Record`s.
template <typename Record, typename Element>
absl::Span<Record> RecordsOf(const View<Element>& view) {
  return {reinterpret_cast<Record*>(view.data()), static_cast<size_t>(view.cols())};
}

}  // namespace hetd::internal
