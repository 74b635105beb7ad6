// The operations that proto/operations/fem.toml declares for solving scalar problems.
#include <algorithm>
#include <array>
#include <cmath>
#include <memory>
#include <vector>

#include "absl/strings/str_format.h"
#include "base/fem/checks.h"
#include "base/status_context.h"
#include "base/status_macros.h"
#include "kernels/fem/arguments.h"
#include "kernels/fem/declared.h"
#include "kernels/fem/recovery.h"
#include "kernels/fem/solve.h"

namespace hetd::fem {
namespace {

using prepared::ElementsOf;
using prepared::HostSteps;
using prepared::Inputs;
using scheduler::ElementType;
using scheduler::Group;
using scheduler::Machine;
using scheduler::Operand;
using scheduler::Scalar;
using scheduler::TaskStream;
using enum scheduler::Access;

absl::StatusOr<Flux> ReadFlux(const Mesh& mesh, absl::Span<const int32_t> column, double value,
                              int64_t first_point) {
  std::vector<int32_t> nodes(column.begin(), column.end());
  while (!nodes.empty() && nodes.back() == -1) nodes.pop_back();
  Flux flux = {.value = value, .first_point = first_point};
  HETD_ASSIGN_OR_RETURN(
      flux.element, CheckFlux(mesh.element(), nodes, std::ssize(nodes), value, mesh.node_count()));
  std::ranges::copy(nodes, flux.nodes.begin());
  return flux;
}

absl::Status ReadConditions(const auto& args, Problem& problem) {
  HETD_ASSIGN_OR_RETURN(problem.fixed, ReadFixed(args.fixed, problem.mesh.node_count()));
  if (problem.mesh.cell_count() == 0) return absl::InvalidArgumentError("the mesh has no cells");
  const absl::Span<const int32_t> faces = ElementsOf<const int32_t>(args.faces);
  const absl::Span<const double> values = ElementsOf<const double>(args.fluxes);
  int64_t points = 0;
  for (size_t i = 0; i < values.size(); ++i) {
    const size_t rows = args.faces->rows();
    const absl::StatusOr<Flux> flux =
        ReadFlux(problem.mesh, faces.subspan(i * rows, rows), values[i], points);
    if (!flux.ok()) return WithContext(absl::StrFormat("flux %d", i), flux.status());
    problem.fluxes.push_back(*flux);
    points += std::ssize(flux->element->samples);
  }
  if (!args.transfers) return absl::OkStatus();
  const absl::Span<const double> transfers = ElementsOf<const double>(args.transfers);
  problem.transfers.assign(transfers.begin(), transfers.end());
  if (std::ssize(transfers) != points) {
    return absl::InvalidArgumentError(absl::StrFormat(
        "there are %d transfers for the faces' %d quadrature points", transfers.size(), points));
  }
  if (std::ranges::all_of(problem.transfers, [](double h) { return h >= 0 && std::isfinite(h); }))
    return absl::OkStatus();
  return absl::InvalidArgumentError("a transfer coefficient must be finite, and not negative");
}

absl::StatusOr<PreciseField> ReadField(const auto& args) {
  PreciseField u;
  HETD_ASSIGN_OR_RETURN(u.values, ReadFinite("u", args.u));
  HETD_ASSIGN_OR_RETURN(u.remainders, ReadFinite("remainder", args.remainder, u.size()));
  return u;
}

// By their numbers in the protocol.
constexpr std::array<const sparse::Method*, 4> kMethods = {nullptr, &sparse::kCg,
                                                           &sparse::kBicgstab, &sparse::kGmres};

SolveOptions OptionsOf(const auto& args, ElementType type) {
  return {type, args.stabilise, kMethods[args.method], PreconditioningOf(args)};
}

void AnnounceSystem(const Machine& machine, const Solution& solution) {
  machine.Announce("fem.volume", Scalar::Real(solution.volume));
  machine.Announce("fem.convective_cells", Scalar::Integer(solution.upwinded_cells));
  machine.Announce("fem.method", Scalar::Integer(std::ranges::find(kMethods, solution.method) -
                                                 kMethods.begin()));
}

struct Output {
  std::optional<scheduler::Tile> tile;
  const std::vector<double>* values;
  scheduler::Access access = kWrite;
};

// Writes those that were asked for, and announces the rest of the solution.
TaskStream Deliver(HostSteps* steps, const Solution* solution, const std::vector<Output>* outputs) {
  const HostSteps::Work write = [&](Team& team) -> absl::Status {
    for (const auto& [tile, values, access] : *outputs) {
      if (tile) HETD_RETURN_IF_ERROR(Copy<double>(team, *values, ElementsOf<double>(tile).data()));
    }
    return absl::OkStatus();
  };
  if (const Machine& machine = steps->machine(); steps->ok()) {
    machine.Announce("fem.source", Scalar::Real(solution->balance.source));
    machine.Announce("fem.absorbed", Scalar::Real(solution->balance.absorbed));
    machine.Announce("fem.stored", Scalar::Real(solution->balance.stored));
    AnnounceOutcome(machine, solution->outcome);
  }
  std::vector<Operand> operands;
  for (const auto& [tile, values, access] : *outputs) {
    if (tile) operands.push_back({*tile, access});
  }
  co_yield Group(steps->Finish(operands, write));
}

}  // namespace

TaskStream Expand(SolveFemArgs args, Machine machine) {
  HostSteps steps(machine);
  Problem problem = {args.mesh->mesh(), ElementsOf<const double>(args.coefficients)};
  const HostSteps::Work read = [&](Team&) -> absl::Status {
    HETD_ASSIGN_OR_RETURN(problem.loads,
                          ReadFinite("loads", args.loads, problem.mesh.node_count()));
    HETD_ASSIGN_OR_RETURN(problem.ambients, ReadFinite("ambients", args.ambients));
    return ReadConditions(args, problem);
  };
  const auto inputs = Inputs({args.coefficients, args.fixed, args.faces, args.fluxes,
                              args.transfers, args.ambients, args.loads});
  co_yield Group(steps.Run(inputs, read));

  const SolveOptions options = OptionsOf(args, args.in_f32 ? ElementType::kF32 : ElementType::kF64);
  const sparse::Limits limits = LimitsOf(args);
  Solution solution;
  co_yield Group(Solve(&steps, args.mesh.get(), &problem, options, limits, &solution));
  if (steps.ok()) AnnounceSystem(machine, solution);
  const std::vector<Output> outputs = {{args.u, &solution.u.values},
                                       {args.remainder, &solution.u.remainders},
                                       {args.reactions, &solution.reactions},
                                       {args.inflows, &solution.inflows}};
  co_yield Group(Deliver(&steps, &solution, &outputs));
}

TaskStream Expand(RecoverFluxArgs args, Machine machine) {
  HostSteps steps(machine);
  const HostSteps::Work recover = [&](Team& team) -> absl::Status {
    Problem problem = {args.mesh->mesh(), ElementsOf<const double>(args.coefficients)};
    HETD_RETURN_IF_ERROR(
        SurveyCoefficients(team, problem, /*is_f32=*/false, /*upwinds=*/false).status());
    const auto fourier = [&](int64_t cell, const Point* gradient, double* flux) {
      const double* const c = problem.SetOf(cell);
      for (int a = 0; a < 3; ++a) flux[a] = -Dot(&c[DiffusionAt(a, 0)], *gradient);
    };
    const auto conduct_alike = [&](int64_t cell, int64_t other) {
      const double *const c = problem.SetOf(cell), *const d = problem.SetOf(other);
      for (int k = 0; k < 9 && c != d; ++k) {
        if (c[DiffusionAt(k / 3, k % 3)] != d[DiffusionAt(k / 3, k % 3)]) return false;
      }
      return true;
    };
    const auto length = [](const double* flux) { return std::hypot(flux[0], flux[1], flux[2]); };
    HETD_ASSIGN_OR_RETURN(const PreciseField u, ReadField(args));
    const auto rises_of = [&](const Cell& cell, Rises& rises) {
      for (size_t i = 1; i < cell.nodes.size(); ++i)
        rises[i][0] = u.Rise(cell.nodes[0], cell.nodes[i]);
    };
    return Recover(team, problem.mesh, {1, rises_of},
                   {fourier, conduct_alike, length, problem.set_count() == 1},
                   {args.flux, args.sides, args.side_flux});
  };
  std::vector<Operand> operands = Inputs({args.coefficients, args.u, args.remainder, args.sides});
  operands.push_back({args.flux, kWrite});
  if (args.side_flux) operands.push_back({*args.side_flux, kWrite});
  co_yield Group(steps.Finish(operands, recover));
}

TaskStream Expand(PrepareTimeStepperArgs args, Machine machine) {
  HostSteps steps(machine);
  Problem problem = {args.mesh->mesh(), ElementsOf<const double>(args.coefficients)};
  std::vector<double> capacities;
  const HostSteps::Work read = [&](Team&) -> absl::Status {
    HETD_ASSIGN_OR_RETURN(capacities, ReadFinite("capacities", args.capacities));
    return ReadConditions(args, problem);
  };
  const auto inputs = Inputs(
      {args.coefficients, args.capacities, args.fixed, args.faces, args.fluxes, args.transfers});
  co_yield Group(steps.Run(inputs, read));

  const auto stepper = std::make_shared<TimeStepper>();
  SolveOptions options = OptionsOf(args, ElementType::kF64);
  options.solves = sparse::Solves::kMany;
  Solution report;
  co_yield Group(stepper->Prepare(&steps, args.mesh.get(), &problem, &capacities, args.time_step,
                                  options, &report));
  if (steps.ok()) AnnounceSystem(machine, report);
  co_yield steps.Keep(args.stepper_handle, stepper);
}

TaskStream Expand(TakeTimeStepArgs args, Machine machine) {
  HostSteps steps(machine);
  Solution solution;
  std::array<TimeStepper::Conditions, 3> conditions;
  TimeStepper::History history;
  const HostSteps::Work read = [&](Team&) -> absl::Status {
    HETD_ASSIGN_OR_RETURN(solution.u, ReadField(args));
    const absl::Span<const double> ends = ElementsOf<const double>(args.ranges);
    history = {{ends[0], ends[1]}, {ends[2], ends[3]}};
    if (history.reach.empty() || history.taken.empty()) history = {};
    for (int64_t time = 0; auto& [fixed, loads, ambients] : conditions) {
      const int64_t column = time++ % args.fixed.cols();
      HETD_ASSIGN_OR_RETURN(fixed, ReadFixed(args.fixed.Cols(column, 1), args.u.rows()));
      HETD_ASSIGN_OR_RETURN(loads, ReadFinite("loads", args.loads.Cols(column, 1)));
      HETD_RETURN_IF_ERROR(args.stepper->CheckFixed(fixed));
      if (!args.ambients) continue;
      HETD_ASSIGN_OR_RETURN(ambients, ReadFinite("ambients", args.ambients->Cols(column, 1)));
    }
    return absl::OkStatus();
  };
  const auto inputs =
      Inputs({args.u, args.remainder, args.ranges, args.fixed, args.loads, args.ambients});
  co_yield Group(steps.Run(inputs, read));

  const sparse::Limits limits = LimitsOf(args);
  co_yield Group(args.stepper->Step(&steps, &conditions, limits, &history, &solution));
  const std::vector<double> ranges = {history.reach.lowest, history.reach.highest,
                                      history.taken.lowest, history.taken.highest};
  const std::vector<Output> outputs = {{args.u, &solution.u.values, kReadWrite},
                                       {args.remainder, &solution.u.remainders, kReadWrite},
                                       {args.ranges, &ranges, kReadWrite},
                                       {args.reactions, &solution.reactions},
                                       {args.inflows, &solution.inflows}};
  co_yield Group(Deliver(&steps, &solution, &outputs));
}

}  // namespace hetd::fem
