// A whole finite-element problem: from the mesh and its conditions to the field.
#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "absl/strings/str_format.h"
#include "absl/time/clock.h"
#include "base/status_macros.h"
#include "client/sdk/boundary_layers.h"
#include "client/sdk/cell_geometry.h"
#include "client/sdk/convection.h"
#include "client/sdk/islands.h"
#include "client/sdk/maximum_principle.h"
#include "client/sdk/mesh_check.h"
#include "hetd/fem.h"

namespace hetd {
namespace {

using Method = IterationOptions::Method;
using internal::BoundaryLayers, internal::Equations, internal::kSource, internal::MaximumPrinciple;

bool AnySet(absl::Span<const double> coefficients, const auto& test) {
  for (size_t first = 0; first < coefficients.size(); first += kCoefficients) {
    if (test(&coefficients[first])) return true;
  }
  return false;
}

bool IsUnfitForCg(const double* c) {
  for (int k = 0; k < 16; ++k) {
    if (std::abs(c[k] - c[k % 4 * 4 + k / 4]) > 1e-12 * std::abs(c[k])) return true;
  }
  return c[0] < 0;
}

bool HasConvectionOrReaction(const double* c) {
  return c[0] != 0 || internal::VelocityOf(c) != internal::Point();
}

// A reaction can, a solid that conducts upstream, and the inlet of convection's conservative form.
bool CanHoldAgainstFlow(const double* c) {
  return c[0] != 0 || !HasConvectionOrReaction(c) || internal::HasConservativeForm(c);
}

// Whether rounding loses a cell's weak ties among its strong ones.
bool IsTooAnisotropic(const double* c) {
  const auto [least, most] = std::minmax({c[5], c[10], c[15]});
  return least < 1e-11 * most;
}

bool IsOneMaterialWithoutReaction(absl::Span<const double> coefficients) {
  return !AnySet(coefficients, [&](const double* c) {
    return c[0] != 0 || !std::equal(c, c + kSource, coefficients.begin());
  });
}

template <typename Real>
absl::Status AddLoads(const Mesh& mesh, const Integrals& integrals, std::vector<double>& sums) {
  for (size_t i = 0; i < mesh.blocks.size(); ++i) {
    if (!integrals.blocks[i]) continue;
    HETD_ASSIGN_OR_RETURN(const auto loads, integrals.blocks[i]->loads.Read<Real>());
    for (size_t at = 0; const int32_t node : mesh.blocks[i].nodes) sums[node] += loads.data()[at++];
  }
  return absl::OkStatus();
}

// The equations of the free nodes, for u less `offset`. No digits then go on a value that all nodes
// share, and the diagonal follows from the exact sum of its row. Unless `is_forced`, they leave
// out the sources and fluxes.
struct FreeSystem {
  FreeSystem(const Equations& equations, absl::Span<const double> fixed, bool is_forced) {
    const auto& [whole, whole_sums] = equations;
    double least = HUGE_VAL, most = -HUGE_VAL;
    std::vector<int32_t> numbers(fixed.size(), -1);
    for (int32_t node = 0; node < std::ssize(fixed); ++node) {
      least = std::fmin(least, fixed[node]);
      most = std::fmax(most, fixed[node]);
      if (!std::isnan(fixed[node]) || whole.starts[node + 1] - whole.starts[node] == 1) continue;
      numbers[node] = static_cast<int32_t>(nodes.size());
      nodes.push_back(node);
    }
    if (least <= most) offset = std::clamp(0.0, least, most);

    system.starts = {0};
    for (const int32_t node : nodes) {
      double& sum = sums.emplace_back(whole_sums[node]);
      double& rhs = system.rhs.emplace_back((is_forced ? whole.rhs[node] : 0) - offset * sum);
      double others = 0;
      for (int64_t at = whole.starts[node]; at < whole.starts[node + 1]; ++at) {
        const int32_t column = whole.columns[at];
        if (numbers[column] < 0) {
          sum -= whole.values[at];
          rhs -= whole.values[at] * (fixed[column] - offset);
          continue;
        }
        system.columns.push_back(numbers[column]);
        system.values.push_back(whole.values[at]);
        if (column != node) others += whole.values[at];
      }
      system.starts.push_back(std::ssize(system.values));
      system.values[internal::PlaceOf(system, numbers[node], numbers[node])] = sum - others;
    }
  }

