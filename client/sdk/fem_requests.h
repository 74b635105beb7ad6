// What the SDK's finite-element calls share: the buffers that they send, and how they read a run's
// results. They check only what a request cannot carry, and leave the rest to the executor.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "base/status_macros.h"
#include "client/sdk/buffer_batch.h"
#include "hetd/fem.h"

namespace hetd::internal {

template <typename T>
absl::Status Download(const Buffer& buffer, std::vector<T>& values) {
  HETD_ASSIGN_OR_RETURN(const View<const T> view, buffer.Read<T>());
  values.assign(view.flat().begin(), view.flat().end());
  return absl::OkStatus();
}

absl::Status CheckRequest(ElementType type, absl::Span<const double> coefficients, int64_t cells);
absl::Status CheckLimits(std::optional<double> tolerance, std::optional<int64_t> max_iterations);
absl::Status CheckLength(const char* name, absl::Span<const double> values, int64_t count);

// The buffers that a system is assembled in.
struct SystemBuffers {
  void AddTo(BufferBatch& batch, const PreparedMesh& mesh, int64_t unknowns_at_node = 1);
  // `graph` sets all four, and the result "fem.volume".
  absl::StatusOr<Assembly> Fill(const Job& job, const PreparedMesh& mesh, const Graph& graph,
                                const RunOptions& options) const;

  std::optional<Buffer> starts, columns, values, rhs;
};

// Those of a scalar problem.
class ProblemBuffers {
 public:
  absl::Status AddTo(BufferBatch& batch, CellType type, int64_t node_count,
                     absl::Span<const double> table, absl::Span<const double> known,
                     const std::vector<Flux>& given);

  std::optional<Tile> coefficients, fixed, faces, fluxes, transfers;
  std::vector<double> ambients;  // At each quadrature point. It is empty without `transfers`.
  // Where each flux ends, among the faces and among their quadrature points.
  std::vector<int64_t> face_ends, point_ends;

 private:
  std::vector<int32_t> nodes_;
  std::vector<double> values_, transfers_;
};

// Those of its solution.
struct SolutionBuffers {
  void AddTo(BufferBatch& batch, int64_t node_count, const ProblemBuffers& problem);
  // Sets all that DescribeSystem does not, from the run that solved the problem.
  absl::Status Read(RunReport run, FemSolution& solution) const;

  std::optional<Buffer> u, remainder, reactions, inflows;
  std::vector<int64_t> face_ends;
};

// As the operations take it.
int MethodNumber(const FemOptions& options);

// It takes the run's warnings.
IterationReport TakeIteration(RunReport& run);
// What the run that assembled a scalar problem tells of its solutions.
FemSolution DescribeSystem(const RunReport& run, int64_t entries);

// Pairs of a node and a cell, and a recovered quantity at each. Without pairs there are no buffers.
struct SideBuffers {
  absl::Status AddTo(BufferBatch& batch, absl::Span<const int32_t> sides, int components);
  std::optional<Tile> tile() const { return values; }
  absl::Status Read(std::vector<double>& out) const;

  std::optional<Tile> pairs;
  std::optional<Buffer> values;
};

}  // namespace hetd::internal
