// Tries the methods from the fastest down, until one gives the backward error of the matrix's type:
// Cholesky and then LU in single precision, and the same two in its own. The last always answers.
//
// A residual alone cannot show that a matrix is regular, since b may lie in a singular one's range.
// So factors in single precision must also solve for a random vector, and whatever is singular or
// nearly so reaches the last method, whose errors and condition estimate are those of a plain LU.
#include <algorithm>
#include <cmath>
#include <optional>
#include <random>
#include <utility>
#include <vector>

#include "absl/strings/str_format.h"
#include "base/status_macros.h"
#include "kernels/dense/automatic/factors.h"
#include "kernels/dense/automatic/refinement.h"
#include "kernels/dense/cpu/rough_product.h"
#include "kernels/dense/cpu/share.h"
#include "kernels/dense/cpu/vectors.h"
#include "kernels/dense/host_block.h"
#include "kernels/dense/sweep.h"
#include "kernels/prepared/in_one_step.h"

namespace hetd::dense {
namespace {

using scheduler::Access;
using scheduler::Group;
using scheduler::Operand;
using scheduler::Scalar;
using scheduler::Team;

// The orders from which single precision, rough products and bf16 repay their refinement.
constexpr int64_t kSingleFrom = 450, kRoughFrom = 1200, kCoarseFrom = 3000;
// Below this order Cholesky is no faster, and its roots would spoil the exact answers of examples.
constexpr int64_t kCholeskyFrom = 32;
// Up to this order, the tasks of a solve for a few vectors are shorter than the waits between them.
constexpr int64_t kShortSolves = 1200;
// A singular matrix leaves so small a residual for a random vector about this seldom.
constexpr double kProbeResidual = 1e-5;
constexpr double kEstimateResidual = 1e-4;

bool AllAreFinite(const Block& x) {
  return cpu::WithType(x.type, [&]<typename T>(T) {
    const auto all = cpu::Strided<T>::Of(x);
    for (int64_t j = 0; j < all.cols; ++j) {
      for (int64_t i = 0; i < all.rows; ++i) {
        if (!std::isfinite(std::real(all(i, j))) || !std::isfinite(std::imag(all(i, j))))
          return false;
      }
    }
    return true;
  });
}

// The same every time, with elements of about 1 once the rows are scaled.
void FillProbe(const Block& column, const std::vector<double>& row_scales) {
  std::minstd_rand random;  // NOLINT: it is meant to be predictable.
  std::uniform_real_distribution<double> uniform(-1, 1);
  cpu::WithType(column.type, [&]<typename T>(T) {
    for (int64_t i = 0; i < column.rows; ++i) {
      cpu::Strided<T>::Of(column)(i) = uniform(random) / (row_scales.empty() ? 1 : row_scales[i]);
    }
  });
}

class AutoSolver {
 public:
  AutoSolver(const TiledAutoSolveArgs& args, Workspace* room)
      : a_(args.a),
        b_(args.b),
        tile_(args.tile),
        n_(args.a.rows()),
        room_(room),
        machine_(room->machine()) {}

  bool is_small() const { return IsFactoredInOneCall(n_, tile_, machine_); }
  std::vector<Operand> operands() const { return {{a_, Access::kRead}, {b_, Access::kReadWrite}}; }

  TaskStream Run() {
    std::optional<Tile> single;
    if (NeedsF64(a_.type()) && n_ >= kSingleFrom && b_.cols() <= 8 + n_ / 128) {
      const ElementType type = IsComplex(a_.type()) ? ElementType::kComplexF32 : ElementType::kF32;
      single = room_->NewUncleared("single-precision factors", type, n_, n_);
    }
    co_yield Group(Inspect(single));
    tries_cholesky_ = survey_.may_be_definite && n_ >= kCholeskyFrom;
    if (single) {
      if (is_open() && tries_cholesky_) co_yield Group(TrySingle(*single, /*is_cholesky=*/true));
      if (is_open() && tries_single_lu_) co_yield Group(TrySingle(*single, /*is_cholesky=*/false));
      room_->Release(*single);
    }
    if (!is_open()) co_return;
    const Tile copy = room_->NewUncleared("factors", a_.type(), n_, n_);
    if (is_open() && tries_cholesky_) co_yield Group(TryOwn(copy, /*is_cholesky=*/true));
    if (is_open()) co_yield Group(TryOwn(copy, /*is_cholesky=*/false));
  }

