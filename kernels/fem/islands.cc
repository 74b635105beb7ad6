#include "kernels/fem/islands.h"

#include <algorithm>
#include <cmath>
#include <compare>
#include <functional>
#include <limits>
#include <numeric>
#include <utility>

#include "base/disjoint_sets.h"
#include "base/status_macros.h"

namespace hetd::fem {
namespace {

// By how much an island's strongest tie exceeds the strongest that leaves it.
constexpr double kMinContrast = 100;
// From this on, even the remainder of an island's level may drown its differences.
constexpr double kExtremeContrast = 1e18;

struct Tie {
  auto operator<=>(const Tie&) const = default;

  double strength;
  int32_t i, j;
};

}  // namespace

// The terms of one row of the new system. It adds those of each column in a fixed order.
class Islands::Row {
 public:
  void Start(int32_t number) {
    number_ = number;
    diagonal_ = 0;
    terms_.clear();
  }
  int32_t number() const { return number_; }

  void Add(absl::Span<const int32_t> columns, double value) {
    for (const int32_t column : columns) {
      if (column == number_) {
        diagonal_ += value;
      } else if (value != 0) {
        terms_.emplace_back(column, value);
      }
    }
  }

  void Finish(RowWriter& writer) {
    terms_.emplace_back(number_, diagonal_);
    std::ranges::sort(terms_);
    for (int32_t last = -1; const auto& [column, value] : terms_) {
      if (std::exchange(last, column) != column) writer.Add(column, 0);
      writer.values.back() += value;
    }
    writer.EndRow();
  }

