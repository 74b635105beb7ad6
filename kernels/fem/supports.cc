#include "kernels/fem/supports.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <string>
#include <vector>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "base/status_macros.h"
#include "kernels/fem/faces.h"

namespace hetd::fem {
namespace {

constexpr const char* kAxisNames[] = {"x", "y", "z"};

// Without the traces of rounding, which are those below `noise`.
std::string Tidied(Point point, double noise, int dimension) {
  for (double& part : point) part = std::abs(part) < noise ? 0 : part;
  return absl::StrFormat("(%s)", absl::StrJoin(point.begin(), point.begin() + dimension, ", ",
                                               [](std::string* out, double x) {
                                                 absl::StrAppendFormat(out, "%.4g", x);
                                               }));
}

// A rigid body moves by t + ω × r. Each support asks one component of that to vanish at a point,
// and the body is held if the Gram matrix of those conditions is regular.
class RigidBody {
 public:
  explicit RigidBody(int64_t cell) : cell_(cell) {}

  int64_t cell() const { return cell_; }
  // All points come before the first support.
  void AddPoint(const Point& point) { box_.Add(point); }

  void AddSupport(const Point& point, int axis) {
    Point direction = {}, arm;
    direction[axis] = 1;
    for (int m = 0; m < 3; ++m) arm[m] = (point[m] - box_.middle(m)) / box_.longest();
    std::array<double, 6> row = {};
    row[axis] = 1;
    std::ranges::copy(Cross(arm, direction), row.begin() + 3);
    for (int k = 0; k < 36; ++k) gram_[k / 6][k % 6] += row[k / 6] * row[k % 6];
  }

  // In words, or empty if there is none.
  std::string FreeMotion(int dimension) const {
    std::vector<const char*> slides;
    for (int axis = 0; axis < dimension; ++axis) {
      if (gram_[axis][axis] == 0) slides.push_back(kAxisNames[axis]);
    }
    if (!slides.empty()) return "slide along " + absl::StrJoin(slides, " and ");
    auto rows = gram_;
    for (int k = 2; k < 5 && dimension == 2; ++k) rows[k][k] = 1;  // Those that leave the plane.
    const double noise = 1e-13 * (rows[0][0] + rows[1][1] + rows[2][2]);
    for (int k = 0; k < 6; ++k) {
      if (rows[k][k] <= noise) {
        std::array<double, 6> motion = {};
        for (int i = 0; i < k; ++i) motion[i] = -rows[i][k] / rows[i][i];
        motion[k] = 1;
        return DescribeTurn(motion, dimension);
      }
      for (int i = 0; i < 6; ++i) {
        const double factor = i == k ? 0 : rows[i][k] / rows[k][k];
        for (int j = k; j < 6; ++j) rows[i][j] -= factor * rows[k][j];
      }
    }
    return "";
  }

 private:
  std::string DescribeTurn(const std::array<double, 6>& motion, int dimension) const {
    Point axis = {motion[3], motion[4], motion[5]};
    const double size = space::Length(axis);
    Point pivot = Cross(axis, {motion[0], motion[1], motion[2]});
    for (int m = 0; m < 3; ++m) {
      pivot[m] = box_.middle(m) + pivot[m] * box_.longest() / (size * size);
      axis[m] /= size;
    }
    const std::string place = Tidied(pivot, 1e-6 * box_.longest(), dimension);
    if (dimension == 2) return "turn about the point " + place;
    const auto* const along = std::ranges::find_if(axis, [](double x) { return x > 1 - 1e-9; });
    return absl::StrFormat(
        "turn about the line along %s through %s",
        along != axis.end() ? kAxisNames[along - axis.begin()] : Tidied(axis, 1e-6, 3), place);
  }

  int64_t cell_;
  space::Bounds box_;
  std::array<std::array<double, 6>, 6> gram_ = {};
};

// Takes each set of cells as a rigid body, which the others hold at the nodes that they share.
absl::Status CheckBodies(const Mesh& mesh, absl::Span<const double> fixed, DisjointSets& sets,
                         const char* cause) {
  std::vector<RigidBody> bodies;
  std::vector<int32_t> body_of(mesh.cell_count(), -1);
  for (int32_t cell = 0; cell < mesh.cell_count(); ++cell) {
    int32_t& body = body_of[sets.Find(cell)];
    if (body < 0) {
      body = static_cast<int32_t>(bodies.size());
      bodies.emplace_back(cell);
    }
    body_of[cell] = body;
    for (const int32_t node : mesh.cell(cell).Straightened().nodes)
      bodies[body].AddPoint(mesh.point(node));
  }
  std::vector<int32_t> present;
  for (int64_t node = 0; node < mesh.node_count(); ++node) {
    present.clear();
    for (const int32_t cell : mesh.CellsAround(node)) {
      if (std::ranges::count(present, body_of[cell]) == 0) present.push_back(body_of[cell]);
    }
    for (int axis = 0; axis < mesh.dimension(); ++axis) {
      if (present.size() == 1 && std::isnan(fixed[3 * node + axis])) continue;
      for (const int32_t body : present) bodies[body].AddSupport(mesh.point(node), axis);
    }
  }
  for (const RigidBody& body : bodies) {
    const std::string motion = body.FreeMotion(mesh.dimension());
    if (motion.empty()) continue;
    return absl::InvalidArgumentError(absl::StrFormat(
        "%s is free to %s, %s",
        bodies.size() == 1 ? "the body" : "the part with " + mesh.NameOf(body.cell()), motion,
        cause));
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<bool> CheckSupports(Team& team, const Mesh& mesh, absl::Span<const double> fixed) {
  HETD_ASSIGN_OR_RETURN(DisjointSets solids, JoinAcrossFaces(team, mesh));
  DisjointSets parts = solids;
  bool has_joints = false;
  for (int64_t node = 0; node < mesh.node_count(); ++node) {
    const absl::Span<const int32_t> cells = mesh.CellsAround(node);
    for (const int32_t cell : cells) {
      if (parts.Find(cell) == parts.Find(cells[0])) continue;
      parts.Join(cell, cells[0]);
      has_joints = true;
    }
  }
  HETD_RETURN_IF_ERROR(CheckBodies(mesh, fixed, parts, "so it needs more supports"));
  if (!has_joints) return false;
  HETD_RETURN_IF_ERROR(CheckBodies(mesh, fixed, solids, "since it shares no face with the rest"));
  return true;
}

}  // namespace hetd::fem
