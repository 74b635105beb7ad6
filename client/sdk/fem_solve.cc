// A whole finite-element problem: from the mesh and its conditions to the field.
#include <algorithm>
#include <cmath>
#include <utility>

#include "absl/strings/str_format.h"
#include "absl/time/clock.h"
#include "base/status_macros.h"
#include "client/sdk/cell_geometry.h"
#include "client/sdk/convection.h"
#include "client/sdk/islands.h"
#include "client/sdk/iteration_warnings.h"
#include "client/sdk/mesh_check.h"
#include "hetd/fem.h"

namespace hetd {
namespace {

using Method = IterationOptions::Method;

constexpr int kSource = 16;
constexpr int kMostUpwindings = 8;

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

// The equations of the free nodes, for u less `offset`. No digits then go on a value that all nodes
// share, and the diagonal follows from the exact sum of its row. Unless `is_forced`, they leave
// out the sources and fluxes.
struct FreeSystem {
  FreeSystem(const AssembledSystem& whole, absl::Span<const double> whole_sums,
             absl::Span<const double> fixed, bool is_forced) {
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
    std::optional<Stabilised> stabilised;
    if (options_.stabilise) {
      HETD_ASSIGN_OR_RETURN(stabilised, Stabilise(problem_.mesh, problem_.coefficients));
    }
    mesh_ = stabilised ? stabilised->mesh : problem_.mesh;
    coefficients_ = stabilised ? stabilised->coefficients : problem_.coefficients;
    HETD_RETURN_IF_ERROR(Build());
    solution_.method = options_.method.value_or(
        AnySet(coefficients_, IsUnfitForCg) ? Method::kBicgstab : Method::kCg);
    for (const double value : problem_.fixed) solution_.u.push_back(std::isnan(value) ? 0 : value);
    HETD_RETURN_IF_ERROR(SolveOnce(solution_.u, /*has_guess=*/false));
    if (!options_.stabilise) return std::move(solution_);

    if (!stabilised) stabilised.emplace();
    solution_.stabilised_cells = stabilised->cells;
    internal::Upwinder upwinder(problem_, std::move(stabilised->is_touched));
    for (int round = 0; round < kMostUpwindings; ++round) {
      std::vector<double> unforced;
      if (upwinder.NeedsUnforced(solution_.u)) {
        unforced = solution_.u;
        HETD_RETURN_IF_ERROR(SolveUnforced(unforced));
      }
      if (!upwinder.Mend(solution_.u, unforced, system_)) break;
      HETD_RETURN_IF_ERROR(SolveOnce(solution_.u, /*has_guess=*/true));
    }
    return std::move(solution_);
  }

 private:
  RunOptions run_options() const {
    RunOptions options = options_.run;
    options.timeout = deadline_ - absl::Now();
    return options;
  }

  absl::StatusOr<Integrals> IntegrateWith(absl::Span<const double> coefficients) {
    HETD_ASSIGN_OR_RETURN(Integrals integrals,
                          Integrate(job_, mesh_, coefficients, type_, run_options()));
    solution_.runs.push_back(integrals.run);
    return integrals;
  }

  absl::Status Build() {
    {
      HETD_ASSIGN_OR_RETURN(const Integrals integrals, IntegrateWith(coefficients_));
      HETD_ASSIGN_OR_RETURN(system_, Assemble(mesh_, integrals));
    }
    HETD_RETURN_IF_ERROR(internal::CheckGlued(system_));
    for (const Flux& flux : problem_.fluxes) {
      HETD_RETURN_IF_ERROR(system_.AddFlux(mesh_, flux.faces, flux.nodes_each, flux.value));
    }
    solution_.volume = system_.volume;
    solution_.entries = std::ssize(system_.values);
    HETD_RETURN_IF_ERROR(SumRows());
    return CheckHeld();
  }

  // K 1 is the load that the first column of C gives in the place of d.
  absl::Status SumRows() {
    sums_.assign(system_.rhs.size(), 0);
    if (!AnySet(coefficients_, [](const double* c) {
          return c[0] != 0 || c[4] != 0 || c[8] != 0 || c[12] != 0;
        })) {
      return absl::OkStatus();
    }
    std::vector<double> columns(coefficients_.size());
    for (size_t first = 0; first < columns.size(); first += kCoefficients) {
      for (size_t a = 0; a < 4; ++a) columns[first + kSource + a] = coefficients_[first + 4 * a];
    }
    HETD_ASSIGN_OR_RETURN(const Integrals integrals, IntegrateWith(columns));
    return type_ == ElementType::kF32 ? AddLoads<float>(integrals) : AddLoads<double>(integrals);
  }