  void Announce() const {
    machine_.Announce("plan.tile", Scalar::Integer(edge_));
    machine_.Announce("rcond", Scalar::Real(estimate_.rcond()));
    machine_.Announce("residual", Scalar::Real(accuracy_.residual));
    machine_.Announce("backward_error", Scalar::Real(accuracy_.backward_error));
    machine_.Announce("solver.refinements", Scalar::Integer(steps_));
    machine_.Announce("solver.fell_back", Scalar::Integer(attempts_ > 1 ? 1 : 0));
    machine_.Announce("solver.cholesky", Scalar::Integer(is_cholesky_ ? 1 : 0));
    machine_.Announce("solver.factor_bits", Scalar::Integer(bits_));
  }

 private:
  bool is_open() const { return room_->ok() && !is_solved_; }
  // a as it lies in memory.
  Block stored() const { return OnHostAt({a_.buffer, a_.rect}); }

  TaskStream Inspect(std::optional<Tile> single) {
    std::vector<Operand> all = operands();
    if (single) all.push_back({*single, Access::kWrite});
    return room_->Run(std::move(all), [this, single](Team& team) {
      const Block low = single ? OnHostAt(*single) : Block();
      HETD_ASSIGN_OR_RETURN(survey_,
                            Survey::Of(stored(), a_.transposed, single ? &low : nullptr, team));
      return AllAreFinite(OnHostAt(b_)) ? absl::OkStatus()
                                        : absl::InvalidArgumentError("b holds NaN or infinity");
    });
  }

  Rounding RoundingFor(const Factors& factors) const {
    if (n_ < kRoughFrom) return Rounding::kExact;
    const bool pays = IsOnCores(factors.machine()) && cpu::HasFastBf16();
    return survey_.is_dominant && n_ >= kCoarseFrom && pays ? Rounding::kCoarse
                                                            : Rounding::kNormwise;
  }

  // The copy keeps a's layout, which spares a transposition.
  TaskStream TrySingle(Tile single, bool is_cholesky) {
    std::optional<Scales> scales;
    const Workspace::Work equilibrate = [&](Team& team) {
      HETD_ASSIGN_OR_RETURN(scales, survey_.Equilibrate(stored(), is_cholesky, attempts_ == 0,
                                                        OnHostAt(single), team));
      return absl::OkStatus();
    };
    const std::vector<Operand> both = {{a_, Access::kRead}, {single, Access::kReadWrite}};
    co_yield Group(room_->Run(both, equilibrate));
    tries_single_lu_ = false;
    if (!scales) co_return;
    ++attempts_;
    Factors factors(single, {is_cholesky, a_.transposed, a_.conjugated, *std::move(scales)}, tile_,
                    room_);
    const Rounding rounding = RoundingFor(factors);
    bits_ = rounding == Rounding::kCoarse ? 16 : 32;
    co_yield Group(factors.Factor(rounding, /*is_attempt=*/true));
    if (!factors.gives_up()) co_yield Group(SolveWith(&factors, /*is_single=*/true));
    if (!is_open() || !is_cholesky) co_return;
    tries_single_lu_ = factors.pivots().ShowsIndefinite();
    tries_cholesky_ = !tries_single_lu_ && factors.pivots().FavoursCholeskyInF64();
  }

  TaskStream TryOwn(Tile copy, bool is_cholesky) {
    const Workspace::Work duplicate = [&](Team& team) {
      constexpr int64_t kColumns = 64;
      return cpu::Share(&team, CeilDiv(n_, kColumns), cpu::kMoveWork * n_ * n_, [&](int64_t chunk) {
        const int64_t col = chunk * kColumns, cols = std::min(kColumns, n_ - col);
        const int64_t top = is_cholesky ? col : 0;
        cpu::Convert(OnHostAt(a_).Part(top, col, n_ - top, cols),
                     OnHostAt(copy).Part(top, col, n_ - top, cols));
      });
    };
    const std::vector<Operand> both = {{a_, Access::kRead}, {copy, Access::kWrite}};
    co_yield Group(room_->Run(both, duplicate));
    if (!room_->ok()) co_return;
    ++attempts_;
    bits_ = NeedsF64(a_.type()) ? 64 : 32;
    Factors factors(copy, {is_cholesky}, tile_, room_);
    co_yield Group(factors.Factor(Rounding::kExact, /*is_attempt=*/is_cholesky));
    if (!factors.gives_up()) co_yield Group(SolveWith(&factors, /*is_single=*/false));
  }

  TaskStream SolveWith(Factors* factors, bool is_single) {
    edge_ = factors->edge();
    is_cholesky_ = factors->is_cholesky();
    TaskStream stream = EstimateAndRefine(factors, is_single);
    if (is_small() || n_ > kShortSolves || !IsOnCores(factors->machine())) return stream;
    std::vector<Operand> all = operands();
    for (const Operand& operand : factors->operands()) all.push_back(operand);
    return InOneStep(std::move(stream), std::move(all), room_);
  }

