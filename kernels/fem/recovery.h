// Continuous fields, such as a flux or a stress, from the gradients of a solution.
//
// Each cell samples the quantity at its quadrature points, where the gradient is most accurate and
// always exists, and fits its linear element to the samples. A node takes the mean of the fits of
// the cells round it.
#pragma once

#include <cstdint>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/types/span.h"
#include "kernels/fem/mesh.h"

namespace hetd::fem {

// Writes a cell's quantity, given the gradient of each component of the solution. It is called from
// many threads.
using Law = absl::FunctionRef<void(int64_t cell, const Point* gradients, double* quantity)>;

// `u` has up to 3 components for each node in turn, and `field` up to 6. A node that lies on no
// cell gets 0.
absl::Status Recover(Team& team, const Mesh& mesh, absl::Span<const double> u, Law law,
                     absl::Span<double> field);

}  // namespace hetd::fem