  template <typename Real>
  absl::Status AddLoads(const Integrals& integrals) {
    for (size_t i = 0; i < mesh_.blocks.size(); ++i) {
      if (!integrals.blocks[i]) continue;
      HETD_ASSIGN_OR_RETURN(const auto loads, integrals.blocks[i]->loads.Read<Real>());
      for (size_t at = 0; const int32_t node : mesh_.blocks[i].nodes)
        sums_[node] += loads.data()[at++];
    }
    return absl::OkStatus();
  }

  absl::Status CheckHeld() const {
    const std::optional<int32_t> node = internal::FindFloatingNode(
        system_, [&](int32_t row) { return !std::isnan(problem_.fixed[row]) || sums_[row] != 0; });
    if (!node) return absl::OkStatus();
    std::string name;
    internal::ForEachCell(mesh_, [&](internal::CellRef cell) {
      if (name.empty() && std::ranges::count(cell.NodesIn(mesh_), *node) > 0)
        name = cell.NameIn(mesh_);
    });
    return internal::Floating(name);
  }

  // Only its iterations go into the report.
  absl::Status SolveUnforced(std::vector<double>& u) {
    IterationReport report = solution_.iteration;
    HETD_RETURN_IF_ERROR(SolveOnce(u, /*has_guess=*/true, /*is_forced=*/false));
    report.iterations = solution_.iteration.iterations;
    solution_.iteration = std::move(report);
    return absl::OkStatus();
  }

  absl::Status SolveOnce(std::vector<double>& u, bool has_guess, bool is_forced = true) {
    const FreeSystem free(system_, sums_, problem_.fixed, is_forced);
    if (free.nodes.empty()) return absl::OkStatus();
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

    std::vector<double> x(free.nodes.size());
    if (!islands || islands->empty()) {
      for (size_t i = 0; i < x.size() && has_guess; ++i) x[i] = u[free.nodes[i]] - free.offset;
      HETD_RETURN_IF_ERROR(is_f32 ? Iterate<float>(*a, free.system.rhs, x)
                                  : Iterate<double>(*a, free.system.rhs, x));
    } else if (is_f32) {
      a.reset();
      type_ = ElementType::kF64;
      HETD_RETURN_IF_ERROR(Build());
      return SolveOnce(u, has_guess, is_forced);
    } else {
      a.reset();
      const AssembledSystem system = islands->Transform(free.system, free.sums);
      HETD_ASSIGN_OR_RETURN(a, SparseMatrix::Create(job_, system.matrix()));
      HETD_RETURN_IF_ERROR(Iterate<double>(*a, system.rhs, x));
      x = islands->Restore(x);
    }
    for (size_t i = 0; i < x.size(); ++i) u[free.nodes[i]] = free.offset + x[i];
    return absl::OkStatus();
  }

  template <typename T>
  absl::Status Iterate(const SparseMatrix& a, const std::vector<double>& b,
                       std::vector<double>& x) {
    HETD_ASSIGN_OR_RETURN(const auto vectors, job_.CreateBuffers({type_, a.rows()}, 2));
    for (int i = 0; i < 2; ++i) {
      HETD_ASSIGN_OR_RETURN(const View<T> view, vectors[i].template Overwrite<T>());
      std::ranges::copy(i == 0 ? b : x, view.data());
    }
    const double tolerance = options_.ToleranceIn(type_);
    IterationOptions options = {solution_.method, options_.jacobi, tolerance,
                                options_.most_iterations};
    HETD_ASSIGN_OR_RETURN(const auto solver, IterativeSolver::Create(job_, a, options));
    HETD_ASSIGN_OR_RETURN(
        IterationReport report,
        solver.Solve(job_, vectors[0], vectors[1], run_options(), options_.on_progress));
    HETD_ASSIGN_OR_RETURN(const View<const T> view, vectors[1].template Read<T>());
    std::ranges::copy(view.flat(), x.begin());
    report.run.bytes_copied += view.bytes_copied();
    solution_.runs.push_back(report.run);

    options.tolerance = options_.tolerance;
    report.warnings = internal::WarningsFor(report, options, type_);
    if (type_ != options_.type) {
      report.warnings.emplace_back(
          "the contrast between the cells is too high for f32, so it was solved in f64");
    }
    report.iterations += solution_.iteration.iterations;
    solution_.iteration = std::move(report);
    return absl::OkStatus();
  }

  const Job& job_;
  const FemProblem& problem_;
  const FemOptions& options_;
  ElementType type_;
  const absl::Time deadline_;
  Mesh mesh_;
  absl::Span<const double> coefficients_;
  AssembledSystem system_;
  std::vector<double> sums_;  // Of its rows, without the rounding of what cancels.
  FemSolution solution_;
};

}  // namespace

absl::StatusOr<FemSolution> SolveFem(const Job& job, const FemProblem& problem,
                                     const FemOptions& options) {
  return FemSolver(job, problem, options).Solve();
}

}  // namespace hetd
