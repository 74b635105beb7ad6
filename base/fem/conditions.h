// Boundary conditions on an assembled system: fluxes through faces, and whether the fixed values
// determine a solution.
#pragma once

#include <algorithm>
#include <cstdint>
#include <string>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/types/span.h"
#include "base/fem/cell.h"

namespace hetd::fem {

// A view of a square matrix's sparsity pattern, in CSR. Each row's columns ascend.
struct Pattern {
  int64_t rows() const { return std::ssize(starts) - 1; }
  absl::Span<const int32_t> row(int64_t i) const {
    return absl::MakeConstSpan(columns.data() + starts[i], columns.data() + starts[i + 1]);
  }
  // A node that lies on no cell has only its diagonal entry.
  bool IsUnused(int64_t node) const { return starts[node + 1] - starts[node] == 1; }
  // The position of an entry that the pattern has.
  int64_t PositionOf(int64_t i, int64_t column) const {
    return std::lower_bound(row(i).begin(), row(i).end(), column) - columns.data();
  }

  absl::Span<const int64_t> starts;
  absl::Span<const int32_t> columns;
};

// Refuses a face unless its nodes are those of a cell's face, in order.
absl::Status CheckFace(const Cell& face, const Pattern& pattern);

// Adds ∫ flux φᵢ over such a face to `rhs`, and returns the total.
double AddFaceLoad(const Cell& face, double flux, absl::Span<double> rhs);

// `place` says where cells touch without sharing their nodes. Refuses it, unless it is empty.
absl::Status CheckGlued(const std::string& place);

// Refuses a connected part in which no node `is_held`. `name_of` gives the words for its first
// node.
absl::Status CheckEveryPartHeld(const Pattern& pattern, absl::FunctionRef<bool(int32_t)> is_held,
                                absl::FunctionRef<std::string(int32_t)> name_of);

}  // namespace hetd::fem
