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
#include "kernels/fem/linear_solve.h"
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
  Solver(HostSteps& steps, const PreparedMesh& prepared, const Problem& problem,
         const SolveOptions& options, Solution& solution)
      : steps_(steps),
        prepared_(prepared),
        problem_(problem),
        options_(options),
        solution_(solution),
        type_(options.type) {}

  TaskStream Run() {
    co_yield OnHost(&Solver::Survey);
    co_yield Group(AssemblePlain());
    if (traits_.upwinded_cells > 0) {
      co_yield Group(SolveWithUpwinding());
    } else {
      co_yield Group(SolveWithoutUpwinding());
    }
    solution_.u.resize(problem_.mesh.node_count());
    if (type_ == options_.type) co_return;
    solution_.outcome.warnings.emplace_back(
        "the contrast between the cells is too high for f32, so it was solved in f64");
  }

 private:
  TaskStream SolveWithUpwinding() {
    co_yield OnHost(&Solver::FindLayersAndBounds);
    co_yield OnHost(&Solver::CheckInlet);
    co_yield Group(AddLayers());
    co_yield Group(SolveEquations(/*is_forced=*/true, &solution_.u));
    if (steps_.ok() && layers_->AreOnlyError(solution_.u)) {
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
      std::vector<double> u;
      co_yield Group(AddLayers());
      co_yield Group(SolveEquations(/*is_forced=*/true, &u));
      if (steps_.ok() && !layers_->AreOnlyError(u)) solution_.u = std::move(u);
    }
    co_yield Group(KeepWithinBounds());
  }

  TaskStream AssemblePlain() {
    const Integrand integrand = {type_,
                                 [this](int64_t cell, double* c) {
                                   problem_.CoefficientsOf(cell, traits_.upwinded_cells > 0, c);
                                 },
                                 has_row_sums()};
    co_yield Group(Assemble(&steps_, &problem_.mesh, integrand, &plain_, &solution_.volume));
    co_yield OnHost(&Solver::AddConditions);
  }

  TaskStream AddLayers() {
    if (!steps_.ok() || layers_->empty()) co_return;
    std::array<Equations, BoundaryLayers::kTerms> terms;
    for (int term = 0; term < BoundaryLayers::kTerms; ++term) {
      const Integrand integrand = {
          type_, [this, term](int64_t cell, double* c) { layers_->CoefficientsOf(term, cell, c); },
          term == BoundaryLayers::kTransport && has_row_sums()};
      double volume = 0;
      co_yield Group(Assemble(&steps_, &layers_->mesh(), integrand, &terms[term], &volume));
    }
    const HostSteps::Work extend = [&](Team& team) -> absl::Status {
      HETD_ASSIGN_OR_RETURN(extended_, layers_->Extend(team, plain_, terms));
      return absl::OkStatus();
    };
    co_yield OnHost(extend);
  }

  // Sets `u` to all the unknowns, of which the mesh's nodes are the first.
  TaskStream SolveEquations(bool is_forced, std::vector<double>* u) {
    if (!steps_.ok()) co_return;
    LinearSolve system(extended_ ? *extended_ : plain_, problem_.fixed, is_forced, type_, traits_);
    co_yield Group(system.Prepare(&steps_));
    if (steps_.ok() && system.needs_f64()) {
      type_ = ElementType::kF64;
      co_yield Group(AssemblePlain());
      if (extended_) co_yield Group(AddLayers());
      co_yield Group(SolveEquations(is_forced, u));
      co_return;
    }
    sparse::Outcome outcome = {};
    co_yield Group(system.Iterate(&steps_, solution_.method, options_.preconditioning,
                                  options_.limits, &outcome, u));
    const int64_t iterations = solution_.outcome.iterations + outcome.iterations;
    if (is_forced) solution_.outcome = std::move(outcome);
    solution_.outcome.iterations = iterations;
  }

  TaskStream KeepWithinBounds() {
    bool needs_unforced = false;
    std::vector<double> unforced;
    const HostSteps::Work judge = [&](Team&) {
      needs_unforced = principle_->NeedsUnforced(solution_.u);
      return absl::OkStatus();
    };
    const HostSteps::Work cut_off = [&](Team&) {
      principle_->CutOff(unforced, solution_.u);
      return absl::OkStatus();
    };
    co_yield OnHost(judge);
    if (needs_unforced) co_yield Group(SolveEquations(/*is_forced=*/false, &unforced));
    co_yield OnHost(cut_off);
  }

  absl::Status Survey(Team& team) {
    HETD_ASSIGN_OR_RETURN(traits_, SurveyCoefficients(team, problem_, type_ == ElementType::kF32,
                                                      options_.stabilises));
    solution_.upwinded_cells = traits_.upwinded_cells;
    solution_.method = options_.method != nullptr    ? options_.method
                       : traits_.HasAny(kUnfitForCg) ? &sparse::kBicgstab
                                                     : &sparse::kCg;
    return absl::OkStatus();
  }

  // Adds the fluxes, and checks that the equations determine u.
  absl::Status AddConditions(Team& team) {
    HETD_RETURN_IF_ERROR(prepared_.folds());
    HETD_RETURN_IF_ERROR(CheckGlued(prepared_.unglued()));
    const Mesh& mesh = problem_.mesh;
    const Pattern pattern = mesh.pattern();
    for (const auto& [face, value] : problem_.fluxes) {
      HETD_RETURN_IF_ERROR(CheckFace(mesh.points().data(), pattern, CornersOf(face)));
      AddFaceLoad(mesh.points().data(), CornersOf(face), value, absl::MakeSpan(plain_.rhs));
    }
    const auto cell_at = [&](int64_t node) { return mesh.NameOf(mesh.CellsAround(node).front()); };
    const auto is_blank = [&](int64_t row) {
      return !pattern.IsUnused(row) && !problem_.IsFixed(row) &&
             std::all_of(plain_.values.data() + pattern.starts[row],
                         plain_.values.data() + pattern.starts[row + 1],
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
      return problem_.IsFixed(node) || plain_.sums[node] != 0;
    };
    return CheckEveryPartHeld(pattern, is_held, cell_at);
  }

  absl::Status FindLayersAndBounds(Team& team) {
    HETD_ASSIGN_OR_RETURN(layers_, BoundaryLayers::Find(team, problem_));
    HETD_ASSIGN_OR_RETURN(principle_, MaximumPrinciple::Create(team, problem_));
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
    HETD_ASSIGN_OR_RETURN(const bool is_repelled, layers_->AnyRepels(team, plain_));
    overshoots_ = is_repelled || principle_->IsBrokenBy(solution_.u);
    return absl::OkStatus();
  }

  bool has_row_sums() const { return traits_.HasAny(kAnyReaction | kConservativeForm); }

  Group OnHost(const HostSteps::Work& work) { return Group(steps_.Run({}, work)); }
  Group OnHost(absl::Status (Solver::*step)(Team&)) {
    return OnHost([this, step](Team& team) { return (this->*step)(team); });
  }

  HostSteps& steps_;
  const PreparedMesh& prepared_;
  const Problem& problem_;
  const SolveOptions& options_;
  Solution& solution_;

  ElementType type_;
  Traits traits_;
  Equations plain_;
  std::optional<Equations> extended_;  // With the layers' unknowns. If set, it is what is solved.
  std::optional<BoundaryLayers> layers_;
  std::optional<MaximumPrinciple> principle_;
  bool overshoots_ = false;
};

}  // namespace

TaskStream Solve(HostSteps* steps, const PreparedMesh* prepared, const Problem* problem,
                 SolveOptions options, Solution* solution) {
  Solver solver(*steps, *prepared, *problem, options, *solution);
  co_yield Group(solver.Run());
}

}  // namespace hetd::fem
