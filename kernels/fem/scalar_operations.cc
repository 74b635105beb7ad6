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
                              double transfer) {
  if (!(transfer >= 0) || std::isinf(transfer))
    return absl::InvalidArgumentError("a transfer coefficient must be finite, and not negative");
  std::vector<int32_t> nodes(column.begin(), column.end());
  while (!nodes.empty() && nodes.back() == -1) nodes.pop_back();
  Flux flux = {.value = value, .transfer = transfer};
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
  const absl::Span<const double> transfers = ElementsOf<const double>(args.transfers);
  for (size_t i = 0; i < values.size(); ++i) {
    const size_t rows = args.faces->rows();
    const absl::StatusOr<Flux> flux = ReadFlux(problem.mesh, faces.subspan(i * rows, rows),
                                               values[i], transfers.empty() ? 0 : transfers[i]);
    if (!flux.ok()) return WithContext(absl::StrFormat("flux %d", i), flux.status());
    problem.fluxes.push_back(*flux);
  }
  return absl::OkStatus();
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

// Writes the field and the reactions, and announces the rest.
TaskStream Deliver(HostSteps* steps, const Solution* solution, Operand u,
                   std::optional<scheduler::Tile> reactions) {
  const HostSteps::Work write = [&](Team& team) {
    if (reactions) std::ranges::copy(solution->reactions, ElementsOf<double>(reactions).begin());
    return Copy<double>(team, solution->u, ElementsOf<double>(u.tile).data());
  };
  if (const Machine& machine = steps->machine(); steps->ok()) {
    machine.Announce("fem.source", Scalar::Real(solution->balance.source));
    machine.Announce("fem.absorbed", Scalar::Real(solution->balance.absorbed));
    machine.Announce("fem.stored", Scalar::Real(solution->balance.stored));
    AnnounceOutcome(machine, solution->outcome);
  }
  std::vector<Operand> outputs = {u};
  if (reactions) outputs.push_back({*reactions, kWrite});
  co_yield Group(steps->Finish(outputs, write));
}

}  // namespace

TaskStream Expand(SolveFemArgs args, Machine machine) {
  HostSteps steps(machine);
  Problem problem = {args.mesh->mesh(), ElementsOf<const double>(args.coefficients)};
  const HostSteps::Work read = [&](Team&) -> absl::Status {
    HETD_ASSIGN_OR_RETURN(problem.loads,
                          ReadFinite("loads", args.loads, problem.mesh.node_count()));
    return ReadConditions(args, problem);
  };
  const auto inputs =
      Inputs({args.coefficients, args.fixed, args.faces, args.fluxes, args.transfers, args.loads});
  co_yield Group(steps.Run(inputs, read));

  const SolveOptions options = OptionsOf(args, args.in_f32 ? ElementType::kF32 : ElementType::kF64);
  const sparse::Limits limits = LimitsOf(args);
  Solution solution;
  co_yield Group(Solve(&steps, args.mesh.get(), &problem, options, limits, &solution));
  if (steps.ok()) AnnounceSystem(machine, solution);
  const Operand u = {args.u, kWrite};
  co_yield Group(Deliver(&steps, &solution, u, args.reactions));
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
    const auto square = [](const double* flux) { return Dot(flux, flux); };
    return Recover(team, problem.mesh, ElementsOf<const double>(args.u),
                   {fourier, conduct_alike, square}, {args.flux, args.sides, args.side_flux});
  };
  std::vector<Operand> operands = Inputs({args.coefficients, args.u, args.sides});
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
  const SolveOptions options = OptionsOf(args, ElementType::kF64);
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
  const HostSteps::Work read = [&](Team&) -> absl::Status {
    HETD_ASSIGN_OR_RETURN(solution.u, ReadFinite("u", args.u));
    for (int64_t time = 0; auto& [fixed, loads] : conditions) {
      const int64_t column = time++ % args.fixed.cols();
      HETD_ASSIGN_OR_RETURN(fixed, ReadFixed(args.fixed.Cols(column, 1), args.u.rows()));
      HETD_ASSIGN_OR_RETURN(loads, ReadFinite("loads", args.loads.Cols(column, 1)));
      HETD_RETURN_IF_ERROR(args.stepper->CheckFixed(fixed));
    }
    return absl::OkStatus();
  };
  const auto inputs = Inputs({args.u, args.fixed, args.loads});
  co_yield Group(steps.Run(inputs, read));

  const sparse::Limits limits = LimitsOf(args);
  co_yield Group(args.stepper->Step(&steps, &conditions, limits, &solution));
  const Operand u = {args.u, kReadWrite};
  const std::optional<scheduler::Tile> reactions = args.reactions;
  co_yield Group(Deliver(&steps, &solution, u, reactions));
}

}  // namespace hetd::fem
