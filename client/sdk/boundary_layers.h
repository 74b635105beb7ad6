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
#include <cmath>
#include <cstdint>
#include <vector>

#include "absl/types/span.h"
#include "client/sdk/cell_geometry.h"
#include "hetd/fem.h"

namespace hetd::internal {

struct Equations {
  AssembledSystem system;
  std::vector<double> sums;  // Of its rows, without the rounding of what cancels.
};

class BoundaryLayers {
 public:
  // `problem` has been checked, and must outlive this object.
  explicit BoundaryLayers(const FemProblem& problem);

  // Whether convection or reaction outweighs diffusion across any cell.
  bool has_coarse_cells() const { return has_coarse_cells_; }
  bool empty() const { return nodes_.empty(); }
  // Whether the flow leaves at every fixed node.
  bool are_all_at_outlets() const { return are_all_at_outlets_; }
  // Whether the fixed values of a node's neighbours, taken together, drive it away from themselves.
  bool AnyRepels(const AssembledSystem& whole) const;

  // N, D, and the part of D that acts along the flow.
  enum Term : uint8_t { kTransport, kDiffusion, kStreamwise, kTerms };

  // The cells round the nodes with a layer, and their coefficients for each term.
  Mesh mesh() const;
  absl::Span<const double> coefficients(int term) const { return coefficients_[term]; }

  // The problem's equations with the new unknowns after the nodes', given the terms assembled.
  Equations Extend(const Equations& whole, const std::array<Equations, kTerms>& terms) const;

  // Whether a solution of those shows a w − g that is only the error of coarse cells. The problem's
  // own equations then have the smaller error.
  bool AreOnlyError(absl::Span<const double> values) const;

 private:
  // Those of the domain's cells that have a fixed node, with their coefficients.
  struct Member {
    CellRef cell;
    const double* c;
    bool has_free_node;
  };

  bool IsFixed(int32_t node) const { return !std::isnan(problem_.fixed[node]); }
  void ForEachFixedFace(CellRef cell, const auto& visit) const;
  std::vector<Member> FindDomain();
  void FindNodes(absl::Span<const Member> domain);
  void CollectCells(absl::Span<const Member> domain);

  const FemProblem& problem_;
  bool has_coarse_cells_ = false;
  bool are_all_at_outlets_ = true;
  std::vector<int32_t> nodes_;               // Those with a layer.
  std::vector<int32_t> unknowns_;            // For each node, the number of its w, or −1.
  std::vector<double> inflows_;              // For each node, the net volume that enters there.
  std::vector<std::vector<int32_t>> cells_;  // Their nodes, for each of the problem's blocks.
  std::array<std::vector<double>, kTerms> coefficients_;
};

}  // namespace hetd::internal