  AssembledSystem system;
  std::vector<double> sums;
  std::vector<int32_t> nodes;  // Of the rows.
  double offset = 0;
};

class FemSolver {
 public:
  FemSolver(const Job& job, const FemProblem& problem, const FemOptions& options)
      : job_(job),
        problem_(problem),
        options_(options),
        type_(options.type),
        deadline_(absl::Now() + options.run.timeout) {}

  absl::StatusOr<FemSolution> Solve() && {
    if (std::ssize(problem_.fixed) != problem_.mesh.node_count() ||
        std::ranges::any_of(problem_.fixed, [](double value) { return std::isinf(value); })) {
      return absl::InvalidArgumentError("each node needs a finite value or NaN");
    }
    if (std::ranges::all_of(problem_.mesh.blocks, [](auto& block) { return block.nodes.empty(); }))
      return absl::InvalidArgumentError("the mesh has no cells");
    std::optional<Stabilised> stabilised;
    if (options_.stabilise) {
      HETD_ASSIGN_OR_RETURN(stabilised, Stabilise(problem_.mesh, problem_.coefficients));
    }
    mesh_ = stabilised ? stabilised->mesh : problem_.mesh;
    coefficients_ = stabilised ? stabilised->coefficients : problem_.coefficients;
    solution_.stabilised_cells = stabilised ? stabilised->cells : 0;
    solution_.method = options_.method.value_or(
        AnySet(coefficients_, IsUnfitForCg) ? Method::kBicgstab : Method::kCg);
    HETD_RETURN_IF_ERROR(stabilised ? SolveWithUpwinding() : SolveWithoutUpwinding());
    solution_.u.resize(problem_.fixed.size());
    return std::move(solution_);
  }

 private:
  RunOptions run_options() const {
    RunOptions options = options_.run;
    options.timeout = deadline_ - absl::Now();
    return options;
  }

  absl::StatusOr<Integrals> IntegrateOver(const Mesh& mesh, absl::Span<const double> coefficients) {
    HETD_ASSIGN_OR_RETURN(Integrals integrals,
                          Integrate(job_, mesh, coefficients, type_, run_options()));
    solution_.runs.push_back(integrals.run);
    return integrals;
  }

  absl::StatusOr<Equations> EquationsOf(const Mesh& mesh, absl::Span<const double> coefficients) {
    Equations equations;
    {
      HETD_ASSIGN_OR_RETURN(const Integrals integrals, IntegrateOver(mesh, coefficients));
      HETD_ASSIGN_OR_RETURN(equations.system, Assemble(mesh, integrals));
    }
    equations.sums.resize(mesh.node_count());
    if (!AnySet(coefficients,
                [](const double* c) { return c[0] != 0 || internal::HasConservativeForm(c); })) {
      return equations;
    }
    // K 1 is the load that the first column of C gives in the place of d.
    std::vector<double> columns(coefficients.size());
    for (size_t first = 0; first < columns.size(); first += kCoefficients) {
      for (size_t a = 0; a < 4; ++a) columns[first + kSource + a] = coefficients[first + 4 * a];
    }
    HETD_ASSIGN_OR_RETURN(const Integrals integrals, IntegrateOver(mesh, columns));
    const auto add = type_ == ElementType::kF32 ? AddLoads<float> : AddLoads<double>;
    HETD_RETURN_IF_ERROR(add(mesh, integrals, equations.sums));
    return equations;
  }

  absl::Status Build() {
    HETD_ASSIGN_OR_RETURN(equations_, EquationsOf(mesh_, coefficients_));
    AssembledSystem& system = equations_.system;
    HETD_RETURN_IF_ERROR(internal::CheckGlued(system));
    for (const Flux& flux : problem_.fluxes) {
      HETD_RETURN_IF_ERROR(system.AddFlux(mesh_, flux.faces, flux.nodes_each, flux.value));
    }
    solution_.volume = system.volume;
    solution_.entries = std::ssize(system.values);
    HETD_RETURN_IF_ERROR(CheckHeld());
    return AddLayers();
  }

