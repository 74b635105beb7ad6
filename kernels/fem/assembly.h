// From element matrices to the global matrix and right-hand side.
//
// Each row gathers from the cells round its own node, so rows are summed in parallel without locks
// or colours. Every sum is taken in f64 and in the order of the cells, and so repeats bit for bit.
#pragma once

#include <cstdint>
#include <functional>

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "kernels/fem/csr.h"
#include "kernels/fem/mesh.h"
#include "kernels/prepared/host_steps.h"
#include "scheduler/operation/task_stream.h"

namespace hetd::fem {

// The integrals of consecutive cells of one block, with a compact column for each.
struct Elements {
  int64_t first_cell;
  scheduler::Tile matrices, loads, volumes;
  absl::Span<const int32_t> places = {};  // The column of each cell, unless that is the next.
};

// What elements are added to.
struct Totals {
  absl::Span<double> values;  // In the mesh's pattern. If it is empty, the matrices are left out.
  absl::Span<double> rhs;
  double* volume;
};

// The elements must be current on the host. Refuses sums that are not finite.
absl::Status AddElements(Team& team, const Mesh& mesh, const Elements& elements,
                         const Totals& totals);

struct Integrand {
  scheduler::ElementType type;  // To integrate in.
  // Writes a cell's 20 coefficients. It is called from many threads.
  std::function<void(int64_t cell, double* c)> coefficients;
  // False if no cell has a reaction or convection in conservative form. Then every row sums to 0.
  bool has_row_sums = false;
};

// Integrates on the run's devices and assembles on the host, a slab of cells at a time, so that
// only one slab's element matrices exist at once. Refuses a tangled or flat cell by name. A failure
// goes to `steps`.
scheduler::TaskStream Assemble(prepared::HostSteps* steps, const Mesh* mesh, Integrand integrand,
                               Equations* equations, double* volume);

}  // namespace hetd::fem
