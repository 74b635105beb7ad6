#include "kernels/fem/iteration.h"

#include "base/status_macros.h"
#include "kernels/prepared/handle.h"

namespace hetd::fem {

using prepared::ElementsOf;
using prepared::HostSteps;
using scheduler::ElementType;
using scheduler::Group;
using scheduler::Tile;

absl::StatusOr<std::shared_ptr<sparse::Matrix>> Pack(Team& team, const Equations& equations,
                                                     ElementType type) {
  const Pattern pattern = equations.pattern();
  const sparse::Csr csr = {pattern.rows(), pattern.starts, pattern.columns,
                           absl::MakeConstSpan(equations.values)};
  return sparse::Matrix::Pack(csr, type, team);
}

sparse::Limits LimitsIn(ElementType type, sparse::Limits limits) {
  limits.default_tolerance = type == ElementType::kF32 ? 1e-5 : 1e-10;
  return limits;
}

scheduler::TaskStream SolveInPlace(HostSteps* steps, const sparse::Solver* solver,
                                   sparse::Limits limits, std::vector<double>* vector,
                                   sparse::Outcome* outcome) {
  const bool is_f32 = solver->type() == ElementType::kF32;
  std::shared_ptr<scheduler::Buffer> b, x;
  const HostSteps::Work load = [&](Team& team) -> absl::Status {
    HETD_ASSIGN_OR_RETURN(b, prepared::Allocate(team.lease(), "b", solver->type(), solver->rows()));
    HETD_ASSIGN_OR_RETURN(x, prepared::Allocate(team.lease(), "x", solver->type(), solver->rows()));
    return is_f32 ? Copy<double>(team, *vector, ElementsOf<float>(Tile::Of(*b)).data())
                  : Copy<double>(team, *vector, ElementsOf<double>(Tile::Of(*b)).data());
  };
  const HostSteps::Work store = [&](Team& team) {
    return is_f32 ? Copy(team, ElementsOf<const float>(Tile::Of(*x)), vector->data())
                  : Copy(team, ElementsOf<const double>(Tile::Of(*x)), vector->data());
  };
  const std::vector<scheduler::Operand> none;
  co_yield Group(steps->Run(none, load));
  if (!steps->ok()) co_return;
  limits = LimitsIn(solver->type(), limits);
  co_yield Group(solver->Solve(Tile::Of(*b), Tile::Of(*x), limits, steps, outcome));
  const auto solved = prepared::Inputs({Tile::Of(*x)});
  co_yield Group(steps->Run(solved, store));
}

}  // namespace hetd::fem
