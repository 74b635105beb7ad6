#include "kernels/sparse/multigrid/level.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>
#include <vector>

#include "absl/container/inlined_vector.h"

namespace hetd::sparse::multigrid {
namespace {

// One step of Gauss and Jordan's.
void Eliminate(int64_t n, int64_t k, double* a) {
  double* const pivot_row = a + k * n;
  const double inverse = 1 / std::exchange(pivot_row[k], 1);
  for (int64_t j = 0; j < n; ++j) pivot_row[j] *= inverse;
  for (int64_t i = 0; i < n; ++i) {
    if (i == k) continue;
    double* const row = a + i * n;
    const double factor = std::exchange(row[k], 0);
    for (int64_t j = 0; j < n && factor != 0; ++j) row[j] -= factor * pivot_row[j];
  }
}

double WeightedDot(const std::vector<double>& x, const double* weights, const double* y,
                   int64_t stride) {
  double sum = 0;
  for (int64_t i = 0; i < std::ssize(x); ++i) sum += x[i] * weights[i] * y[i * stride];
  return sum;
}

// Makes `y` orthogonal to a vector of length 1.
void TakeOut(const std::vector<double>& unit, const double* weights, double* y, int64_t stride) {
  const double part = WeightedDot(unit, weights, y, stride);
  for (int64_t i = 0; i < std::ssize(unit); ++i) y[i * stride] -= part * unit[i];
}

void InvertBlock(int64_t node, bool is_finest, double noise, BlockLevel& level,
                 Definiteness& found) {
  const BlockRows& a = level.a;
  const int size = level.block_size, area = size * size;
  double block[kMaxBlockArea];
  std::fill_n(block, area, 0);
  for (int64_t at = a.rows[node].first, end = a.rows[node].end(); at < end; ++at) {
    if (a.columns[at] != node) continue;
    for (int k = 0; k < area; ++k) block[k] += a.values[at * area + k];
  }
  double* const masses = &level.masses[node * size];
  for (int k = 0; k < size && is_finest; ++k) masses[k] = std::abs(block[k * size + k]);
  std::copy_n(block, area, &level.diagonal[node * area]);
  found.Add(InvertDense(size, block, masses, noise));
  std::copy_n(block, area, &level.inverse[node * area]);
}

}  // namespace

Definiteness Definiteness::Of(absl::Span<const Definiteness> parts) {
  Definiteness all;
  for (const Definiteness& part : parts) all.Add(part);
  return all;
}

void Definiteness::Add(const Definiteness& other) {
  has_positive = has_positive || other.has_positive;
  has_negative = has_negative || other.has_negative;
  condition = std::max(condition, other.condition);
}

Definiteness InvertDense(int n, double* a, const double* masses, double noise) {
  Definiteness found;
  const auto diagonal = [&](int64_t k) { return a[k * n + k]; };
  absl::InlinedVector<bool, kMaxBlockSize> is_done(n);
  for (;;) {
    int best = -1;
    double largest = noise;
    for (int k = 0; k < n; ++k) {
      if (is_done[k] || masses[k] == 0 || !(std::abs(diagonal(k)) > largest * masses[k])) continue;
      best = k;
      largest = std::abs(diagonal(k)) / masses[k];
    }
    if (best < 0) break;
    is_done[best] = true;
    (diagonal(best) > 0 ? found.has_positive : found.has_negative) = true;
    Eliminate(n, best, a);
  }
  for (int64_t k = 0; k < n; ++k) {
    for (int64_t j = 0; j < n && !is_done[k]; ++j) a[k * n + j] = a[j * n + k] = 0;
    found.condition = std::max(found.condition, masses[k] * std::abs(diagonal(k)));
  }
  return found;
}

void RemoveNullSpace(int64_t n, const double* a, const double* masses, double* inverse) {
  std::vector<std::vector<double>> nulls;
  for (int64_t k = 0; k < n; ++k) {
    if (inverse[k * n + k] != 0 || masses[k] == 0) continue;
    std::vector<double> null(n);
    for (int64_t i = 0; i < n; ++i)
      null[i] = (i == k ? 1 : 0) -
                std::inner_product(inverse + i * n, inverse + (i + 1) * n, a + k * n, 0.0);
    for (const std::vector<double>& other : nulls) TakeOut(other, masses, null.data(), 1);
    const double length = std::sqrt(WeightedDot(null, masses, null.data(), 1));
    for (double& element : null) element /= length;
    nulls.push_back(std::move(null));
  }
  for (const std::vector<double>& null : nulls) {
    for (int64_t i = 0; i < n; ++i) TakeOut(null, masses, inverse + i * n, 1);
    for (int64_t j = 0; j < n; ++j) TakeOut(null, masses, inverse + j, n);
  }
}

absl::StatusOr<Definiteness> InvertDiagonal(scheduler::Team& team, double noise,
                                            BlockLevel& level) {
  const bool is_finest = level.masses.empty();
  level.masses.resize(level.order());
  level.diagonal.resize(level.order() * level.block_size);
  level.inverse.resize(level.diagonal.size());
  const auto invert = [&](int64_t first, int64_t end, Definiteness& found) {
    for (int64_t node = first; node < end; ++node)
      InvertBlock(node, is_finest, noise, level, found);
  };
  HETD_ASSIGN_OR_RETURN(const auto parts, prepared::MapChunks<Definiteness>(
                                              team, level.nodes, level.a.grain(), invert));
  return Definiteness::Of(parts);
}

}  // namespace hetd::sparse::multigrid
