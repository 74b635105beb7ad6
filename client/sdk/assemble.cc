// From element matrices to a system with its boundary conditions.
#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>
#include <numeric>
#include <utility>

#include "absl/strings/str_join.h"
#include "base/disjoint_sets.h"
#include "base/status_macros.h"
#include "client/sdk/cell_geometry.h"
#include "client/sdk/mesh_check.h"
#include "client/sdk/mesh_fit.h"
#include "hetd/fem.h"

namespace hetd {
namespace {

// The columns of each row are the nodes of the cells round its own.
void FindPattern(const Mesh& mesh, AssembledSystem& system) {
  const int64_t n = mesh.node_count();
  std::vector<int64_t> ends(n + 1);
  for (const CellBlock& block : mesh.blocks) {
    for (const int32_t node : block.nodes) ++ends[node + 1];
  }
  std::partial_sum(ends.begin(), ends.end(), ends.begin());
  std::vector<std::pair<uint32_t, uint32_t>> around(ends.back());  // Blocks and cells, by node.
  for (uint32_t b = 0; b < mesh.blocks.size(); ++b) {
    const CellBlock& block = mesh.blocks[b];
    for (size_t at = 0; at < block.nodes.size(); ++at) {
      around[ends[block.nodes[at]]++] = {b, at / block.nodes_each()};
    }
  }

  std::vector<int32_t> seen_in(n, -1);
  system.starts = {0};
  for (int32_t row = 0; row < n; ++row) {
    const auto add = [&](int32_t node) {
      if (std::exchange(seen_in[node], row) != row) system.columns.push_back(node);
    };
    add(row);
    for (int64_t at = row == 0 ? 0 : ends[row - 1]; at < ends[row]; ++at) {
      const CellBlock& block = mesh.blocks[around[at].first];
      const size_t nodes = block.nodes_each();
      std::ranges::for_each(block.nodes.subspan(around[at].second * nodes, nodes), add);
    }
    std::sort(system.columns.begin() + system.starts.back(), system.columns.end());
    system.starts.push_back(std::ssize(system.columns));
  }
}

template <typename Real>
absl::Status AddBlock(const CellBlock& block, const Elements& elements, AssembledSystem& system) {
  const int count = block.nodes_each();
  HETD_ASSIGN_OR_RETURN(const auto matrices, elements.matrices.Read<Real>());
  HETD_ASSIGN_OR_RETURN(const auto loads, elements.loads.Read<Real>());
  HETD_ASSIGN_OR_RETURN(const auto volumes, elements.volumes.Read<Real>());
  const int64_t cells = block.size();
  if (matrices.rows() != count * count || loads.rows() != count || matrices.cols() != cells ||
      loads.cols() != cells || volumes.cols() != cells) {
    return absl::InvalidArgumentError("the integrals are of another mesh");
  }
  for (int64_t cell = 0; cell < cells; ++cell) {
    const int32_t* const nodes = &block.nodes[cell * count];
    for (int i = 0; i < count; ++i) {
      const int32_t* const first = system.columns.data() + system.starts[nodes[i]];
      const int32_t* const end = system.columns.data() + system.starts[nodes[i] + 1];
      for (int j = 0; j < count; ++j) {
        system.values[std::lower_bound(first, end, nodes[j]) - system.columns.data()] +=
            matrices(i * count + j, cell);
      }
      system.rhs[nodes[i]] += loads(i, cell);
    }
    system.volume += volumes(0, cell);
  }
  return absl::OkStatus();
}

// ∫ φᵢ over a face, by 2 x 2 Gauss points. A triangle is a quadrilateral with a node twice.
std::array<double, 4> FaceWeights(const Mesh& mesh, const std::array<int32_t, 4>& nodes) {
  constexpr int kAlongS[] = {-1, 1, 1, -1}, kAlongT[] = {-1, -1, 1, 1};
  std::array<double, 4> weights = {};
  for (int q = 0; q < 4; ++q) {
    const double s = kAlongS[q] / std::numbers::sqrt3, t = kAlongT[q] / std::numbers::sqrt3;
    double a[3] = {}, b[3] = {};
    for (int k = 0; k < 12; ++k) {
      const int i = k / 3, m = k % 3;
      const double x =
          mesh.points[3 * int64_t{nodes[i]} + m] - mesh.points[3 * int64_t{nodes[0]} + m];
      a[m] += x * kAlongS[i] * (1 + kAlongT[i] * t) / 4;
      b[m] += x * kAlongT[i] * (1 + kAlongS[i] * s) / 4;
    }
    const double area =
        std::hypot(a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]);
    for (int i = 0; i < 4; ++i)
      weights[i] += area * (1 + kAlongS[i] * s) * (1 + kAlongT[i] * t) / 4;
  }
  return weights;
}

// Of a face with a flux. Its nodes are in range.
absl::Status CheckFace(const Mesh& mesh, const AssembledSystem& system,
                       absl::Span<const int32_t> nodes) {
  const auto refuse = [&](const std::string& cause) {
    return absl::InvalidArgumentError(absl::StrFormat("the face with a flux on the nodes %s %s",
                                                      absl::StrJoin(nodes, ", "), cause));
  };
  for (const int32_t node : nodes) {
    if (system.starts[node + 1] - system.starts[node] == 1)
      return refuse(absl::StrFormat("has node %d, which lies on no cell", node));
  }
  for (const int32_t node : nodes) {
    const auto row = system.columns.begin() + system.starts[node];
    const auto end = system.columns.begin() + system.starts[node + 1];
    for (const int32_t other : nodes) {
      if (!std::binary_search(row, end, other)) return refuse("is no face of a cell");
    }
  }
  // One of a quadrangle's diagonals cuts it into halves that face the same way, unless it is
  // crossed.
  const auto is_folded_along = [&](int first) {
    const auto edge = [&](int i) {
      return space::Minus(internal::PointOf(mesh, nodes[(first + i) % 4]),
                          internal::PointOf(mesh, nodes[first]));
    };
    return space::Dot(space::Cross(edge(1), edge(2)), space::Cross(edge(2), edge(3))) < 0;
  };
  return nodes.size() == 4 && is_folded_along(0) && is_folded_along(1)
             ? refuse("does not have them in order round it")
             : absl::OkStatus();
}

}  // namespace

