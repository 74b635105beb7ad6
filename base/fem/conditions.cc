#include "base/fem/conditions.h"

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "base/disjoint_sets.h"

namespace hetd::fem {

absl::Status CheckFace(const Cell& face, const Pattern& pattern) {
  const absl::Span<const int32_t> nodes = face.nodes;
  const auto refuse = [&](const std::string& cause) {
    return absl::InvalidArgumentError(absl::StrFormat("the face with a flux on the nodes %s %s",
                                                      absl::StrJoin(nodes, ", "), cause));
  };
  for (const int32_t node : nodes) {
    if (pattern.IsUnused(node))
      return refuse(absl::StrFormat("has node %d, which lies on no cell", node));
  }
  for (const int32_t node : nodes) {
    for (const int32_t other : nodes) {
      if (!std::ranges::binary_search(pattern.row(node), other))
        return refuse("is no face of a cell");
    }
  }
  // One of a quadrangle's diagonals cuts it into halves that face the same way, unless it is
  // crossed.
  const auto is_folded_along = [&](int first) {
    const auto edge = [&](int i) { return Minus(face.point((first + i) % 4), face.point(first)); };
    return Dot(Cross(edge(1), edge(2)), Cross(edge(2), edge(3))) < 0;
  };
  return face.element->corners == 4 && is_folded_along(0) && is_folded_along(1)
             ? refuse("does not have them in order round it")
             : absl::OkStatus();
}

double AddFaceLoad(const Cell& face, double flux, absl::Span<double> rhs) {
  double total = 0;
  for (const auto& [weight, shapes] : face.element->samples) {
    const double flow = flux * weight * space::Length(face.MapAt(shapes).Normal());
    for (size_t i = 0; i < face.nodes.size(); ++i) rhs[face.nodes[i]] += flow * shapes[i][0];
    total += flow;
  }
  return total;
}

absl::Status CheckGlued(const std::string& place) {
  if (place.empty()) return absl::OkStatus();
  return absl::InvalidArgumentError(
      "the mesh is not glued: " + place +
      ". Join the solids before meshing (in Gmsh, by Coherence or BooleanFragments), or if that is "
      "meant, ask for separate bodies");
}

absl::Status CheckEveryPartHeld(const Pattern& pattern, absl::FunctionRef<bool(int32_t)> is_held,
                                absl::FunctionRef<std::string(int32_t)> name_of) {
  const auto ground = static_cast<int32_t>(pattern.rows());
  DisjointSets parts(ground + int64_t{1});
  for (int32_t row = 0; row < ground; ++row) {
    if (pattern.IsUnused(row) || is_held(row)) parts.Unite(row, ground);
    for (const int32_t column : pattern.row(row)) {
      if (column >= row) break;  // The pattern is symmetric.
      parts.Unite(column, row);
    }
  }
  for (int32_t row = 0; row < ground; ++row) {
    if (parts.Find(row) == parts.Find(ground)) continue;
    return absl::InvalidArgumentError("the connected part with " + name_of(row) +
                                      " has no reaction, so it needs a fixed value");
  }
  return absl::OkStatus();
}

}  // namespace hetd::fem
