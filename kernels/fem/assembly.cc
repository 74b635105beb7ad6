#include "kernels/fem/assembly.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <cmath>
#include <memory>
#include <type_traits>
#include <utility>
#include <vector>

#include "base/fem/coefficients.h"
#include "base/rounding.h"
#include "base/status_macros.h"
#include "kernels/fem/integrate.h"
#include "kernels/prepared/handle.h"

namespace hetd::fem {
namespace {

using prepared::ElementsOf;
using prepared::HostSteps;
using scheduler::Buffer;
using scheduler::ElementType;
using scheduler::Group;
using scheduler::Operand;
using scheduler::TaskStream;
using scheduler::Tile;
using enum scheduler::Access;

// Each slab costs a pass over the rows, so a block is cut into only a few.
constexpr int64_t kMinSlabEntries = 1 << 21, kMaxSlabs = 8;

// Finds a column's position in one row: by a table, and by a search only after a collision.
class ColumnFinder {
 public:
  void Reset(absl::Span<const int32_t> columns) {
    columns_ = columns;
    for (uint32_t i = 0; i < columns.size(); ++i) positions_[HashNode(columns[i], kBits)] = i;
  }
  // The row must have the column.
  int64_t Find(int32_t column) const {
    const uint32_t position = positions_[HashNode(column, kBits)];
    if (columns_[position] == column) [[likely]]
      return position;
    return std::ranges::lower_bound(columns_, column) - columns_.begin();
  }

 private:
  static constexpr int kBits = 10;

  absl::Span<const int32_t> columns_;
  std::array<uint32_t, 1 << kBits> positions_;
};

// Adds elements to a chunk of rows. A cell's number of nodes is a constant where that pays.
template <typename Real, typename Count>
class RowAdder {
 public:
  RowAdder(const Mesh& mesh, const Elements& elements, const Totals& totals, Count count)
      : mesh_(mesh),
        totals_(totals),
        count_(count),
        first_cell_(elements.first_cell),
        end_cell_(first_cell_ + elements.loads.cols()),
        places_(elements.places),
        nodes_(mesh.cell(first_cell_).nodes.data()),
        matrices_(ElementsOf<const Real>(elements.matrices).data()),
        loads_(ElementsOf<const Real>(elements.loads).data()) {}

  // Returns whether the rows' sums are still finite.
  bool Add(int64_t first_row, int64_t end_row) {
    constexpr int kRowsAhead = 3;
    std::array<Row, kChunkRows> rows;
    int count = 0;
    for (int64_t row = first_row; row < end_row; ++row) {
      rows[count] = {row, CellsOf(row)};
      count += rows[count].cells.empty() ? 0 : 1;
    }
    bool is_finite = true;
    for (int i = -kRowsAhead; i < count; ++i) {
      if (i + kRowsAhead < count) Prefetch(rows[i + kRowsAhead]);
      if (i >= 0) is_finite &= AddToRow(rows[i].number, rows[i].cells);
    }
    return is_finite;
  }

 private:
  struct Row {
    int64_t number;
    absl::Span<const int32_t> cells;
  };

  [[gnu::always_inline]] void Prefetch(const Row& row) const {
    const int64_t start = mesh_.pattern().starts[row.number];
    __builtin_prefetch(&mesh_.pattern().columns[start]);
    if (!totals_.values.empty()) __builtin_prefetch(&totals_.values[start]);
    for (const int32_t cell : row.cells) {
      const int64_t at = ColumnOf(cell) * count_;
      __builtin_prefetch(nodes_ + (cell - first_cell_) * count_);
      __builtin_prefetch(loads_ + at);
      __builtin_prefetch(matrices_ + at * count_);
      __builtin_prefetch(matrices_ + (at + count_) * count_ - 1);
    }
  }

  int64_t ColumnOf(int32_t cell) const {
    return places_.empty() ? cell - first_cell_ : places_[cell - first_cell_];
  }

  // Those round its node that are among the elements.
  absl::Span<const int32_t> CellsOf(int64_t row) const {
    const absl::Span<const int32_t> around = mesh_.CellsAround(row);
    if (around.empty() || around.back() < first_cell_ || around.front() >= end_cell_) return {};
    size_t first = 0, end = 0;
    for (const int32_t cell : around) {
      first += cell < first_cell_ ? 1 : 0;
      end += cell < end_cell_ ? 1 : 0;
    }
    return around.subspan(first, end - first);
  }

