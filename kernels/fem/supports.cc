#include "kernels/fem/supports.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <string>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "base/status_macros.h"
#include "kernels/fem/faces.h"

namespace hetd::fem {
namespace {

constexpr const char* kAxisNames[] = {"x", "y", "z"};
constexpr int64_t kMaxLinked = 150;  // Their test takes the cube of six times as many operations.

// Without the traces of rounding, which are those below `noise`.
std::string Tidied(Point point, double noise, int dimension) {
  for (double& part : point) part = std::abs(part) < noise ? 0 : part;
  return absl::StrFormat("(%s)", absl::StrJoin(point.begin(), point.begin() + dimension, ", ",
                                               [](std::string* out, double x) {
                                                 absl::StrAppendFormat(out, "%.4g", x);
                                               }));
}

// A rigid body moves by t + ω × r, which makes six motions for each. A support asks one component
// of that to vanish at a point, and a joint asks two bodies to move alike. The bodies are held if
// the Gram matrix of those conditions is regular.
class Conditions {
 public:
  using Row = std::array<double, 6>;

  explicit Conditions(int64_t bodies) : size_(6 * bodies), gram_(size_ * size_) {}

  // Adds to the block of bodies `a` and `b`.
  void Add(int64_t a, const Row& left, int64_t b, const Row& right, double sign = 1) {
    for (int k = 0; k < 36; ++k)
      at(6 * a + k / 6, 6 * b + k % 6) += sign * left[k / 6] * right[k % 6];
  }
  bool Ignore(int64_t motion) const { return gram_[motion * size_ + motion] == 0; }

  // A mix of the motions that meets all the conditions, up to the last one that it needs. It is
  // empty if there is none. The elimination uses the matrix up.
  std::vector<double> FreeMotion(int dimension) && {
    std::vector<double> noise(size_ / 6);
    for (int64_t k = 0; k < size_; ++k) {
      noise[k / 6] += 1e-13 * at(k, k);
      if (dimension == 2 && k % 6 >= 2 && k % 6 < 5) at(k, k) = HUGE_VAL;  // It leaves the plane.
    }
    for (int64_t k = 0; k < size_; ++k) {
      if (at(k, k) <= noise[k / 6]) return NullVector(k);
      for (int64_t i = k + 1; i < size_; ++i) {
        const double factor = at(i, k) / at(k, k);
        for (int64_t j = k + 1; j < size_ && factor != 0; ++j) at(i, j) -= factor * at(k, j);
      }
    }
    return {};
  }

 private:
  double& at(int64_t i, int64_t j) { return gram_[i * size_ + j]; }

  // By back substitution from the pivot that has vanished.
  std::vector<double> NullVector(int64_t last) {
    std::vector<double> motion(last + 1);
    motion[last] = 1;
    for (int64_t i = last - 1; i >= 0; --i) {
      for (int64_t j = i + 1; j <= last; ++j) motion[i] -= at(i, j) * motion[j] / at(i, i);
    }
    return motion;
  }

  int64_t size_;
  std::vector<double> gram_;
};

class RigidBody {
 public:
  explicit RigidBody(int64_t cell) : cell_(cell) {}

  int64_t cell() const { return cell_; }
  // All points come before the first support.
  void AddPoint(const Point& point) { box_.Add(point); }

  // How far each of its six motions moves a point along an axis.
  Conditions::Row MotionsAt(const Point& point, int axis) const {
    Point direction = {}, arm;
    direction[axis] = 1;
    for (int m = 0; m < 3; ++m) arm[m] = (point[m] - box_.middle(m)) / box_.longest();
    Conditions::Row row = {};
    row[axis] = 1;
    std::ranges::copy(Cross(arm, direction), row.begin() + 3);
    return row;
  }

  void AddSupport(const Point& point, int axis) {
    const Conditions::Row row = MotionsAt(point, axis);
    supports_.Add(0, row, 0, row);
  }

  // In words, or empty if there is none.
  std::string FreeMotion(int dimension) const {
    std::vector<const char*> slides;
    for (int axis = 0; axis < dimension; ++axis) {
      if (supports_.Ignore(axis)) slides.push_back(kAxisNames[axis]);
    }
    if (!slides.empty()) return "slide along " + absl::StrJoin(slides, " and ");
    std::vector<double> motion = Conditions(supports_).FreeMotion(dimension);
    if (motion.empty()) return "";
    motion.resize(6);
    return DescribeTurn(motion, dimension);
  }

