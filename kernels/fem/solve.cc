#include "kernels/fem/solve.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <memory>
#include <optional>
#include <utility>

#include "base/fem/conditions.h"
#include "base/status_macros.h"
#include "kernels/fem/assembly.h"
#include "kernels/fem/boundary_layers.h"
#include "kernels/fem/maximum_principle.h"

namespace hetd::fem {
namespace {

using prepared::HostSteps;
using scheduler::ElementType;
using scheduler::Group;
using scheduler::TaskStream;

// Its streams do nothing once a step has failed.
class Solver {
 public:
  Solver(HostSteps& steps, const PreparedMesh& prepared, Problem& problem,
         const SolveOptions& options, const sparse::Limits& limits, Solution& solution)
      : steps_(steps),
        prepared_(prepared),
        problem_(problem),
        options_(options),
        limits_(limits),
        solution_(solution) {}

  TaskStream Run() {
    const ElementType asked = options_.type;
    co_yield OnHost(&Solver::Survey);
    co_yield Group(AssemblePlain());
    if (traits_.upwinded_cells > 0) {
      co_yield Group(SolveWithUpwinding());
    } else {
      co_yield Group(SolveWithoutUpwinding());
    }
    co_yield OnHost(&Solver::FindFlows);
    if (options_.type == asked) co_return;
    solution_.outcome.warnings.emplace_back(
        "the contrast between the cells is too high for f32, so it was solved in f64");
  }

 private:
  TaskStream SolveWithUpwinding() {
    co_yield OnHost(&Solver::FindLayersAndBounds);
    co_yield OnHost(&Solver::CheckInlet);
    co_yield Group(AddLayers());
    co_yield Group(SolveEquations(/*is_forced=*/true, &solution_.u));
    if (steps_.ok() && layers_->AreOnlyError(solution_.u.values)) {
      extended_.reset();
      co_yield Group(SolveEquations(/*is_forced=*/true, &solution_.u));
    }
    co_yield Group(KeepWithinBounds());
  }

  // A mesh that resolves the problem keeps the plain method's solution.
  TaskStream SolveWithoutUpwinding() {
    co_yield Group(SolveEquations(/*is_forced=*/true, &solution_.u));
    if (!options_.stabilises || !traits_.HasAny(kConvection | kAnyReaction)) co_return;
    co_yield OnHost(&Solver::FindLayersAndBounds);
    co_yield OnHost(&Solver::LookForOvershoot);
    if (!steps_.ok() || !overshoots_) co_return;
    if (!layers_->empty()) {
      PreciseField u;
      co_yield Group(AddLayers());
      co_yield Group(SolveEquations(/*is_forced=*/true, &u));
      if (steps_.ok() && !layers_->AreOnlyError(u.values)) solution_.u = std::move(u);
    }
    co_yield Group(KeepWithinBounds());
  }

  TaskStream AssemblePlain() {
    co_yield Group(AssembleScalar(&steps_, &prepared_, &problem_, traits_, options_.type, &plain_));
    const HostSteps::Work check = [this](Team& team) {
      return WithFilms(plain_.equations, [&] { return CheckDetermined(team); });
    };
    co_yield OnHost(check);
    solution_.volume = plain_.volume;
  }

  TaskStream AddLayers() {
    if (!steps_.ok() || layers_->empty()) co_return;
    std::array<Equations, BoundaryLayers::kTerms> terms;
    for (int term = 0; term < BoundaryLayers::kTerms; ++term) {
      const Integrand integrand = {
          options_.type,
          [this, term](int64_t cell, double* c) { layers_->CoefficientsOf(term, cell, c); },
          term == BoundaryLayers::kTransport && traits_.has_row_sums()};
      double volume = 0;
      co_yield Group(Assemble(&steps_, &layers_->mesh(), integrand, &terms[term], &volume));
    }
    const HostSteps::Work extend = [&](Team& team) -> absl::Status {
      HETD_ASSIGN_OR_RETURN(extended_, layers_->Extend(team, plain_.equations, terms));
      return absl::OkStatus();
    };
    co_yield OnHost(extend);
  }

  // Sets `u` to all the unknowns, of which the mesh's nodes are the first.
  TaskStream SolveEquations(bool is_forced, PreciseField* u) {
    std::optional<LinearSolve> system;
    Equations& cells = extended_ ? *extended_ : plain_.equations;
    const HostSteps::Work prepare = [&](Team& team) {
      return WithFilms(cells, [&]() -> absl::Status {
        HETD_ASSIGN_OR_RETURN(
            system, LinearSolve::Create(team, problem_.mesh, cells, problem_.fixed, is_forced,
                                        traits_, options_));
        return absl::OkStatus();
      });
    };
    const HostSteps::Work measure = [&](Team& team) -> absl::Status {
      HETD_ASSIGN_OR_RETURN(flows_, plain_.FlowsOf(team, cells, *u, problem_.ambients, is_forced));
      return absl::OkStatus();
    };
    co_yield OnHost(prepare);
    if (!steps_.ok()) co_return;
    if (system->needs_f64()) {
      options_.type = ElementType::kF64;
      co_yield Group(AssemblePlain());
      if (extended_) co_yield Group(AddLayers());
      co_yield Group(SolveEquations(is_forced, u));
      co_return;
    }
    sparse::Outcome outcome = {};
    co_yield Group(system->Iterate(&steps_, limits_, &outcome, u));
    co_yield Group(
        system->Refine(&steps_, &measure, &flows_.residual, /*past_span=*/0, limits_, &outcome, u));
    const int64_t iterations = solution_.outcome.iterations + outcome.iterations;
    if (is_forced) solution_.outcome = std::move(outcome);
    solution_.outcome.iterations = iterations;
  }

