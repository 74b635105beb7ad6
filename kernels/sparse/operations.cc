// The operations that proto/operations/sparse.toml declares.
#include <optional>
#include <utility>

#include "base/status_macros.h"
#include "kernels/prepared/host_steps.h"
#include "kernels/sparse/declared.h"
#include "kernels/sparse/matrix_operator.h"

namespace hetd::sparse {
namespace {

using prepared::HostSteps;
using scheduler::ElementType;
using scheduler::Group;
using scheduler::Machine;
using scheduler::Scalar;
using scheduler::TaskStream;
using scheduler::Tile;

// A graph may solve in a loop without end, and its report is one message.
constexpr size_t kMaxWarnings = 64;

// The elements of a tile that holds one of two types, or none if it was left out.
template <typename Narrow, typename Wide>
std::variant<absl::Span<const Narrow>, absl::Span<const Wide>> ArrayIn(
    const std::optional<Tile>& tile) {
  if (!tile) return absl::Span<const Wide>();
  if (SizeOf(tile->type()) == sizeof(Wide)) return prepared::ElementsOf<const Wide>(*tile);
  return prepared::ElementsOf<const Narrow>(*tile);
}

absl::StatusOr<std::shared_ptr<Matrix>> Pack(const PackCsrArgs& args, scheduler::Team& team) {
  const bool is_f32 = args.precision == 0 ? args.values && args.values->type() == ElementType::kF32
                                          : args.precision == 32;
  const Csr csr = {args.cols, ArrayIn<int32_t, int64_t>(args.starts),
                   ArrayIn<int32_t, int64_t>(args.columns), ArrayIn<float, double>(args.values)};
  return Matrix::Pack(csr, is_f32 ? ElementType::kF32 : ElementType::kF64, team);
}

TaskStream PrepareSolver(std::shared_ptr<const Matrix> a, const Method* method,
                         int64_t preconditioner, Tile handle, Machine machine) {
  HostSteps steps(machine);
  const absl::StatusOr<std::shared_ptr<Solver>> solver = Solver::Create(
      std::move(a), *method, static_cast<Preconditioning>(preconditioner), machine.lease);
  steps.Update(solver.status());
  scheduler::Call keep = steps.Keep(handle, solver.value_or(nullptr));
  co_yield std::move(keep);
}

}  // namespace

TaskStream Expand(PackCsrArgs args, Machine machine) {
  HostSteps steps(machine);
  std::vector<scheduler::Operand> operands = {{args.starts}};
  if (args.columns) operands.push_back({*args.columns});
  if (args.values) operands.push_back({*args.values});
  std::shared_ptr<Matrix> a;
  const HostSteps::Work pack = [&](scheduler::Team& team) -> absl::Status {
    HETD_ASSIGN_OR_RETURN(a, Pack(args, team));
    return absl::OkStatus();
  };
  co_yield Group(steps.Run(operands, pack));
  if (steps.ok()) {
    machine.Announce("matrix.bytes", Scalar::Integer(a->bytes()));
    if (a->contrast()) machine.Announce("matrix.contrast", Scalar::Real(*a->contrast()));
  }
  co_yield steps.Keep(args.a_handle, a);
}

TaskStream Expand(SpmvArgs args, Machine machine) {
  MatrixOperator a(std::move(args.a), machine);
  co_yield Group(a.Apply(args.x, args.y));
}

TaskStream Expand(CgArgs args, Machine machine) {
  return PrepareSolver(std::move(args.a), &kCg, args.preconditioner, args.solver_handle, machine);
}

TaskStream Expand(BicgstabArgs args, Machine machine) {
  return PrepareSolver(std::move(args.a), &kBicgstab, args.preconditioner, args.solver_handle,
                       machine);
}

TaskStream Expand(IterativeSolveArgs args, Machine machine) {
  HostSteps steps(machine);
  Limits limits;
  if (args.tolerance != -1) limits.tolerance = args.tolerance;
  if (args.max_iterations != -1) limits.max_iterations = args.max_iterations;
  Outcome outcome;
  co_yield Group(args.solver->Solve(args.b, args.x, limits, &steps, &outcome));
  if (!steps.ok()) {
    if (!args.keeps_iterate || steps.has_failed_input()) co_yield steps.Fail(args.x);
    co_yield steps.Fail(args.outcome);
    co_return;
  }
  if (machine.warnings != nullptr && machine.warnings->size() < kMaxWarnings) {
    for (const std::string& warning : outcome.warnings) machine.Warn(warning);
  }
  scheduler::Call store =
      Store(args.outcome, {static_cast<double>(outcome.iterations), outcome.relative_residual});
  store.action->clears_failure = true;  // That of an earlier solve.
  co_yield std::move(store);
}

}  // namespace hetd::sparse
