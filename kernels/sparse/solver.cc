#include "kernels/sparse/solver.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "base/status_macros.h"
#include "kernels/sparse/complex.h"
#include "kernels/sparse/cycle_map.h"
#include "kernels/sparse/matrix_operator.h"

namespace hetd::sparse {
namespace {

using prepared::HostSteps;
using scheduler::ElementType;
using scheduler::Group;
using scheduler::TaskStream;
using scheduler::Tile;

// Makes a residual sum to zero over each floating part, unless that would leave nothing to iterate
// on. `vector` holds it, times `factors` if there are any.
template <typename T>
void RemoveMeans(const Survey& survey, const Tile& vector, const std::optional<Tile>& factors) {
  const absl::Span<T> r = prepared::ElementsOf<T>(vector);
  const T* const left = factors ? prepared::ElementsOf<T>(*factors).data() : nullptr;
  const std::vector<int32_t>& parts = survey.floating_part;
  struct Total {
    double sum = 0, count = 0;
  };
  absl::flat_hash_map<int32_t, Total> totals;
  // A part's rows mostly follow each other.
  const auto for_each_run = [&](const auto& visit) {
    for (size_t first = 0, end = 0; first < r.size(); first = end) {
      while (end < r.size() && parts[end] == parts[first]) ++end;
      visit(first, end, totals[parts[first]]);
    }
  };
  for_each_run([&](size_t first, size_t end, Total& total) {
    double sum = 0;
    for (size_t row = first; row < end; ++row)
      sum += left != nullptr ? double{r[row]} / left[row] : r[row];
    total = {total.sum + sum, total.count + static_cast<double>(end - first)};
  });
  totals[-1] = {0, 1};
  const auto balanced = [&](size_t row, double mean) {
    return static_cast<T>(r[row] - (left != nullptr ? mean * left[row] : mean));
  };
  const auto is_left = [&](size_t row) {
    const Total& total = totals[parts[row]];
    return balanced(row, total.sum / total.count) != 0;
  };
  size_t first_left = 0;
  while (first_left < r.size() && !is_left(first_left)) ++first_left;
  if (first_left == r.size()) return;
  for_each_run([&](size_t first, size_t end, const Total& total) {
    const double mean = total.sum / total.count;
    for (size_t row = first; row < end; ++row) r[row] = balanced(row, mean);
  });
}

void Announce(const Choice& choice, const scheduler::Machine& machine) {
  constexpr auto kInteger = scheduler::Scalar::Integer;
  machine.Announce("solver.preconditioner", kInteger(static_cast<int>(choice.used)));
  machine.Announce("solver.fallback", kInteger(static_cast<int>(choice.fallback)));
  machine.Announce("solver.levels",
                   kInteger(choice.hierarchy ? std::ssize(choice.hierarchy->stages) : 0));
}

// Multigrid that suits a matrix needs tens of iterations. CG cannot diverge, so where it is slow,
// it would mostly be slower still with Jacobi's preconditioner.
constexpr int64_t kMaxWithMultigrid = 1000, kTrialOfUnsymmetric = 150;
// Even with its rigid-body modes, a thin plate may need thousands, and nothing else would solve it.
constexpr int64_t kMaxWithGivenModes = 20'000;
constexpr double kHighContrast = 1e3;

}  // namespace

absl::StatusOr<std::shared_ptr<Solver>> Solver::Create(std::shared_ptr<const Matrix> matrix,
                                                       const Method& method,
                                                       Preconditioning preconditioning,
                                                       const scheduler::Lease* lease,
                                                       NearNullSpace modes, Solves solves) {
  const Matrix& a = *matrix;
  if (a.rows() != a.cols()) {
    return absl::InvalidArgumentError(absl::StrCat("the matrix is ", a.given().rows, " x ",
                                                   a.given().cols, ", and must be square"));
  }
  HETD_RETURN_IF_ERROR(CheckNearNullSpace(a, modes));
  HETD_ASSIGN_OR_RETURN(const std::optional<Choice> choice,
                        ChooseAtOnce(a, method, preconditioning, solves));
  std::shared_ptr<Solver> solver(new Solver(std::move(matrix), method));
  solver->wanted_ = preconditioning;
  solver->solves_ = solves;
  solver->has_given_modes_ = !modes.vectors.empty();
  if (choice) {
    HETD_RETURN_IF_ERROR(solver->Adopt(solver->PlanFor(*choice), lease));
  } else {
    solver->modes_ = std::move(modes);
  }
  return solver;
}

Solver::Solver(std::shared_ptr<const Matrix> matrix, const Method& method,
               Preconditioner preconditioner)
    : Solver(std::move(matrix), method) {
  plan_ = std::make_shared<Plan>(method, Choice(), preconditioner, matrix_->is_complex());
}

std::shared_ptr<const Solver::Plan> Solver::PlanFor(Choice choice) const {
  Preconditioner m = Identity();
  if (choice.used == Preconditioning::kJacobi) m = DiagonalScaling{matrix_->inverse_diagonal()};
  if (choice.used == Preconditioning::kAmg) m.emplace<LinearMap*>(nullptr);
  return std::make_shared<Plan>(method_, std::move(choice), m, matrix_->is_complex());
}

std::shared_ptr<const Solver::Plan> Solver::plan() const {
  const std::lock_guard lock(mutex_);
  return plan_;
}

// The work vectors come at once, so that the first solve's run is weighed with them.
absl::Status Solver::Adopt(std::shared_ptr<const Plan> plan, const scheduler::Lease* lease) const {
  HETD_ASSIGN_OR_RETURN(Workspace work, TakeWork(plan, lease));
  const std::lock_guard lock(mutex_);
  plan_ = std::move(plan);
  modes_ = {};
  std::swap(spare_work_, work);
  return absl::OkStatus();
}

TaskStream Solver::SetUp(HostSteps* steps) const {
  if (plan() != nullptr) co_return;
  const HostSteps::Work set_up = [this](scheduler::Team& team) -> absl::Status {
    std::unique_lock lock(mutex_);
    if (plan_ != nullptr) return absl::OkStatus();
    NearNullSpace modes = modes_;  // A cancellation must leave them for the next try.
    lock.unlock();
    HETD_ASSIGN_OR_RETURN(
        Choice choice, ChooseAndSetUp(team, *matrix_, method_, wanted_, solves_, std::move(modes)));
    absl::Status status = Adopt(PlanFor(std::move(choice)), team.lease());
    if (wanted_ != Preconditioning::kAuto || !absl::IsResourceExhausted(status)) return status;
    return Adopt(PlanFor({Preconditioning::kJacobi, MultigridFallback::kNoMemory}), team.lease());
  };
  const std::vector<scheduler::Operand> none;
  co_yield Group(steps->Run(none, set_up));
}

std::vector<std::shared_ptr<scheduler::Buffer>> Solver::buffers() const {
  std::vector<std::shared_ptr<scheduler::Buffer>> all = matrix_->buffers();
  const auto add = [&](const auto& more) { all.insert(all.end(), more.begin(), more.end()); };
  const std::lock_guard lock(mutex_);
  if (plan_ != nullptr && plan_->choice.hierarchy != nullptr)
    add(plan_->choice.hierarchy->buffers());
  if (spare_work_.vectors != nullptr) all.push_back(spare_work_.vectors);
  if (spare_work_.cycle != nullptr) add(spare_work_.cycle->vectors());
  return all;
}

absl::StatusOr<Solver::Workspace> Solver::TakeWork(std::shared_ptr<const Plan> plan,
                                                   const scheduler::Lease* lease) const {
  if (const std::lock_guard lock(mutex_); spare_work_.plan == plan)
    return std::exchange(spare_work_, {});
  Workspace work = {std::move(plan)};
  HETD_ASSIGN_OR_RETURN(work.vectors,
                        AllocateWork(work.plan->method, matrix_->type(), matrix_->rows(), lease));
  if (work.plan->choice.hierarchy != nullptr) {
    HETD_ASSIGN_OR_RETURN(work.cycle, multigrid::Cycle::Create(work.plan->choice.hierarchy, lease));
  }
  return work;
}

void Solver::ReturnWork(Workspace work) const {
  const std::lock_guard lock(mutex_);
  if (work.plan == plan_) std::swap(work, spare_work_);
}

int64_t Solver::MaxWithMultigrid() const {
  return has_given_modes_ && method_.needs_positive_definite ? kMaxWithGivenModes
                                                             : kMaxWithMultigrid;
}

double Solver::ToleranceOf(const Limits& limits) const {
  const double usual = matrix_->type() == ElementType::kF32 ? 1e-5 : 1e-8;
  return limits.tolerance.value_or(limits.default_tolerance.value_or(usual));
}

TaskStream Solver::Solve(Tile b, Tile x, Limits limits, HostSteps* steps, Outcome* outcome) const {
  if (!matrix_->is_complex()) {
    co_yield Group(SolveReal(b, x, limits, steps, outcome));
    co_return;
  }
  const RealForm real_b(*matrix_, RealForm::Side::kProduct, b, *steps);
  const RealForm real_x(*matrix_, RealForm::Side::kOperand, x, *steps);
  co_yield Group(real_b.Load(*steps));
  co_yield Group(real_x.Load(*steps));
  if (!steps->ok()) co_return;
  co_yield Group(SolveReal(real_b.tile(), real_x.tile(), limits, steps, outcome));
  HostSteps last(steps->machine());  // Even without an answer, x gets the last iterate.
  if (!steps->has_failed_input()) co_yield Group(real_x.Store(last));
  steps->Update(last.status());
}

TaskStream Solver::SolveReal(Tile b, Tile x, Limits limits, HostSteps* steps,
                             Outcome* outcome) const {
  const Survey& survey = matrix_->survey();
  const double tolerance = ToleranceOf(limits);
  if (tolerance > 0 && survey.is_singular() && survey.conserves) {
    const std::vector<scheduler::Operand> operands = {{b}};
    const HostSteps::Work check = [&](scheduler::Team&) { return CheckBalance(b, tolerance); };
    co_yield Group(steps->Run(operands, check));
  }
  co_yield Group(SetUp(steps));
  if (!steps->ok()) co_return;
  Attempt attempt = {plan(), limits};
  co_yield Group(TryOrFallBack(b, x, steps, &attempt));
  if (!steps->ok()) co_return;
  *outcome = std::move(attempt.outcome);
  Announce(attempt.plan->choice, steps->machine());

  if (absl::IsFailedPrecondition(attempt.refusal)) {
    const HostSteps::Work explain = [&](scheduler::Team& team) { return Explain(team, attempt); };
    const std::vector<scheduler::Operand> none;
    co_yield Group(steps->Run(none, explain));
  }
  steps->Update(attempt.refusal);
  // A caller with a tolerance of its own wants an answer, and not only so many iterations.
  if (steps->ok() && (tolerance > 0 || limits.default_tolerance)) {
    outcome->warnings = WarningsFor(*outcome, limits);
  }
}

// Multigrid that nobody asked for is on trial. If it fails, Jacobi's preconditioner starts from 0,
// since the iterate may have diverged.
TaskStream Solver::TryOrFallBack(Tile b, Tile x, HostSteps* steps, Attempt* attempt) const {
  const Limits limits = attempt->limits;
  const auto hierarchy = attempt->plan->choice.hierarchy;
  const bool is_on_trial = wanted_ == Preconditioning::kAuto && hierarchy != nullptr;
  if (is_on_trial && !DeviceForMultigrid(matrix_, *hierarchy, steps->machine())) {
    attempt->plan = PlanFor({Preconditioning::kJacobi, MultigridFallback::kNoMemory});
  }
  if (!is_on_trial || attempt->plan->choice.hierarchy == nullptr || ToleranceOf(limits) == 0) {
    co_yield Group(Try(b, x, steps, attempt));
    co_return;
  }
  const int64_t trial = method_.needs_positive_definite ? MaxWithMultigrid() : kTrialOfUnsymmetric;
  attempt->limits.max_iterations = std::min(trial, limits.max_iterations.value_or(trial));
  co_yield Group(Try(b, x, steps, attempt));
  const int64_t spent = attempt->outcome.iterations;
  const bool began_badly = spent == 0 && !std::isfinite(attempt->outcome.relative_residual);
  if (!steps->ok() || !absl::IsFailedPrecondition(attempt->refusal) || began_badly ||
      attempt->outcome.blames_rounding || spent == limits.max_iterations ||
      spent >= kMaxWithGivenModes) {
    co_return;
  }
  *attempt = {PlanFor({Preconditioning::kJacobi, MultigridFallback::kNoConvergence}), limits};
  if (limits.max_iterations) *attempt->limits.max_iterations -= spent;
  const HostSteps::Work clear = [&](scheduler::Team&) {
    std::ranges::fill(prepared::ElementsOf<std::byte>(x), std::byte{0});
    return absl::OkStatus();
  };
  const std::vector<scheduler::Operand> operands = {{x, scheduler::Access::kWrite}};
  co_yield Group(steps->Run(operands, clear));
  co_yield Group(Try(b, x, steps, attempt));
  attempt->outcome.iterations += spent;
  if (steps->ok() && attempt->refusal.ok())
    steps->Update(Adopt(attempt->plan, steps->machine().lease));
}

TaskStream Solver::Try(Tile b, Tile x, HostSteps* steps, Attempt* attempt) const {
  absl::StatusOr<Workspace> work = TakeWork(attempt->plan, steps->machine().lease);
  steps->Update(work.status());
  if (!steps->ok()) co_return;
  const Survey& survey = matrix_->survey();
  const Limits& limits = attempt->limits;
  const double tolerance = ToleranceOf(limits);
  // Below the rounding of its entries, a singular matrix is as likely indefinite as not.
  const bool may_loosen = survey.is_singular() && !limits.tolerance && !limits.default_tolerance;
  Problem problem{.method = &attempt->plan->method,
                  .m = attempt->plan->m,
                  .b = b,
                  .x = x,
                  .work = Tile::Of(*work->vectors),
                  .tolerance = std::max(tolerance, may_loosen ? survey.noise : 0),
                  .max_iterations = limits.max_iterations.value_or(
                      std::max<int64_t>(10 * rows(), tolerance > 0 ? 10'000 : 0)),
                  .contrast = survey.contrast.value_or(0),
                  .is_singular = survey.is_singular()};
  scheduler::Machine machine = steps->machine();
  std::optional<CycleMap> cycle;
  if (work->cycle != nullptr) {
    const std::optional<int> device =
        DeviceForMultigrid(matrix_, *attempt->plan->choice.hierarchy, machine);
    if (device) machine = machine.With(scheduler::Only(*device));
    problem.m = &cycle.emplace(*work->cycle, machine.usable);
    problem.weights = matrix_->inverse_diagonal();
    problem.max_iterations = limits.max_iterations.value_or(MaxWithMultigrid());
  }
  MatrixOperator a(matrix_, machine);
  problem.a = &a;
  std::optional<MatrixOperator> turn;
  if (matrix_->is_complex()) problem.turn = &turn.emplace(matrix_->complex_form().turn, machine);
  if (survey.is_singular() && survey.conserves) {
    problem.noise = survey.noise;
    problem.project = [&survey](const Tile& r, const std::optional<Tile>& factors) {
      (r.type() == ElementType::kF32 ? RemoveMeans<float> : RemoveMeans<double>)(survey, r,
                                                                                 factors);
    };
  }
  co_yield Group(Iterate(problem, steps, &attempt->outcome, &attempt->refusal));
  if (steps->ok()) ReturnWork(*std::move(work));  // Otherwise they may hold a failure, so they go.
}

// A part whose rows and columns all sum to zero can only produce a b that sums to zero there.
absl::Status Solver::CheckBalance(const Tile& b, double tolerance) const {
  const Survey& survey = matrix_->survey();
  const bool is_f32 = b.type() == ElementType::kF32;
  std::vector<double> sums(b.rows()), sizes(b.rows());
  for (int64_t row = 0; row < b.rows(); ++row) {
    const int32_t part = survey.floating_part[row];
    if (part < 0) continue;
    const double value =
        is_f32 ? prepared::ElementsOf<float>(b)[row] : prepared::ElementsOf<double>(b)[row];
    sums[part] += value;
    sizes[part] += std::abs(value);
  }
  const double epsilon =
      is_f32 ? std::numeric_limits<float>::epsilon() : std::numeric_limits<double>::epsilon();
  const double allowed = std::max({2 * tolerance, 100 * epsilon, survey.noise});
  for (int64_t row = 0; row < b.rows(); ++row) {
    if (!(std::abs(sums[row]) > allowed * sizes[row])) continue;
    return absl::FailedPreconditionError(absl::StrFormat(
        "the matrix is singular, and b is incompatible with it: the rows connected to row %d sum "
        "to zero to within rounding, as with pure Neumann conditions, so b must sum to zero over "
        "them, and it sums to %.3g. Fix the value of one unknown, or balance b",
        matrix_->GivenIndex(row) + 1, sums[row]));
  }
  return absl::OkStatus();
}

// Adds what the matrix shows of the cause.
absl::Status Solver::Explain(scheduler::Team& team, const Attempt& attempt) const {
  HETD_ASSIGN_OR_RETURN(const bool is_symmetric, matrix_->IsSymmetric(team));
  const Choice& choice = attempt.plan->choice;
  const double contrast = matrix_->contrast().value_or(0);
  // A breakdown of CG is the matrix's fault, and a low limit the caller's.
  const int64_t iterations = attempt.outcome.iterations;
  const bool had_its_chance =
      iterations >= kTrialOfUnsymmetric ||
      (!method_.needs_positive_definite && iterations != attempt.limits.max_iterations);
  std::string cause;
  if (method_.needs_positive_definite && !is_symmetric) {
    cause = absl::StrCat("; the matrix is not ", matrix_->is_complex() ? "Hermitian" : "symmetric",
                         ", so use the method bicgstab, gmres or lu");
  } else if (matrix_->survey().is_singular() && !attempt.outcome.blames_rounding) {
    cause =
        "; the matrix is singular, since its rows sum to zero, so b may be incompatible with it";
  } else if (contrast > (matrix_->type() == ElementType::kF32 ? 1e5 : 1e10)) {
    cause = absl::StrFormat(
        "; some rows are held in place only by entries %.0e times smaller than their own, which "
        "rounding all but loses",
        contrast);
  } else if (method_.can_diverge && is_symmetric && contrast > kHighContrast && had_its_chance &&
             !matrix_->negative_diagonal() && !attempt.outcome.blames_rounding) {
    cause = absl::StrFormat(
        "; the matrix has a contrast of %.0e, which is too much for this method, but it is "
        "symmetric, so try cg",
        contrast);
  } else if (choice.fallback == MultigridFallback::kNoConvergence) {
    const bool may_suit_cg = is_symmetric && !method_.needs_positive_definite;
    cause = absl::StrCat("; multigrid had failed too, so try ", may_suit_cg ? "cg or " : "",
                         "a factorisation");
  } else if (choice.fallback == MultigridFallback::kSmall && had_its_chance &&
             !attempt.outcome.blames_rounding) {
    cause = "; try the preconditioner amg";
  } else if (choice.fallback == MultigridFallback::kZeroDiagonal ||
             choice.fallback == MultigridFallback::kIndefinite) {
    cause = absl::StrCat("; ", Describe(choice.fallback), ", so ",
                         choice.used == Preconditioning::kNone ? "there was no preconditioner"
                                                               : "try gmres or a factorisation");
  } else if (choice.hierarchy != nullptr && !attempt.outcome.blames_rounding && had_its_chance) {
    cause = absl::StrCat("; multigrid does not suit the matrix",
                         choice.hierarchy->is_indefinite ? ", which is indefinite"
                         : !is_symmetric                 ? ", which is not symmetric"
                         : has_given_modes_ ? ", as for a very thin or nearly incompressible body"
                                            : ", unless its near null space is given");
  }
  return {attempt.refusal.code(), absl::StrCat(attempt.refusal.message(), cause)};
}

std::vector<std::string> Solver::WarningsFor(const Outcome& outcome, const Limits& limits) const {
  const bool is_f32 = matrix_->type() == ElementType::kF32;
  const char* const type = NameOf(matrix_->type());
  std::vector<std::string> warnings;
  if (outcome.relative_residual > limits.tolerance.value_or(1e-5)) {
    warnings.push_back(absl::StrFormat("rounding in %s keeps the relative residual at %.3g", type,
                                       outcome.relative_residual));
  }
  const double error = outcome.error_estimate.value_or(0);
  if (std::isinf(error)) {
    warnings.emplace_back(
        "the matrix may be ill-conditioned: the iterations that estimate the error of x did not "
        "converge");
  } else if (error > std::max(is_f32 ? 1e-3 : 1e-4, 100 * ToleranceOf(limits))) {
    warnings.push_back(absl::StrFormat(
        "the matrix is ill-conditioned for %s: rounding its entries may change x by %.2g times its "
        "largest element",
        type, error));
  }
  if (matrix_->survey().is_singular()) {
    warnings.emplace_back(
        "the matrix is singular, since its rows sum to zero, so x is one of many solutions");
  }
  return warnings;
}

}  // namespace hetd::sparse