  bool AddToRow(int64_t row, absl::Span<const int32_t> cells) {
    const Pattern pattern = mesh_.pattern();
    const absl::Span<const int32_t> columns =
        totals_.values.empty() ? absl::Span<const int32_t>() : pattern.row(row);
    double* const values = columns.empty() ? nullptr : &totals_.values[pattern.starts[row]];
    finder_.Reset(columns);
    const int64_t count = count_;
    double rhs = totals_.rhs[row], zero = 0;  // Until a sum is not finite.
    for (const int32_t cell : cells) {
      const int64_t first = ColumnOf(cell) * count_;
      const int32_t* const nodes = nodes_ + (cell - first_cell_) * count_;
      uint32_t corners = 0;  // Those at this node. Only a collapsed cell has several.
#pragma GCC unroll 4
      for (int i = 0; i < count; ++i) corners |= static_cast<uint32_t>(nodes[i] == row) << i;
      for (; corners != 0; corners &= corners - 1) {
        const int64_t at = first + std::countr_zero(corners);
        rhs += loads_[at];
        if (values == nullptr) continue;
        const Real* const entries = matrices_ + at * count_;
#pragma GCC unroll 4
        for (int j = 0; j < count; ++j) zero += 0 * (values[finder_.Find(nodes[j])] += entries[j]);
      }
    }
    totals_.rhs[row] = rhs;
    return std::isfinite(rhs + zero);
  }