  TaskStream KeepWithinBounds() {
    bool needs_unforced = false;
    PreciseField unforced;
    const HostSteps::Work judge = [&](Team&) {
      needs_unforced = principle_->NeedsUnforced(solution_.u.values);
      return absl::OkStatus();
    };
    const HostSteps::Work cut_off = [&](Team&) {
      principle_->CutOff(unforced.values, solution_.u);
      return absl::OkStatus();
    };
    co_yield OnHost(judge);
    if (needs_unforced) co_yield Group(SolveEquations(/*is_forced=*/false, &unforced));
    co_yield OnHost(cut_off);
  }

  absl::Status Survey(Team& team) {
    HETD_ASSIGN_OR_RETURN(traits_,
                          SurveyCoefficients(team, problem_, options_.type == ElementType::kF32,
                                             options_.stabilises));
    solution_.upwinded_cells = traits_.upwinded_cells;
    solution_.method = &options_.MethodFor(traits_);
    return absl::OkStatus();
  }

  absl::Status CheckDetermined(Team& team) {
    const Mesh& mesh = problem_.mesh;
    const Pattern pattern = mesh.pattern();
    const Equations& equations = plain_.equations;
    const auto cell_at = [&](int64_t node) { return mesh.NameOf(mesh.CellsAround(node).front()); };
    const auto is_blank = [&](int64_t row) {
      return !pattern.IsUnused(row) && !problem_.IsFixed(row) &&
             std::all_of(equations.values.data() + pattern.starts[row],
                         equations.values.data() + pattern.starts[row + 1],
                         [](double value) { return value == 0; });
    };
    HETD_ASSIGN_OR_RETURN(const int64_t row,
                          FindFirst(team, pattern.rows(), kChunkCells, is_blank));
    if (row < pattern.rows()) {
      return absl::InvalidArgumentError(
          cell_at(row) + " and its neighbours have no diffusion, convection or reaction, so " +
          "nothing determines u there");
    }
    const auto is_held = [&](int32_t node) {
      return problem_.IsFixed(node) || equations.sums[node] != 0;
    };
    return CheckEveryPartHeld(pattern, is_held, cell_at);
  }

  absl::Status FindLayersAndBounds(Team& team) {
    HETD_ASSIGN_OR_RETURN(layers_, BoundaryLayers::Find(team, problem_));
    HETD_ASSIGN_OR_RETURN(principle_, MaximumPrinciple::Create(team, problem_, plain_.films));
    return absl::OkStatus();
  }

  absl::Status CheckInlet(Team&) {
    if (!layers_->are_all_at_outlets() || principle_->allows_one_value() ||
        traits_.HasAny(kHoldsAgainstFlow)) {
      return absl::OkStatus();
    }
    return absl::InvalidArgumentError(
        "u is fixed only where the flow leaves, and diffusion is too weak to carry that "
        "upstream, so u must also be fixed where the flow enters");
  }

  absl::Status LookForOvershoot(Team& team) {
    if (!layers_->has_coarse_cells()) return absl::OkStatus();
    return WithFilms(plain_.equations, [&]() -> absl::Status {
      HETD_ASSIGN_OR_RETURN(const bool is_repelled, layers_->AnyRepels(team, plain_.equations));
      overshoots_ = is_repelled || principle_->IsBrokenBy(solution_.u.values);
      return absl::OkStatus();
    });
  }

  absl::Status FindFlows(Team& team) {
    PreciseField& u = solution_.u;
    u.values.resize(problem_.mesh.node_count());
    u.remainders.resize(u.values.size());
    if (principle_) {  // Otherwise the last ones that were measured are those of u.
      HETD_ASSIGN_OR_RETURN(flows_, plain_.FlowsOf(team, plain_.equations, u, problem_.ambients));
    }
    solution_.TakeFlows(std::move(flows_), [this](int64_t node) { return problem_.IsFixed(node); });
    return absl::OkStatus();
  }

  absl::Status WithFilms(Equations& cells, absl::FunctionRef<absl::Status()> use) const {
    return plain_.films.WhileIn(cells, problem_.ambients, use);
  }

  Group OnHost(const HostSteps::Work& work) { return Group(steps_.Run({}, work)); }
  Group OnHost(absl::Status (Solver::*step)(Team&)) {
    return OnHost([this, step](Team& team) { return (this->*step)(team); });
  }

  HostSteps& steps_;
  const PreparedMesh& prepared_;
  Problem& problem_;
  SolveOptions options_;  // Their type may widen.
  const sparse::Limits limits_;
  Solution& solution_;

  Traits traits_;
  ScalarSystem plain_;
  std::optional<Equations> extended_;  // With the layers' unknowns. If set, it is what is solved.
  std::optional<BoundaryLayers> layers_;
  std::optional<MaximumPrinciple> principle_;
  Flows flows_;
  bool overshoots_ = false;
};

}  // namespace

void Solution::TakeFlows(Flows flows, absl::FunctionRef<bool(int64_t)> is_fixed) {
  reactions = std::move(flows.residual.net);
  for (int64_t node = 0; node < std::ssize(reactions); ++node)
    reactions[node] = is_fixed(node) ? 0 - reactions[node] : 0;
  inflows = std::move(flows.inflows);
  balance = flows.balance;
}

TaskStream Solve(HostSteps* steps, const PreparedMesh* prepared, Problem* problem,
                 SolveOptions options, sparse::Limits limits, Solution* solution) {
  Solver solver(*steps, *prepared, *problem, options, limits, *solution);
  co_yield Group(solver.Run());
}

}  // namespace hetd::fem
