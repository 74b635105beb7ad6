// The operations that proto/operations/sparse.toml declares.
#include <algorithm>
#include <complex>
#include <optional>
#include <utility>

#include "absl/strings/str_format.h"
#include "base/status_macros.h"
#include "kernels/prepared/host_steps.h"
#include "kernels/sparse/complex.h"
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
  const bool is_f32 = args.precision == 0
                          ? args.values && PartOf(args.values->type()) == ElementType::kF32
                          : args.precision == 32;
  const ElementType type = is_f32 ? ElementType::kF32 : ElementType::kF64;
  const Csr::Indices starts = ArrayIn<int32_t, int64_t>(args.starts),
                     columns = ArrayIn<int32_t, int64_t>(args.columns);
  if (args.values && IsComplex(args.values->type())) {
    return PackComplex({args.cols, starts, columns,
                        ArrayIn<std::complex<float>, std::complex<double>>(args.values)},
                       type, team);
  }
  return Matrix::Pack({args.cols, starts, columns, ArrayIn<float, double>(args.values)}, type,
                      team);
}

absl::Status ReadModes(const Tile& tile, int64_t rows, std::vector<double>& vectors) {
  if (tile.rows() != rows || tile.cols() > kMaxBlockSize) {
    return absl::InvalidArgumentError(
        absl::StrFormat("the near null space must be at most %d vectors of %d rows, and is %d x %d",
                        kMaxBlockSize, rows, tile.rows(), tile.cols()));
  }
  const absl::Span<const double> given = prepared::ElementsOf<const double>(tile);
  vectors.assign(given.begin(), given.end());
  return absl::OkStatus();
}

template <typename Args>
TaskStream PrepareSolver(Args args, const Method* method, Machine machine) {
  HostSteps steps(machine);
  // Any size that is out of range stays so.
  NearNullSpace modes = {
      static_cast<int>(std::clamp<int64_t>(args.block_size, -1, kMaxBlockSize + 1))};
  if (args.near_null_space) {
    const HostSteps::Work read = [&](scheduler::Team&) {
      return ReadModes(*args.near_null_space, args.a->given().rows, modes.vectors);
    };
    const std::vector<scheduler::Operand> operands = {{*args.near_null_space}};
    co_yield Group(steps.Run(operands, read));
  }
  const absl::StatusOr<std::shared_ptr<Solver>> solver =
      Solver::Create(args.a, *method, static_cast<Preconditioning>(args.preconditioner),
                     machine.lease, std::move(modes));
  steps.Update(solver.status());
  if (steps.ok()) co_yield Group((*solver)->SetUp(&steps));
  scheduler::Call keep = steps.Keep(args.solver_handle, solver.value_or(nullptr));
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
  MatrixOperator a(args.a, machine);
  if (!args.a->is_complex()) {
    co_yield Group(a.Apply(args.x, args.y));
    co_return;
  }
  HostSteps steps(machine);
  const RealForm x(*args.a, RealForm::Side::kOperand, args.x, steps);
  const RealForm y(*args.a, RealForm::Side::kProduct, args.y, steps);
  co_yield Group(x.Load(steps));
  if (steps.ok()) co_yield Group(a.Apply(x.tile(), y.tile()));
  co_yield Group(y.Store(steps));
}

TaskStream Expand(CgArgs args, Machine machine) {
  return PrepareSolver(std::move(args), &kCg, machine);
}

TaskStream Expand(BicgstabArgs args, Machine machine) {
  return PrepareSolver(std::move(args), &kBicgstab, machine);
}

TaskStream Expand(GmresArgs args, Machine machine) {
  return PrepareSolver(std::move(args), &kGmres, machine);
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