 private:
  int32_t number_ = 0;
  double diagonal_ = 0;
  std::vector<std::pair<int32_t, double>> terms_;
};

// Kruskal's algorithm joins the nodes, strongest tie first. A row's sum ties it to the ground.
absl::StatusOr<Islands> Islands::Find(Team& team, const Equations& system) {
  const Pattern pattern = system.pattern();
  const auto ground = static_cast<int32_t>(pattern.rows());
  const auto list_ties = [&](int64_t row, std::vector<Tie>& list) {
    const auto i = static_cast<int32_t>(row);
    for (int64_t at = pattern.starts[i]; at < pattern.starts[i + 1]; ++at) {
      const int32_t j = pattern.columns[at];
      if (j <= i) continue;
      const double strength =
          std::max(std::abs(system.values[at]), std::abs(system.values[pattern.PositionOf(j, i)]));
      if (strength > 0) list.push_back({strength, i, j});
    }
    if (std::abs(system.sums[i]) > 0) list.push_back({std::abs(system.sums[i]), i, ground});
  };
  HETD_ASSIGN_OR_RETURN(auto ties, Collect<Tie>(team, ground, kChunkRows, list_ties));
  HETD_RETURN_IF_ERROR(Sort(team, ties, std::greater()));

  Islands islands;
  DisjointSets groups(ground + int64_t{1});
  std::vector<double> strongest(ground + size_t{1});
  std::vector<int32_t> next(ground + size_t{1});  // A group's nodes that have no base form a ring.
  std::iota(next.begin(), next.end(), 0);
  for (const auto& [strength, i, j] : ties) {
    const auto [low, high] = std::minmax({groups.Find(i), groups.Find(j)});
    if (low == high) continue;
    for (const int32_t root : {low, high}) {
      if (root == ground || strongest[root] <= kMinContrast * strength) continue;
      islands.bases_.resize(ground, -1);
      islands.is_extreme_.resize(ground);
      islands.is_extreme_[root] = strongest[root] > kExtremeContrast * strength;
      for (int32_t node = next[root]; node != root; node = next[node]) islands.bases_[node] = root;
      next[root] = root;
      strongest[root] = 0;
    }
    strongest[high] = std::max({strongest[high], strongest[low], strength});
    std::swap(next[low], next[high]);
    groups.Join(low, high);
  }
  return islands;
}

Islands::Chain Islands::ChainOf(int32_t node) const {
  Chain chain;
  for (; node >= 0; node = bases_[node]) chain.push_back(node);
  return chain;
}

// Equation i is sums[i] u[i] + Σ A[i][j] (u[j] − u[i]), and u[i] is the sum of the unknowns in the
// chain of i. In a difference, the bases that i and j share cancel.
void Islands::AddEquation(const Equations& system, int32_t i, Row& row) const {
  const Pattern pattern = system.pattern();
  const auto entry = [&](int32_t a, int32_t b) { return system.values[pattern.PositionOf(a, b)]; };
  const Chain chain_i = ChainOf(i);
  row.Add(chain_i, system.sums[i]);
  for (int64_t at = pattern.starts[i]; at < pattern.starts[i + 1]; ++at) {
    const int32_t j = pattern.columns[at];
    if (j == i) continue;
    const Chain chain_j = ChainOf(j);
    absl::Span<const int32_t> of_i = chain_i, of_j = chain_j;
    while (!of_i.empty() && !of_j.empty() && of_i.back() == of_j.back()) {
      of_i.remove_suffix(1);
      of_j.remove_suffix(1);
    }
    double weight = system.values[at];
    if (std::ranges::count(of_i, row.number()) == 0) {
      // The row has equation j too, and only the unsymmetric part of their tie is left. Rounding
      // makes strong ties unsymmetric by more than the weak ones amount to.
      if (j < i) continue;
      weight -= entry(j, i);
      const double scale = std::min(std::abs(entry(i, i)), std::abs(entry(j, j)));
      if (std::abs(weight) <= 256 * std::numeric_limits<double>::epsilon() * scale) continue;
    }
    row.Add(of_j, weight);
    row.Add(of_i, -weight);
  }
}

// A new row is the sum of the equations of all nodes that have it in their chain.
absl::StatusOr<Equations> Islands::Transform(Team& team, const Equations& system) const {
  const int64_t rows = system.rows();
  const auto chain_of = [this](int64_t start, const auto& add) {
    for (auto node = static_cast<int32_t>(start); node >= 0; node = bases_[node]) add(node);
  };
  HETD_ASSIGN_OR_RETURN(const Groups members, GroupByKey(team, rows, rows, chain_of));
  Equations result;
  const auto write = [&](int64_t first, int64_t end, RowWriter& writer) {
    Row row;
    for (auto number = static_cast<int32_t>(first); number < end; ++number) {
      row.Start(number);
      for (const int32_t i : members[number]) AddEquation(system, i, row);
      row.Finish(writer);
    }
  };
  HETD_RETURN_IF_ERROR(BuildRows(team, rows, write, result));
  return result;
}

void Islands::TransformRhs(absl::Span<double> rhs) const {
  for (size_t i = 0; i < bases_.size(); ++i) {
    if (bases_[i] >= 0) rhs[bases_[i]] += rhs[i];
  }
}

void Islands::AddTo(PreciseField& u, absl::Span<const int32_t> places,
                    absl::Span<const double> x) const {
  if (empty()) {
    for (size_t i = 0; i < x.size(); ++i) u.Set(places[i], u[places[i]] + DoubleDouble{x[i]});
    return;
  }
  std::vector<DoubleDouble> heights(x.size());  // Above each node's base.
  for (size_t i = 0; i < x.size(); ++i) {
    const int32_t base = bases_[i];
    heights[i] = (base < 0 ? u[places[i]] : u[places[i]] - u[places[base]]) + DoubleDouble{x[i]};
  }
  const auto restore = [&](double negligible) {
    for (int64_t i = std::ssize(x) - 1; i >= 0; --i) {
      DoubleDouble value = bases_[i] < 0 ? heights[i] : u[places[bases_[i]]] + heights[i];
      if (is_extreme_[i] && std::abs(value.low) < negligible) value.low = 0;
      u.Set(places[i], value);
    }
  };
  restore(0);
  if (std::ranges::count(is_extreme_, true) == 0) return;
  // Only the weak ties feel the loss of a level's remainder, and only if u is all but even.
  const auto [least, greatest] = std::ranges::minmax(u.values);
  restore(1e-9 * (greatest - least));
}

}  // namespace hetd::fem
