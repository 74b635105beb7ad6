// Puts a caller's mesh in buffers, and has its cells integrated.
#include <algorithm>

#include "base/fem/cell.h"
#include "base/fem/checks.h"
#include "base/status_macros.h"
#include "client/sdk/mesh_check.h"
#include "client/sdk/run_to_end.h"
#include "hetd/fem.h"

namespace hetd {
namespace {

template <typename Real>
class Integrator {
 public:
  Integrator(const Job& job, const Mesh& mesh, absl::Span<const double> coefficients)
      : job_(job), mesh_(mesh), coefficients_(coefficients) {}

  absl::StatusOr<Integrals> Run(const RunOptions& options) {
    HETD_RETURN_IF_ERROR(fem::CheckFinite("points", mesh_.points, sizeof(Real) == 4));
    HETD_RETURN_IF_ERROR(fem::CheckFinite("coefficients", coefficients_, sizeof(Real) == 4));
    // Only differences count, and in f32 those of a mesh far from the origin would lose digits.
    HETD_ASSIGN_OR_RETURN(
        const Tile points,
        Store<Real>("points", 3, mesh_.node_count(), [&](int64_t m, int64_t node) {
          return mesh_.points[3 * node + m] - (sizeof(Real) == 4 ? mesh_.points[m] : 0);
        }));
    Integrals integrals;
    for (int64_t before = 0; const CellBlock& block : mesh_.blocks) {
      integrals.blocks.emplace_back();
      if (block.size() == 0) continue;
      HETD_ASSIGN_OR_RETURN(integrals.blocks.back(), AddBlock(points, block, before));
      before += block.size();
    }
    const hetd::Run run = internal::SubmitUntimed(job_, graph_, options);
    const absl::Status status =
        internal::Follow(run, absl::Now() + options.timeout, {}, options.is_cancelled);
    if (absl::IsInvalidArgument(status) && run.report().tasks > 0)
      HETD_RETURN_IF_ERROR(NameBadCell(integrals));
    HETD_RETURN_IF_ERROR(status);
    integrals.run = run.report();
    return integrals;
  }

 private:
  template <typename T>
  absl::StatusOr<Tile> Store(const char* name, int64_t rows, int64_t cols, const auto& at) {
    HETD_ASSIGN_OR_RETURN(const Buffer buffer, job_.CreateMatrix<T>(rows, cols, {.name = name}));
    HETD_ASSIGN_OR_RETURN(const View<T> view, buffer.Overwrite<T>());
    for (int64_t col = 0; col < cols; ++col) {
      for (int64_t row = 0; row < rows; ++row)
        view.data()[col * rows + row] = static_cast<T>(at(row, col));
    }
    return inputs_.emplace_back(buffer).tile();
  }

  absl::StatusOr<Elements> AddBlock(const Tile& points, const CellBlock& block, int64_t before) {
    const int64_t size = block.size(), sets = std::ssize(coefficients_) / kCoefficients;
    const int nodes = block.nodes_each();
    HETD_ASSIGN_OR_RETURN(const Buffer matrices,
                          job_.CreateMatrix<Real>(nodes * nodes, size, {.name = "matrices"}));
    HETD_ASSIGN_OR_RETURN(const Buffer loads,
                          job_.CreateMatrix<Real>(nodes, size, {.name = "loads"}));
    HETD_ASSIGN_OR_RETURN(const Buffer volumes,
                          job_.CreateMatrix<Real>(1, size, {.name = "volumes"}));
    HETD_ASSIGN_OR_RETURN(const Tile cells,
                          Store<int32_t>("cells", nodes, size, [&](int64_t i, int64_t cell) {
                            return block.nodes[cell * nodes + i];
                          }));
    // A large table is laid out by cell, so that a batch moves only its own part.
    const bool is_by_cell = sets > 1 && (block.sets.empty() || sets >= size);
    HETD_ASSIGN_OR_RETURN(const Tile table,
                          Store<Real>("coefficients", kCoefficients, is_by_cell ? size : sets,
                                      [&](int64_t k, int64_t at) {
                                        const int64_t set = !is_by_cell          ? at
                                                            : block.sets.empty() ? before + at
                                                                                 : block.sets[at];
                                        return coefficients_[set * kCoefficients + k];
                                      }));
    std::optional<Tile> numbers;
    if (sets > 1 && !is_by_cell) {
      HETD_ASSIGN_OR_RETURN(numbers, Store<int32_t>("sets", 1, size, [&](int64_t, int64_t cell) {
                              return block.sets[cell];
                            }));
    }
    Elements elements{matrices, loads, volumes};
    graph_.Add(IntegrateCells(points, cells, table, elements, numbers, block.dimension()));
    return elements;
  }

  absl::Status NameBadCell(const Integrals& integrals) const {
    for (size_t i = 0; i < mesh_.blocks.size(); ++i) {
      if (!integrals.blocks[i]) continue;
      HETD_ASSIGN_OR_RETURN(const auto volumes, integrals.blocks[i]->volumes.Read<Real>());
      const int64_t cell = std::find_if(volumes.data(), volumes.data() + volumes.cols(),
                                        [](Real volume) { return !(volume > 0); }) -
                           volumes.data();
      if (cell == volumes.cols()) continue;
      return absl::InvalidArgumentError(fem::CellName(i, cell, mesh_.blocks[i].tags) +
                                        " is tangled or flat");
    }
    return absl::OkStatus();
  }

  const Job& job_;
  const Mesh& mesh_;
  const absl::Span<const double> coefficients_;
  std::vector<Buffer> inputs_;
  Graph graph_;
};

}  // namespace

absl::StatusOr<Integrals> Integrate(const Job& job, const Mesh& mesh,
                                    absl::Span<const double> coefficients, ElementType type,
                                    const RunOptions& options) {
  HETD_RETURN_IF_ERROR(internal::CheckMesh(mesh, coefficients));
  if (type == ElementType::kF32) return Integrator<float>(job, mesh, coefficients).Run(options);
  if (type == ElementType::kF64) return Integrator<double>(job, mesh, coefficients).Run(options);
  return absl::InvalidArgumentError("cells are integrated in f32 or f64");
}

}  // namespace hetd
