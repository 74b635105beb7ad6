#include "kernels/fem/recovery.h"

#include <algorithm>
#include <array>
#include <bit>
#include <utility>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "absl/strings/str_format.h"
#include "base/status_macros.h"
#include "kernels/prepared/host_steps.h"

namespace hetd::fem {
namespace {

// The fits of one block's cells, by their values at the corners. An affine cell's is a constant.
template <int kWidth>
class Fits {
 public:
  using Quantity = std::array<double, kWidth>;

  explicit Fits(const Block& block)
      : block_(block),
        corners_(block.element->is_affine() ? 1 : block.element->corners),
        values_(block.size() * corners_ * kWidth) {}

  // `sample` gives the cell's quantity at a point.
  void Fit(int64_t cell, const auto& sample) {
    const Element& element = *block_.element;
    double* const fit = &values_[(cell - block_.first) * corners_ * kWidth];
    if (corners_ == 1) {
      const Quantity quantity = sample(element.at_centre);
      for (int k = 0; k < kWidth; ++k) fit[k] = quantity[k];
      return;
    }
    std::fill_n(fit, corners_ * kWidth, 0.0);
    for (size_t q = 0; q < element.samples.size(); ++q) {
      const Quantity quantity = sample(element.samples[q].shapes);
      for (int i = 0; i < corners_; ++i) {
        for (int k = 0; k < kWidth; ++k)
          fit[i * kWidth + k] += element.extrapolation[i][q] * quantity[k];
      }
    }
  }

  void AddAt(int64_t cell, int64_t node, Quantity& sum) const {
    const double* const fit = &values_[(cell - block_.first) * corners_ * kWidth];
    if (corners_ == 1) {
      for (int k = 0; k < kWidth; ++k) sum[k] += fit[k];
      return;
    }
    const absl::Span<const int32_t> nodes = block_.NodesOf(cell);
    unsigned parents = block_.element->parents[std::ranges::find(nodes, node) - nodes.begin()];
    for (const double share = 1.0 / std::popcount(parents); parents != 0; parents &= parents - 1) {
      for (int k = 0; k < kWidth; ++k)
        sum[k] += share * fit[std::countr_zero(parents) * kWidth + k];
    }
  }

 private:
  const Block& block_;
  const int64_t corners_;
  LargeVector<double> values_;
};

std::array<Point, 3> GradientsInTetrahedron(const Cell& cell, const Rises& rises, int components) {
  const auto [a, b, c] = cell.TetrahedronMap().Inverse();
  std::array<Point, 3> gradients;
  for (int m = 0; m < components; ++m) {
    const auto along = [&](int n) {
      return rises[1][m] * a[n] + rises[2][m] * b[n] + rises[3][m] * c[n];
    };
    gradients[m] = {along(0), along(1), along(2)};
  }
  return gradients;
}

template <int kWidth>
absl::Status RecoverAs(Team& team, const Mesh& mesh, const Field& u, const Law& law,
                       const Recovered& out) {
  using Quantity = typename Fits<kWidth>::Quantity;
  std::vector<Fits<kWidth>> fits;
  for (const Block& block : mesh.blocks()) {
    fits.emplace_back(block);
    HETD_RETURN_IF_ERROR(ForEach(team, block.size(), kChunkRows, [&](int64_t index) {
      const int64_t number = block.first + index;
      const Cell cell = mesh.cell(number);
      Rises rises;
      u.rises_of(cell, rises);
      fits.back().Fit(number, [&](const Shapes& shapes) {
        Quantity quantity;
        const auto gradients =
            cell.is_tetrahedron()
                ? GradientsInTetrahedron(cell, rises, u.components)
                : GradientsOf(cell, rises, u.components, shapes, cell.MapAt(shapes).Inverse());
        law.apply(number, gradients.data(), quantity.data());
        return quantity;
      });
    }));
  }
  const auto fits_of = [&](int32_t cell) -> const Fits<kWidth>& {
    return fits[fits.size() == 1 ? 0 : &mesh.BlockOf(cell) - mesh.blocks().data()];
  };
  const auto mean_at = [&](int64_t node, int32_t like) {
    Quantity sum = {};
    int64_t count = 0;
    for (const int32_t cell : mesh.CellsAround(node)) {
      if (!law.is_uniform && !law.have_one_material(cell, like)) continue;
      fits_of(cell).AddAt(cell, node, sum);
      ++count;
    }
    for (double& component : sum) component /= static_cast<double>(count);
    return std::pair(sum, count);
  };

  const absl::Span<const int32_t> sides = prepared::ElementsOf<const int32_t>(out.sides);
  for (int64_t i = 0; i < std::ssize(sides) / 2; ++i) {
    const int32_t node = sides[2 * i], cell = sides[2 * i + 1];
    const absl::Span<const int32_t> around = node >= 0 && node < mesh.node_count()
                                                 ? mesh.CellsAround(node)
                                                 : absl::Span<const int32_t>();
    const int32_t* const own = std::ranges::find_if(
        around, [&](int32_t number) { return mesh.GivenNumberOf(number) == cell; });
    if (own == around.end()) {
      return absl::InvalidArgumentError(absl::StrFormat(
          "side %d names node %d of cell %d, which has no such node", i, node, cell));
    }
    std::copy_n(mean_at(node, *own).first.begin(), kWidth,
                &prepared::ElementsOf<double>(out.at_sides)[i * kWidth]);
  }

  const absl::Span<double> field = prepared::ElementsOf<double>(out.at_nodes);
  return ForEach(team, mesh.node_count(), kChunkRows, [&](int64_t turn) {
    const int64_t node = mesh.NodeAt(turn);
    __builtin_prefetch(
        mesh.CellsAround(mesh.NodeAt(std::min(turn + 4, mesh.node_count() - 1))).data());
    const absl::Span<const int32_t> cells = mesh.CellsAround(node);
    absl::InlinedVector<int32_t, 4> seen;  // A cell of each material.
    Quantity greatest = {};
    int64_t left = std::ssize(cells);
    for (const int32_t* cell = cells.begin(); cell != cells.end() && left > 0; ++cell) {
      const auto is_alike = [&](int32_t other) { return law.have_one_material(*cell, other); };
      if (std::ranges::any_of(seen, is_alike)) continue;
      const auto [mean, count] = mean_at(node, *cell);
      if (seen.empty() || law.magnitude(mean.data()) > law.magnitude(greatest.data()))
        greatest = mean;
      seen.push_back(*cell);
      left -= count;
    }
    std::copy_n(greatest.begin(), kWidth, &field[node * kWidth]);
  });
}

}  // namespace

std::array<Point, 3> GradientsOf(const Cell& cell, const Rises& rises, int components,
                                 const Shapes& shapes, const std::array<Point, 3>& inverse) {
  std::array<Point, 3> gradients = {};
  for (int m = 0; m < components; ++m) {
    std::array<double, 4> slopes = {};
    for (size_t i = 1; i < cell.nodes.size(); ++i) {
      for (int a = 1; a < 4; ++a) slopes[a] += rises[i][m] * shapes[i][a];
    }
    gradients[m] = GradientOf(slopes, inverse);
  }
  return gradients;
}

absl::Status Recover(Team& team, const Mesh& mesh, const Field& u, const Law& law,
                     const Recovered& out) {
  return (out.at_nodes.rows() == 3 ? RecoverAs<3> : RecoverAs<6>)(team, mesh, u, law, out);
}

}  // namespace hetd::fem