  // Factors in single precision give only a rough estimate, so the vector that gave it is refined
  // too.
  TaskStream EstimateAndRefine(Factors* factors, bool is_single) {
    const Operator inverse = [factors](const Tile& x, bool adjoint) {
      return factors->Solve(x, adjoint);
    };
    co_yield Group(EstimateCondition(inverse, a_, survey_.norm_1, &estimate_));
    if (is_single && !std::isfinite(estimate_.growth)) co_return;
    if (!is_single && factors->is_cholesky() && MayBeSingular(*factors)) co_return;

    const int64_t count = b_.cols();
    const Tile x = room_->New("solutions", b_.type(), n_, count + (is_single ? 2 : 0));
    if (!room_->ok()) co_return;
    // A step costs about 80 / n of an LU in f64. Patience may lose a twentieth of that, and hope
    // half.
    const Refinement::Budget budget{2 + n_ / 3000, is_single ? 8 + n_ / 200 : 6};
    // Cholesky has read only one triangle of a matrix that may be Hermitian only up to rounding.
    const bool is_attempt = is_single || factors->is_cholesky();
    Refinement refinement{
        a_, survey_.norm_infinity, inverse, x, std::vector<Goal>(count), budget, is_attempt};
    if (is_single) {
      refinement.goals.push_back({kProbeResidual, &factors->row_scales()});
      refinement.goals.push_back({kEstimateResidual, &factors->row_scales()});
      co_yield Group(SetStart(estimate_.start, estimate_.scale(), x.Cols(count + 1, 1)));
    }
    const std::vector<Operand> both = {{b_, Access::kReadWrite}, {x, Access::kReadWrite}};
    const Workspace::Work load = [&](Team&) {
      cpu::Convert(OnHostAt(b_), OnHostAt(x).Cols(0, count));
      if (is_single) FillProbe(OnHostAt(x).Cols(count, 1), factors->row_scales());
      return absl::OkStatus();
    };
    const Workspace::Work keep = [&](Team&) { return Keep(refinement, is_single); };
    co_yield Group(room_->Run(both, load));
    co_yield Group(Refine(&refinement, room_));
    if (!is_attempt || refinement.has_met_goals) co_yield Group(room_->Run(both, keep));
    room_->Release(x);
  }

  // Where LU might meet a zero pivot, or warn, it should have its say.
  bool MayBeSingular(const Factors& factors) const {
    const double roundoff = NeedsF64(a_.type()) ? 0x1p-53 : 0x1p-24;
    const double spread = factors.pivots().Spread();
    return std::min(estimate_.rcond(), spread * spread) < 4 * roundoff;
  }

  absl::Status Keep(const Refinement& refinement, bool is_single) {
    const Block all = OnHostAt(refinement.x), x = all.Cols(0, b_.cols());
    if (!AllAreFinite(x)) {
      return absl::FailedPreconditionError(
          absl::StrFormat("the solution is not finite: it overflowed %s (rcond %.3g)",
                          NameOf(x.type), estimate_.rcond()));
    }
    cpu::Convert(x, OnHostAt(b_));
    if (is_single) {
      const Block growth{.type = ElementType::kF64,
                         .rows = 1,
                         .cols = 1,
                         .host = reinterpret_cast<std::byte*>(&estimate_.growth)};
      cpu::MeasureColumns(kSumOfModuli, all.Cols(all.cols - 1, 1), growth);
    }
    accuracy_ = refinement.accuracy;
    steps_ = refinement.steps;
    is_solved_ = true;
    return absl::OkStatus();
  }

  const Tile a_, b_;
  const int64_t tile_, n_;
  Workspace* const room_;
  const Machine& machine_;
  Survey survey_;
  bool is_solved_ = false;
  int attempts_ = 0;
  bool tries_cholesky_ = false, tries_single_lu_ = true;

  // Of the latest attempt.
  bool is_cholesky_ = false;
  int64_t bits_ = 0, edge_ = 0, steps_ = 0;
  ConditionEstimate estimate_;
  Accuracy accuracy_;
};

}  // namespace

TaskStream Expand(TiledAutoSolveArgs args, Machine machine) {
  Workspace room(machine);
  AutoSolver solver(args, &room);
  TaskStream stream = solver.Run();
  if (solver.is_small()) stream = InOneStep(std::move(stream), solver.operands(), &room);
  co_yield Group(std::move(stream));
  if (room.ok()) {
    solver.Announce();
  } else {
    co_yield room.Fail(args.b);
  }
}

}  // namespace hetd::dense
