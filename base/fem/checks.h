// Checks of the plain arrays that describe a finite-element problem. A refusal gives the position
// of the first mistake.
#pragma once

#include <cstdint>
#include <string>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "base/fem/element.h"

namespace hetd::fem {

// Each index must be from 0 to count − 1.
absl::Status CheckIndices(const std::string& name, absl::Span<const int32_t> indices,
                          int64_t count);

// Each value must be finite in f64, or if `is_f32`, after rounding to f32.
absl::Status CheckFinite(const char* name, absl::Span<const double> values, bool is_f32);

// Whether `coefficients` numbers give a set of 20 to every cell of one block, which is not empty.
// `cells` counts those of the whole mesh.
absl::Status CheckSets(int64_t coefficients, int64_t cells, int64_t block,
                       absl::Span<const int32_t> sets);

// Of an isotropic material that is stable.
absl::Status CheckYoung(double modulus);
absl::Status CheckPoisson(double ratio);

// The element that a CellType, or the protocol's number for one, stands for.
absl::StatusOr<const Element*> CheckCellType(int64_t type);

// Refuses kinds of cell that cannot lie in one mesh. Returns the one that says most about the faces
// of that mesh, or a tetrahedron if there is none.
absl::StatusOr<const Element*> CheckMix(absl::Span<const Element* const> kinds);

// Refuses a plane mesh's points unless they all have one z, to within rounding.
absl::Status CheckLevel(absl::Span<const double> points);

// Of a flux through faces that have `nodes_each` of a mesh's `node_count` nodes. `cell` is from
// CheckMix. Returns the faces' element.
absl::StatusOr<const Element*> CheckFlux(const Element& cell, absl::Span<const int32_t> faces,
                                         int64_t nodes_each, double flux, int64_t node_count);

}  // namespace hetd::fem