  absl::Status AddLayers() {
    if (!layers_ || layers_->empty()) return absl::OkStatus();
    std::array<Equations, BoundaryLayers::kTerms> terms;
    for (int term = 0; term < BoundaryLayers::kTerms; ++term) {
      HETD_ASSIGN_OR_RETURN(terms[term], EquationsOf(layers_->mesh(), layers_->coefficients(term)));
    }
    equations_ = layers_->Extend(equations_, terms);
    return absl::OkStatus();
  }

  // Of a cell that has the node.
  std::string CellAt(int32_t node) const {
    std::string name;
    internal::ForEachCell(mesh_, [&](internal::CellRef cell) {
      if (name.empty() && std::ranges::count(cell.NodesIn(mesh_), node) > 0)
        name = cell.NameIn(mesh_);
    });
    return name;
  }

  absl::Status CheckHeld() const {
    const AssembledSystem& system = equations_.system;
    const auto is_fixed = [&](int32_t row) { return !std::isnan(problem_.fixed[row]); };
    for (int32_t row = 0; row < std::ssize(system.rhs); ++row) {
      const auto values = absl::MakeConstSpan(system.values.data() + system.starts[row],
                                              system.values.data() + system.starts[row + 1]);
      if (values.size() > 1 && !is_fixed(row) &&
          std::ranges::all_of(values, [](double value) { return value == 0; })) {
        return absl::InvalidArgumentError(
            CellAt(row) + " and its neighbours have no diffusion, convection or reaction, so " +
            "nothing determines u there");
      }
    }
    const std::optional<int32_t> node = internal::FindFloatingNode(
        system, [&](int32_t row) { return is_fixed(row) || equations_.sums[row] != 0; });
    return node ? internal::Floating(CellAt(*node)) : absl::OkStatus();
  }

  absl::Status SolveWithUpwinding() {
    layers_.emplace(problem_);
    HETD_RETURN_IF_ERROR(Build());
    const MaximumPrinciple principle(problem_);
    if (layers_->are_all_at_outlets() && !principle.allows_one_value() &&
        !AnySet(problem_.coefficients, CanHoldAgainstFlow)) {
      return absl::InvalidArgumentError(
          "u is fixed only where the flow leaves, and diffusion is too weak to carry that "
          "upstream, so u must also be fixed where the flow enters");
    }
    HETD_ASSIGN_OR_RETURN(solution_.u, SolveEquations(/*is_forced=*/true));
    if (layers_->AreOnlyError(solution_.u)) {
      layers_.reset();
      HETD_RETURN_IF_ERROR(Build());
      HETD_ASSIGN_OR_RETURN(solution_.u, SolveEquations(/*is_forced=*/true));
    }
    return KeepWithin(principle);
  }

  // A mesh that resolves the problem keeps the plain method's solution.
  absl::Status SolveWithoutUpwinding() {
    HETD_RETURN_IF_ERROR(Build());
    HETD_ASSIGN_OR_RETURN(solution_.u, SolveEquations(/*is_forced=*/true));
    if (!options_.stabilise || !AnySet(coefficients_, HasConvectionOrReaction) ||
        !layers_.emplace(problem_).has_coarse_cells()) {
      return absl::OkStatus();
    }
    const MaximumPrinciple principle(problem_);
    if (!principle.IsBrokenBy(solution_.u) && !layers_->AnyRepels(equations_.system))
      return absl::OkStatus();
    if (!layers_->empty()) {
      HETD_RETURN_IF_ERROR(AddLayers());
      HETD_ASSIGN_OR_RETURN(std::vector<double> u, SolveEquations(/*is_forced=*/true));
      if (!layers_->AreOnlyError(u)) solution_.u = std::move(u);
    }
    return KeepWithin(principle);
  }

  absl::Status KeepWithin(const MaximumPrinciple& principle) {
    std::vector<double> unforced;
    if (principle.NeedsUnforced(solution_.u)) {
      IterationReport report = solution_.iteration;  // Only the iterations are added to it.
      HETD_ASSIGN_OR_RETURN(unforced, SolveEquations(/*is_forced=*/false));
      report.iterations = solution_.iteration.iterations;
      solution_.iteration = std::move(report);
    }
    principle.CutOff(unforced, solution_.u);
    return absl::OkStatus();
  }

