// Checks of the plain arrays that describe a finite-element problem. A refusal gives the position
// of the first mistake.
#pragma once

#include <cstdint>
#include <string>

#include "absl/status/status.h"
#include "absl/types/span.h"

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

// Of a flux through faces that have `nodes_each` of a mesh's `node_count` nodes.
absl::Status CheckFlux(absl::Span<const int32_t> faces, int64_t nodes_each, double flux,
                       int64_t node_count);

}  // namespace hetd::fem