  const Mesh& mesh_;
  const Totals totals_;
  const Count count_;  // The nodes of a cell.
  const int64_t first_cell_, end_cell_;
  const absl::Span<const int32_t> places_;
  // These begin with the first cell's.
  const int32_t* const nodes_;
  const Real* const matrices_;
  const Real* const loads_;
  ColumnFinder finder_;
};

template <typename Real>
absl::Status AddElementsOf(Team& team, const Mesh& mesh, const Elements& elements,
                           const Totals& totals) {
  double volume = *totals.volume;
  for (const Real part : ElementsOf<const Real>(elements.volumes)) volume += part;
  *totals.volume = volume;
  // Only the slab's own rows are shared, or else a few claims would hold all its work.
  const Block& block = mesh.BlockOf(elements.first_cell);
  const auto [least, most] = std::ranges::minmax(block.all_nodes().subspan(
      (elements.first_cell - block.first) * block.nodes_each, elements.loads.rect.size()));
  const int64_t first_row = least;
  std::atomic<bool> is_finite = true;
  HETD_RETURN_IF_ERROR(
      ForEachChunk(team, most + 1 - first_row, kChunkRows, [&](int64_t first, int64_t end) {
        const auto add = [&](auto count) {
          return RowAdder<Real, decltype(count)>(mesh, elements, totals, count)
              .Add(first_row + first, first_row + end);
        };
        const int64_t count = elements.loads.rows();
        if (!(count == 4 ? add(std::integral_constant<int64_t, 4>()) : add(count)))
          is_finite = false;
      }));
  return is_finite ? absl::OkStatus()
                   : absl::FailedPreconditionError("the integrals overflow their type");
}

template <typename Real>
absl::Status FillTable(Team& team, const Integrand& integrand, int64_t first_cell,
                       const Tile& table) {
  Real* const columns = ElementsOf<Real>(table).data();
  return ForEach(team, table.cols(), kChunkCells, [&](int64_t i) {
    double c[kCoefficients];
    integrand.coefficients(first_cell + i, c);
    std::ranges::copy(c, columns + i * kCoefficients);
  });
}

absl::Status Tangled(const Mesh& mesh, int64_t cell) {
  const Block& block = mesh.BlockOf(cell);
  // Cells with tags come from a file, whose format settles the order.
  const bool may_be_misordered = block.element->order > 1 && block.tags.empty();
  return absl::InvalidArgumentError(mesh.NameOf(cell) + " is tangled or flat" +
                                    (may_be_misordered
                                         ? ", or its nodes are not in Gmsh's order. That differs "
                                           "from VTK's and meshio's for solids of the second order"
                                         : ""));
}

// Each block's slabs take turns in one set of buffers.
TaskStream AddCells(HostSteps* steps, const Mesh* mesh, Tile points, const Integrand* integrand,
                    Totals totals) {
  const auto fill_table =
      integrand->type == ElementType::kF32 ? FillTable<float> : FillTable<double>;
  for (const Block& block : mesh->blocks()) {
    if (!steps->ok()) co_return;
    const int64_t least = kMinSlabEntries / std::max(block.nodes_each * block.nodes_each, 64);
    const int64_t capacity =
        std::min(block.size(), RoundUp(std::max(block.size() / kMaxSlabs, least), kChunkCells));
    const auto allocate = [&](const char* name, int rows) {
      const auto buffer =
          prepared::Allocate(steps->machine().lease, name, integrand->type, rows, capacity);
      steps->Update(buffer.status());
      return buffer.value_or(nullptr);
    };
    const auto table = allocate("coefficients", kCoefficients);
    const auto matrices = allocate("matrices", block.nodes_each * block.nodes_each);
    const auto loads = allocate("loads", block.nodes_each), volumes = allocate("volumes", 1);
    for (int64_t first = block.first; steps->ok() && first < block.end; first += capacity) {
      const int64_t count = std::min(capacity, block.end - first);
      const auto cut = [count](Buffer& buffer) { return Tile::Of(buffer).Cols(0, count); };
      const Tile cells = Tile::Of(*block.buffer).Cols(first - block.first, count);
      const CellTiles slab = {block.element, cut(*matrices), cut(*loads), cut(*volumes),
                              points,        cells,          cut(*table)};
      const HostSteps::Work fill = [&](Team& team) {
        return fill_table(team, *integrand, first, slab.coefficients);
      };
      const HostSteps::Work add = [&](Team& team) {
        if (const auto bad = FindBadCell(slab.volumes)) return Tangled(*mesh, first + bad->index);
        return AddElements(team, *mesh, {first, slab.matrices, slab.loads, slab.volumes}, totals);
      };
      const std::vector<Operand> filled = {{slab.coefficients, kWrite}};
      const auto results = prepared::Inputs({slab.matrices, slab.loads, slab.volumes});
      co_yield Group(steps->Run(filled, fill));
      if (!steps->ok()) co_return;
      co_yield Group(IntegrateInBatches(slab, block.size(), steps->machine()));
      co_yield Group(steps->Run(results, add));
    }
  }
}

// Only differences count, and in f32 those of a mesh far from the origin would lose digits.
absl::StatusOr<std::shared_ptr<Buffer>> PointsIn(Team& team, const Mesh& mesh, ElementType type) {
  if (type == ElementType::kF64) return mesh.point_buffer();
  HETD_ASSIGN_OR_RETURN(auto buffer,
                        prepared::Allocate(team.lease(), "points", type, 3, mesh.node_count()));
  const absl::Span<const double> from = mesh.points();
  const absl::Span<float> to = ElementsOf<float>(Tile::Of(*buffer));
  const auto shift = [&](int64_t i) { to[i] = static_cast<float>(from[i] - from[i % 3]); };
  HETD_RETURN_IF_ERROR(ForEach(team, std::ssize(from), kChunkElements, shift));
  return buffer;
}

absl::Status SetToZero(Team& team, const Mesh& mesh, Equations& equations) {
  equations = {.sparsity = mesh.sparsity(),
               .values = LargeVector<double>(mesh.pattern().columns.size()),
               .rhs = std::vector<double>(mesh.node_count()),
               .sums = std::vector<double>(mesh.node_count())};
  LargeVector<double>& values = equations.values;
  return ForEachChunk(team, std::ssize(values), kChunkElements, [&](int64_t first, int64_t end) {
    std::fill(values.data() + first, values.data() + end, 0.0);
  });
}

}  // namespace

absl::Status AddElements(Team& team, const Mesh& mesh, const Elements& elements,
                         const Totals& totals) {
  return elements.loads.type() == ElementType::kF32
             ? AddElementsOf<float>(team, mesh, elements, totals)
             : AddElementsOf<double>(team, mesh, elements, totals);
}

TaskStream Assemble(HostSteps* steps, const Mesh* mesh, Integrand integrand, Equations* equations,
                    double* volume) {
  std::shared_ptr<Buffer> points;
  const HostSteps::Work begin = [&](Team& team) -> absl::Status {
    HETD_ASSIGN_OR_RETURN(points, PointsIn(team, *mesh, integrand.type));
    return SetToZero(team, *mesh, *equations);
  };
  const std::vector<Operand> none;
  co_yield Group(steps->Run(none, begin));
  if (!steps->ok()) co_return;
  *volume = 0;
  const Totals system = {absl::MakeSpan(equations->values), absl::MakeSpan(equations->rhs), volume};
  co_yield Group(AddCells(steps, mesh, Tile::Of(*points), &integrand, system));
  if (!integrand.has_row_sums) co_return;

  // K 1 is the load that the first column of C gives in the place of d.
  const Integrand first_column = {integrand.type, [&](int64_t cell, double* c) {
                                    integrand.coefficients(cell, c);
                                    for (int a = 0; a < 4; ++a) c[kSource + a] = c[4 * a];
                                    std::fill_n(c, kSource, 0.0);
                                  }};
  double same_volume = 0;
  const Totals sums = {{}, absl::MakeSpan(equations->sums), &same_volume};
  co_yield Group(AddCells(steps, mesh, Tile::Of(*points), &first_column, sums));
}

}  // namespace hetd::fem