  // For all their unknowns, of which the mesh's nodes are the first.
  absl::StatusOr<std::vector<double>> SolveEquations(bool is_forced) {
    std::vector<double> u(problem_.fixed.begin(), problem_.fixed.end());
    u.resize(equations_.sums.size(), NAN);
    const FreeSystem free(equations_, u, is_forced);
    std::ranges::replace_if(u, [](double value) { return std::isnan(value); }, 0);
    if (free.nodes.empty()) return u;
    const bool is_f32 = type_ == ElementType::kF32;
    HETD_ASSIGN_OR_RETURN(std::optional<SparseMatrix> a,
                          SparseMatrix::Create(job_, free.system.matrix(), type_));
    std::optional<internal::Islands> islands;
    // Flat prisms and hexahedra hide the contrast, and their strong ties cancel among themselves.
    // In one material, islands of them would only slow the iteration.
    const bool is_plain =
        !is_f32 && !a->contrast() && IsOneMaterialWithoutReaction(problem_.coefficients);
    if (!is_plain && a->contrast().value_or(HUGE_VAL) > (is_f32 ? 1e3 : 1e5) &&
        !AnySet(coefficients_, IsTooAnisotropic)) {
      islands.emplace(free.system, free.sums);
    }

    std::vector<double> x;
    if (!islands || islands->empty()) {
      HETD_ASSIGN_OR_RETURN(
          x, is_f32 ? Iterate<float>(*a, free.system.rhs) : Iterate<double>(*a, free.system.rhs));
    } else if (is_f32) {
      a.reset();
      type_ = ElementType::kF64;
      HETD_RETURN_IF_ERROR(Build());
      return SolveEquations(is_forced);
    } else {
      a.reset();
      const AssembledSystem system = islands->Transform(free.system, free.sums);
      HETD_ASSIGN_OR_RETURN(a, SparseMatrix::Create(job_, system.matrix()));
      HETD_ASSIGN_OR_RETURN(x, Iterate<double>(*a, system.rhs));
      x = islands->Restore(x);
    }
    for (size_t i = 0; i < x.size(); ++i) u[free.nodes[i]] = free.offset + x[i];
    return u;
  }

  template <typename T>
  absl::StatusOr<std::vector<double>> Iterate(const SparseMatrix& a, const std::vector<double>& b) {
    HETD_ASSIGN_OR_RETURN(const auto vectors, job_.CreateBuffers({type_, a.rows()}, 2));
    {
      HETD_ASSIGN_OR_RETURN(const View<T> view, vectors[0].template Overwrite<T>());
      std::ranges::copy(b, view.data());
    }
    const double tolerance = options_.ToleranceIn(type_);
    const IterationOptions options = {solution_.method, options_.jacobi, tolerance,
                                      options_.most_iterations};
    HETD_ASSIGN_OR_RETURN(const auto solver, IterativeSolver::Create(job_, a, options));
    HETD_ASSIGN_OR_RETURN(
        IterationReport report,
        solver.Solve(job_, vectors[0], vectors[1], run_options(), options_.on_progress));
    HETD_ASSIGN_OR_RETURN(const View<const T> view, vectors[1].template Read<T>());
    report.run.bytes_copied += view.bytes_copied();
    solution_.runs.push_back(report.run);

    // Only a user's own tolerance is worth a word whenever rounding keeps the residual above it.
    if (!options_.tolerance && report.relative_residual <= 1e-5) {
      std::erase_if(report.warnings, [](auto& text) { return text.starts_with("rounding in"); });
    }
    if (type_ != options_.type) {
      report.warnings.emplace_back(
          "the contrast between the cells is too high for f32, so it was solved in f64");
    }
    report.iterations += solution_.iteration.iterations;
    solution_.iteration = std::move(report);
    return std::vector<double>(view.flat().begin(), view.flat().end());
  }

  const Job& job_;
  const FemProblem& problem_;
  const FemOptions& options_;
  ElementType type_;
  const absl::Time deadline_;
  Mesh mesh_;
  absl::Span<const double> coefficients_;
  std::optional<BoundaryLayers> layers_;
  Equations equations_;
  FemSolution solution_;
};

}  // namespace

absl::StatusOr<FemSolution> SolveFem(const Job& job, const FemProblem& problem,
                                     const FemOptions& options) {
  return FemSolver(job, problem, options).Solve();
}

}  // namespace hetd
