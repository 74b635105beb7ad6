// The operations of linear elasticity that proto/operations/fem.toml declares.
#include <algorithm>
#include <vector>

#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "kernels/fem/arguments.h"
#include "kernels/fem/declared.h"
#include "kernels/fem/elasticity.h"
#include "kernels/fem/stress.h"

namespace hetd::fem {

using prepared::ElementsOf;
using prepared::HostSteps;
using scheduler::Group;
using scheduler::Machine;
using scheduler::Operand;
using scheduler::Scalar;
using scheduler::TaskStream;
using enum scheduler::Access;

TaskStream Expand(AssembleElasticityArgs args, Machine machine) {
  HostSteps steps(machine);
  Materials materials;
  const HostSteps::Work read = [&](Team&) -> absl::Status {
    const absl::Span<const double> table = ElementsOf<const double>(args.materials);
    HETD_ASSIGN_OR_RETURN(materials,
                          Materials::Create(args.mesh->mesh(), table, args.plane_stress));
    return absl::OkStatus();
  };
  const auto inputs = prepared::Inputs({args.materials});
  co_yield Group(steps.Run(inputs, read));

  Equations equations;
  double volume = 0;
  co_yield Group(AssembleStiffness(&steps, args.mesh.get(), &materials, &equations, &volume));
  if (steps.ok()) machine.Announce("fem.volume", Scalar::Real(volume));

  const HostSteps::Work write = [&](Team& team) -> absl::Status {
    const Pattern pattern = equations.pattern();
    std::ranges::copy(equations.rhs, ElementsOf<double>(args.rhs).begin());
    std::ranges::copy(pattern.starts, ElementsOf<int64_t>(args.starts).begin());
    HETD_RETURN_IF_ERROR(Copy(team, pattern.columns, ElementsOf<int32_t>(args.columns).data()));
    return Copy<double>(team, equations.values, ElementsOf<double>(args.values).data());
  };
  const std::vector<Operand> outputs = {
      {args.starts, kWrite}, {args.columns, kWrite}, {args.values, kWrite}, {args.rhs, kWrite}};
  co_yield Group(steps.Finish(outputs, write));
}

TaskStream Expand(SolveElasticityArgs args, Machine machine) {
  HostSteps steps(machine);
  ElasticProblem problem;
  const HostSteps::Work read = [&](Team&) -> absl::Status {
    const Mesh& mesh = args.mesh->mesh();
    const absl::Span<const double> table = ElementsOf<const double>(args.materials);
    HETD_ASSIGN_OR_RETURN(problem.materials, Materials::Create(mesh, table, args.plane_stress));
    HETD_ASSIGN_OR_RETURN(problem.fixed, ReadFixed(args.fixed, 3 * mesh.node_count()));
    HETD_ASSIGN_OR_RETURN(problem.loads, ReadFinite("loads", args.loads, 3 * mesh.node_count()));
    return absl::OkStatus();
  };
  const auto inputs = prepared::Inputs({args.materials, args.fixed, args.loads});
  co_yield Group(steps.Run(inputs, read));

  ElasticSolution solution;
  const sparse::Limits limits = LimitsOf(args);
  co_yield Group(
      SolveElastic(&steps, args.mesh.get(), &problem, PreconditioningOf(args), limits, &solution));
  if (steps.ok()) {
    machine.Announce("fem.volume", Scalar::Real(solution.volume));
    for (int m = 0; const char* const axis : {"x", "y", "z"})
      machine.Announce(absl::StrCat("fem.body_force_", axis),
                       Scalar::Real(solution.body_force[m++]));
    AnnounceOutcome(machine, solution.outcome);
  }

  const HostSteps::Work write = [&](Team& team) {
    std::ranges::copy(solution.u.values, ElementsOf<double>(args.u).begin());
    std::ranges::copy(solution.reactions, ElementsOf<double>(args.reactions).begin());
    return RecoverStress(team, args.mesh->mesh(), problem.materials, solution.u,
                         {args.stress, args.sides, args.side_stress});
  };
  std::vector<Operand> operands = prepared::Inputs({args.sides});
  operands.insert(operands.end(),
                  {{args.u, kWrite}, {args.stress, kWrite}, {args.reactions, kWrite}});
  if (args.side_stress) operands.push_back({*args.side_stress, kWrite});
  co_yield Group(steps.Finish(operands, write));
}

}  // namespace hetd::fem
