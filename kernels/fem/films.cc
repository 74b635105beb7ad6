#include "kernels/fem/films.h"

#include <algorithm>
#include <utility>

namespace hetd::fem {

Films::Films(const Problem& problem) : conductances_(problem.transfers) {
  if (conductances_.empty()) return;
  for (const Flux& flux : problem.fluxes) {
    const absl::Span<double> own(&conductances_[flux.first_point], flux.element->samples.size());
    if (std::ranges::max(own) == 0) continue;
    const Cell face = flux.FaceIn(problem.mesh);
    for (size_t q = 0; const auto& [weight, shapes] : flux.element->samples)
      own[q++] *= weight * space::Length(face.MapAt(shapes).Normal());
    faces_.push_back({flux, &flux - problem.fluxes.data()});
  }
}

absl::Status Films::WhileIn(Equations& equations, absl::Span<const double> ambients,
                            absl::FunctionRef<absl::Status()> use) const {
  std::vector<std::pair<double*, double>> originals;
  const auto add = [&](double& total, double term) {
    originals.emplace_back(&total, total);
    total += term;
  };
  const Pattern pattern = equations.pattern();
  for (const auto& [flux, number] : faces_) {
    const int count = flux.element->nodes;
    for (int i = 0; i < count; ++i) {
      double sum = 0, load = 0, row[kMaxFaceNodes] = {};
      for (int64_t point = flux.first_point; const auto& sample : flux.element->samples) {
        const double share = conductances_[point] * sample.shapes[i][0];
        sum += share;
        load += ambients.empty() ? 0 : share * ambients[point];
        for (int j = 0; j < count; ++j)
          row[j] += conductances_[point] * (sample.shapes[i][0] * sample.shapes[j][0]);
        ++point;
      }
      add(equations.sums[flux.nodes[i]], sum);
      add(equations.rhs[flux.nodes[i]], load);
      for (int j = 0; j < count; ++j)
        add(equations.values[pattern.PositionOf(flux.nodes[i], flux.nodes[j])], row[j]);
    }
  }
  absl::Status status = use();
  for (; !originals.empty(); originals.pop_back())
    *originals.back().first = originals.back().second;
  return status;
}

void Films::AddInflows(const PreciseField& u, absl::Span<const double> ambients,
                       absl::Span<double> at_nodes, absl::Span<double> at_faces) const {
  for (const auto& [flux, number] : faces_) {
    const int count = flux.element->nodes;
    for (int64_t point = flux.first_point; const auto& sample : flux.element->samples) {
      const double ambient = ambients.empty() ? 0 : ambients[point];
      // Summed apart, so that the remainders can make up for the rounding of the gap.
      double gap = 0, remainder = 0;
      for (int i = 0; i < count; ++i) {
        gap += sample.shapes[i][0] * (ambient - u.values[flux.nodes[i]]);
        remainder += sample.shapes[i][0] * u.remainders[flux.nodes[i]];
      }
      const double inflow = conductances_[point++] * (gap - remainder);
      for (int i = 0; i < count; ++i) at_nodes[flux.nodes[i]] += sample.shapes[i][0] * inflow;
      at_faces[number] += inflow;
    }
  }
}

}  // namespace hetd::fem
