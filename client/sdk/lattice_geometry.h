// Sends a Geometry to the executor as plain arrays. Its callbacks run here, on the crossings that
// the executor lists.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "hetd/geometry.h"
#include "hetd/job.h"

namespace hetd::internal {

// The operands that "lbm_lattice" takes of a geometry.
struct PreparedGeometry {
  Buffer handle;
  std::optional<Buffer> boundary;  // What the callbacks gave, if they had any crossing.
};

absl::StatusOr<PreparedGeometry> PrepareGeometry(const Job& job, const std::vector<int64_t>& size,
                                                 const Geometry& geometry);

// A view of a table of base/lattice_arrays.h, whose columns are `Record`s.
template <typename Record, typename Element>
absl::Span<Record> RecordsOf(const View<Element>& view) {
  return {reinterpret_cast<Record*>(view.data()), static_cast<size_t>(view.cols())};
}

}  // namespace hetd::internal