 private:
  std::string DescribeTurn(const std::vector<double>& motion, int dimension) const {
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
  Conditions supports_{1};
};

// Sets of cells, each of which is taken as a rigid body.
class Bodies {
 public:
  Bodies(const Mesh& mesh, absl::Span<const double> fixed, DisjointSets& sets)
      : mesh_(mesh), fixed_(fixed), body_of_(mesh.cell_count(), -1) {
    for (int32_t cell = 0; cell < mesh.cell_count(); ++cell) {
      int32_t& body = body_of_[sets.Find(cell)];
      if (body < 0) {
        body = static_cast<int32_t>(bodies_.size());
        bodies_.emplace_back(cell);
      }
      body_of_[cell] = body;
      for (const int32_t node : mesh.cell(cell).Straightened().nodes)
        bodies_[body].AddPoint(mesh.point(node));
    }
    ForEachTie([&](const Point& point, int axis, absl::Span<const int32_t> present, bool) {
      for (const int32_t body : present) bodies_[body].AddSupport(point, axis);
    });
  }

  int64_t size() const { return std::ssize(bodies_); }

  // As if the others held it at the nodes that they share.
  absl::Status CheckEach(const char* cause) const {
    for (const RigidBody& body : bodies_) {
      const std::string motion = body.FreeMotion(mesh_.dimension());
      if (motion.empty()) continue;
      return absl::InvalidArgumentError(absl::StrFormat(
          "%s is free to %s, %s",
          size() == 1 ? "the body" : "the part with " + mesh_.NameOf(body.cell()), motion, cause));
    }
    return absl::OkStatus();
  }

  // The same test on all their motions at once.
  absl::Status CheckTogether() const {
    Conditions conditions(size());
    ForEachTie([&](const Point& point, int axis, absl::Span<const int32_t> present, bool is_fixed) {
      const auto add = [&](int64_t a, int64_t b, double sign) {
        conditions.Add(a, bodies_[a].MotionsAt(point, axis), b, bodies_[b].MotionsAt(point, axis),
                       sign);
      };
      const int32_t first = present[0];
      if (is_fixed) add(first, first, 1);
      for (const int32_t other : present.subspan(1)) {
        for (const int32_t a : {first, other}) {
          for (const int32_t b : {first, other}) add(a, b, a == b ? 1 : -1);
        }
      }
    });
    const std::vector<double> motion = std::move(conditions).FreeMotion(mesh_.dimension());
    if (motion.empty()) return absl::OkStatus();
    return absl::InvalidArgumentError(
        absl::StrFormat("the part with %s is free to swing with those that it is hinged to, as "
                        "a linkage, so it needs more supports",
                        mesh_.NameOf(bodies_[(motion.size() - 1) / 6].cell())));
  }

 private:
  // Calls visit(point, axis, the bodies there, whether it is fixed) where a node is fixed or
  // shared.
  void ForEachTie(
      absl::FunctionRef<void(const Point&, int, absl::Span<const int32_t>, bool)> visit) const {
    std::vector<int32_t> present;
    for (int64_t node = 0; node < mesh_.node_count(); ++node) {
      present.clear();
      for (const int32_t cell : mesh_.CellsAround(node)) {
        if (std::ranges::count(present, body_of_[cell]) == 0) present.push_back(body_of_[cell]);
      }
      for (int axis = 0; axis < mesh_.dimension() && !present.empty(); ++axis) {
        const bool is_fixed = !std::isnan(fixed_[3 * node + axis]);
        if (is_fixed || present.size() > 1) visit(mesh_.point(node), axis, present, is_fixed);
      }
    }
  }

  const Mesh& mesh_;
  const absl::Span<const double> fixed_;
  std::vector<RigidBody> bodies_;
  std::vector<int32_t> body_of_;
};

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
  HETD_RETURN_IF_ERROR(Bodies(mesh, fixed, parts).CheckEach("so it needs more supports"));
  if (!has_joints) return false;
  const Bodies jointed(mesh, fixed, solids);
  HETD_RETURN_IF_ERROR(jointed.CheckEach("since it shares no face with the rest"));
  if (jointed.size() > kMaxLinked) return true;
  HETD_RETURN_IF_ERROR(jointed.CheckTogether());
  return false;
}

}  // namespace hetd::fem
