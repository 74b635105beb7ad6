#include "client/sdk/islands.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>
#include <tuple>

#include "absl/container/inlined_vector.h"
#include "base/disjoint_sets.h"
#include "client/sdk/mesh_check.h"

namespace hetd::internal {
namespace {

// By how much an island's strongest tie exceeds the strongest that leaves it.
constexpr double kMinContrast = 100;

// Calls visit(i, j, A[i][j], A[j][i]) for each i < j.
void ForEachPair(const AssembledSystem& system, const auto& visit) {
  for (int32_t i = 0; i < std::ssize(system.rhs); ++i) {
    for (int64_t at = system.starts[i]; at < system.starts[i + 1]; ++at) {
      const int32_t j = system.columns[at];
      if (j > i) visit(i, j, system.values[at], system.values[PlaceOf(system, j, i)]);
    }
  }
}

// Adds up a row's terms in a fixed order.
void AppendRow(std::vector<SparseEntry> terms, AssembledSystem& system) {
  std::ranges::sort(terms, {},
                    [](const SparseEntry& term) { return std::pair(term.column, term.value); });
  for (int64_t last = -1; const auto& [column, value] : terms) {
    if (std::exchange(last, column) != column) {
      system.columns.push_back(static_cast<int32_t>(column));
      system.values.push_back(0);
    }
    system.values.back() += value;
  }
  system.starts.push_back(std::ssize(system.values));
}

}  // namespace

// Kruskal's algorithm joins the nodes, strongest tie first. A row's sum ties it to the ground.
Islands::Islands(const AssembledSystem& system, absl::Span<const double> sums)
    : bases_(sums.size(), -1) {
  const auto ground = static_cast<int32_t>(sums.size());
  std::vector<std::tuple<double, int32_t, int32_t>> ties;
  ForEachPair(system, [&](int32_t i, int32_t j, double ij, double ji) {
    if (ij != 0 || ji != 0) ties.emplace_back(std::max(std::abs(ij), std::abs(ji)), i, j);
  });
  for (int32_t i = 0; i < ground; ++i) {
    if (sums[i] != 0) ties.emplace_back(std::abs(sums[i]), i, ground);
  }
  std::ranges::sort(ties, std::greater());

  DisjointSets groups(ground + int64_t{1});
  std::vector<double> strongest(ground + size_t{1});
  std::vector<int32_t> next(ground + size_t{1});  // A group's nodes that have no base form a ring.
  std::iota(next.begin(), next.end(), 0);
  for (const auto& [strength, i, j] : ties) {
    const auto [low, high] = std::minmax({groups.Find(i), groups.Find(j)});
    if (low == high) continue;
    for (const int32_t root : {low, high}) {
      if (root == ground || strongest[root] <= kMinContrast * strength) continue;
      for (int32_t node = next[root]; node != root; node = next[node]) bases_[node] = root;
      next[root] = root;
      strongest[root] = 0;
      is_empty_ = false;
    }
    strongest[high] = std::max({strongest[high], strongest[low], strength});
    std::swap(next[low], next[high]);
    groups.Join(low, high);
  }
}

// Row i is sums[i] u[i] + Σ A[i][j] (u[j] − u[i]), and u[i] is the sum of the unknowns of i, its
// base, and so on. In a difference, the bases that i and j share cancel.
AssembledSystem Islands::Transform(const AssembledSystem& system,
                                   absl::Span<const double> sums) const {
  using Chain = absl::InlinedVector<int32_t, 16>;
  const auto chain_of = [&](int32_t node) {
    Chain chain;
    for (; node >= 0; node = bases_[node]) chain.push_back(node);
    return chain;
  };
  std::vector<std::vector<SparseEntry>> rows(sums.size());
  std::vector<double> diagonal(sums.size());
  const auto add = [&](const Chain& tests, const Chain& unknowns, double value) {
    for (const int32_t row : tests) {
      for (const int32_t column : unknowns) {
        if (row == column) {
          diagonal[row] += value;
        } else if (value != 0) {
          rows[row].push_back({column, value});
        }
      }
    }
  };
  AssembledSystem result{.starts = {0}, .rhs = std::vector<double>(sums.size())};
  for (int32_t i = 0; i < std::ssize(sums); ++i) {
    const Chain chain = chain_of(i);
    add(chain, chain, sums[i]);
    for (const int32_t row : chain) result.rhs[row] += system.rhs[i];
  }
  ForEachPair(system, [&](int32_t i, int32_t j, double ij, double ji) {
    Chain of_i = chain_of(i), of_j = chain_of(j), shared;
    for (; !of_i.empty() && !of_j.empty() && of_i.back() == of_j.back();
         of_i.pop_back(), of_j.pop_back()) {
      shared.push_back(of_i.back());
    }
    add(of_i, of_j, ij);
    add(of_i, of_i, -ij);
    add(of_j, of_i, ji);
    add(of_j, of_j, -ji);
    // Rounding makes strong ties unsymmetric by more than the weak ones amount to.
    const double scale = std::min(std::abs(system.values[PlaceOf(system, i, i)]),
                                  std::abs(system.values[PlaceOf(system, j, j)]));
    if (std::abs(ij - ji) <= 256 * std::numeric_limits<double>::epsilon() * scale) return;
    add(shared, of_j, ij - ji);
    add(shared, of_i, ji - ij);
  });
  for (int32_t i = 0; i < std::ssize(sums); ++i) {
    rows[i].push_back({i, diagonal[i]});
    AppendRow(std::move(rows[i]), result);
  }
  return result;
}

std::vector<double> Islands::Restore(absl::Span<const double> differences) const {
  std::vector<double> values(differences.begin(), differences.end());
  // A base has a higher number than its nodes.
  for (int64_t i = std::ssize(values) - 1; i >= 0; --i) {
    if (bases_[i] >= 0) values[i] += values[bases_[i]];
  }
  return values;
}

}  // namespace hetd::internal
