// Layers at fixed values that are thinner than the cells.
//
// The mesh spreads such a layer over a whole cell. Convection and reaction then act on a jump that
// is not there, and the nodes beside it overshoot, by up to 40% in spite of SUPG. So each fixed
// node on the boundary of coarse cells gets a second unknown, the value w just outside its layer.
// Convection and reaction see w, and diffusion sees the fixed value g. With N the matrix of the
// former, f its load and D that of diffusion, the node's equation is
//
//   N (u, w) + (D + inflow) (w − g) = f.
//
// This imposes g weakly, as Nitsche's method does. Where there is no layer, w − g is of second
// order. It adds no diffusion, so it is safe on flat cells too. In the other nodes' equations the
// diffusion along the flow sees w as well, since a layer at an outlet does not reach upstream.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "kernels/fem/csr.h"
#include "kernels/fem/problem.h"

namespace hetd::fem {

class BoundaryLayers {
 public:
  // `problem` must outlive the result.
  static absl::StatusOr<BoundaryLayers> Find(Team& team, const Problem& problem);

  // Whether convection or reaction outweighs diffusion across any cell.
  bool has_coarse_cells() const { return has_coarse_cells_; }
  bool empty() const { return nodes_.empty(); }
  // Whether the flow leaves at every fixed node.
  bool are_all_at_outlets() const { return are_all_at_outlets_; }
  // Whether the fixed values of a node's neighbours, taken together, drive it away from themselves.
  absl::StatusOr<bool> AnyRepels(Team& team, const Equations& whole) const;

  // N, D, and the part of D that acts along the flow.
  enum Term : uint8_t { kTransport, kDiffusion, kStreamwise, kTerms };

  // The cells round the nodes with a layer. Requires !empty().
  const Mesh& mesh() const { return *mesh_; }
  // Writes a term's coefficients for a cell of that mesh.
  void CoefficientsOf(int term, int64_t cell, double* own) const;

  // The problem's equations with the new unknowns after the nodes', given the terms assembled.
  absl::StatusOr<Equations> Extend(Team& team, const Equations& whole,
                                   const std::array<Equations, kTerms>& terms) const;

  // Whether a solution of those shows a w − g that is only the error of coarse cells. The problem's
  // own equations then have the smaller error.
  bool AreOnlyError(absl::Span<const double> values) const;

 private:
  // A cell that has a fixed node.
  struct Member {
    int32_t cell;
    bool has_free_node;
    bool is_coarse;
  };

  explicit BoundaryLayers(const Problem& problem);

  bool HasLayer(int64_t node) const { return unknowns_[node] >= 0; }
  void ForEachFixedFace(int32_t cell, const auto& visit) const;
  absl::StatusOr<LargeVector<Member>> FindDomain(Team& team) const;
  void FindNodes(absl::Span<const Member> domain);
  void WriteNodeRow(int64_t row, const Equations& whole, const std::array<Equations, kTerms>& terms,
                    RowWriter& writer) const;
  void WriteLayerRow(int32_t node, const std::array<Equations, kTerms>& terms,
                     RowWriter& writer) const;

  const Problem* problem_;
  bool has_coarse_cells_ = false;
  bool are_all_at_outlets_ = true;
  std::vector<int32_t> nodes_;     // Those with a layer.
  std::vector<int32_t> unknowns_;  // For each node, the number of its w, or −1.
  std::vector<double> inflows_;    // For each node, the net volume that enters there.
  std::vector<int32_t> cells_;     // For each cell of `mesh_`, its number in the problem's.
  std::optional<Mesh> mesh_;
};

}  // namespace hetd::fem