absl::StatusOr<AssembledSystem> Assemble(const Mesh& mesh, const Integrals& integrals) {
  HETD_RETURN_IF_ERROR(internal::CheckMesh(mesh));
  AssembledSystem system;
  HETD_ASSIGN_OR_RETURN(system.unglued, internal::CheckFit(mesh));
  FindPattern(mesh, system);
  system.values.resize(system.columns.size());
  system.rhs.resize(mesh.node_count());
  for (size_t i = 0; i < mesh.blocks.size(); ++i) {
    if (mesh.blocks[i].size() == 0) continue;
    if (i >= integrals.blocks.size() || !integrals.blocks[i]) {
      return absl::InvalidArgumentError("the integrals are of another mesh");
    }
    const Elements& elements = *integrals.blocks[i];
    HETD_RETURN_IF_ERROR((elements.loads.type() == ElementType::kF32
                              ? AddBlock<float>
                              : AddBlock<double>)(mesh.blocks[i], elements, system));
  }
  const auto is_finite = [](double value) { return std::isfinite(value); };
  if (std::ranges::all_of(system.values, is_finite) && std::ranges::all_of(system.rhs, is_finite))
    return system;
  return absl::FailedPreconditionError("the integrals overflow their type");
}

std::optional<int32_t> internal::FindFloatingNode(const AssembledSystem& system,
                                                  absl::FunctionRef<bool(int32_t)> is_held) {
  const auto ground = static_cast<int32_t>(system.rhs.size());
  DisjointSets parts(ground + int64_t{1});
  for (int32_t row = 0; row < ground; ++row) {
    const int64_t first = system.starts[row], end = system.starts[row + 1];
    if (end - first == 1 || is_held(row)) parts.Join(row, ground);
    for (int64_t at = first; at < end; ++at) parts.Join(row, system.columns[at]);
  }
  for (int32_t row = 0; row < ground; ++row) {
    if (parts.Find(row) != parts.Find(ground)) return row;
  }
  return std::nullopt;
}

absl::Status AssembledSystem::AddFlux(const Mesh& mesh, absl::Span<const int32_t> faces,
                                      int nodes_each, double flux) {
  if ((nodes_each != 3 && nodes_each != 4) || faces.size() % nodes_each != 0 ||
      !std::isfinite(flux)) {
    return absl::InvalidArgumentError("a flux must be finite, on faces of three or four nodes");
  }
  HETD_RETURN_IF_ERROR(internal::CheckIndices(
      "faces", faces, std::min({mesh.node_count(), std::ssize(rhs), std::ssize(starts) - 1})));
  for (size_t at = 0; at < faces.size(); at += nodes_each)
    HETD_RETURN_IF_ERROR(CheckFace(mesh, *this, faces.subspan(at, nodes_each)));
  for (size_t at = 0; at < faces.size(); at += nodes_each) {
    const std::array nodes = {faces[at], faces[at + 1], faces[at + 2], faces[at + nodes_each - 1]};
    const std::array<double, 4> weights = FaceWeights(mesh, nodes);
    for (int i = 0; i < 4; ++i) rhs[nodes[i]] += flux * weights[i];
  }
  return absl::OkStatus();
}

absl::Status AssembledSystem::Fix(absl::Span<const double> fixed) {
  if (fixed.size() != rhs.size())
    return absl::InvalidArgumentError("each node needs a value or NaN");
  HETD_RETURN_IF_ERROR(internal::CheckGlued(*this));
  const std::optional<int32_t> floating = internal::FindFloatingNode(*this, [&](int32_t row) {
    double sum = 0, size = 0;
    for (int64_t at = starts[row]; at < starts[row + 1]; ++at) {
      sum += values[at];
      size += std::abs(values[at]);
    }
    return !std::isnan(fixed[row]) || std::abs(sum) > 1e-14 * size;
  });
  if (floating) return internal::Floating(absl::StrFormat("node %d", *floating));
  for (size_t row = 0; row < rhs.size(); ++row) {
    const bool is_fixed = !std::isnan(fixed[row]) || starts[row + 1] - starts[row] == 1;
    for (int64_t at = starts[row]; at < starts[row + 1]; ++at) {
      const double known = fixed[columns[at]];
      if (is_fixed && std::cmp_equal(columns[at], row)) {
        // The row keeps its scale, which suits a solver that has no preconditioner.
        values[at] = values[at] != 0 ? std::abs(values[at]) : 1;
        rhs[row] = std::isnan(known) ? 0 : values[at] * known;
      } else if (is_fixed) {
        values[at] = 0;
      } else if (!std::isnan(known)) {
        rhs[row] -= std::exchange(values[at], 0) * known;
      }
    }
  }
  return absl::OkStatus();
}

}  // namespace hetd
